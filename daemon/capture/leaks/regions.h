/* The anonymous memory that one process has mapped outside its allocator, by who mapped it. */
#pragma once

#include "daemon/capture/leaks/holding.h"
#include "include/record.h"
#include "symbolizer/target.h"

#define MAX_REGIONS 131072

struct region {
	u64 begin, end;
	u64 stack, birth_ns;
	u64 resident_bytes; /* when it was last measured */
	u32 flags;
	bool is_unproven;
};

typedef VEC(struct region) region_list; /* sorted, and none overlaps another */

/* Returns false if there was no room for the new region. */
bool regions_apply(region_list *regions, const struct region_record *change);
/* Removes a range from the regions that were mapped before @time_ns. */
void regions_cut(region_list *regions, u64 begin, u64 end, u64 time_ns);

/* Learns how much of each is resident, and drops what a bare system call has unmapped. */
void regions_measure(region_list *regions, struct target *target);
/* A reservation, such as a thread's stack, counts only as far as it is resident. */
void regions_list(const region_list *regions, holding_list *holdings);
