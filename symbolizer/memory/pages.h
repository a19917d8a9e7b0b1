/* What the kernel says of a process's memory: its mappings, and which of their pages are in RAM. */
#pragma once

#include "common/vec.h"
#include "symbolizer/memory/range.h"
#include "symbolizer/target.h"

struct mapping {
	u64 begin, end;
	u64 resident_bytes;
	u64 proportional_bytes; /* a page that is mapped n times counts 1/n */
	u64 swapped_bytes, hugetlb_bytes;
	bool is_accessible, is_writable, is_shared, has_inode;
	char *path; /* empty or bracketed if there is no file */
};

typedef VEC(struct mapping) mapping_list;

/* In order of address. The kernel walks the process's page tables for this. */
int mappings_read(struct target *target, mapping_list *out, struct error *err);
void scoped_mappings(mapping_list *mappings);

#define PAGEMAP_WINDOW 1024

/* Nothing is resident according to one that could not be opened. */
struct pagemap {
	int fd, flags_fd;
	u64 first_page, count; /* of the entries at hand */
	u64 entries[PAGEMAP_WINDOW];
	u64 zero_frame;
};

void pagemap_open(struct pagemap *map, struct target *target);
void scoped_pagemap(struct pagemap *map);

/* The first resident page from @address on, or @end if there is none before that. */
u64 pagemap_next_resident(struct pagemap *map, u64 address, u64 end);
/* Takes time in proportion to the range's size. */
u64 pagemap_resident_bytes(struct pagemap *map, u64 begin, u64 end);
