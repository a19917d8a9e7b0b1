/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What user space tells the BPF programs about the processes that they watch. */
#pragma once

#include "include/hotspot.h"
#include "include/types.h"
#include "include/unwind.h"

enum watch_flags {
	WATCH_CHILDREN = 1 << 0,
};

/*
 * One process, by pid. Each fork and exec draws a new serial, and everything else is keyed by
 * that, so nothing that describes one address space is ever applied to another.
 */
struct watch {
	u32 serial;
	u32 flags;
};

struct code_mapping {
	u64 begin, end;
	u64 bias; /* pc - bias is the address in the table */
	struct unwind_table_ref table;
};

/* Goes with each native frame, to show which table unwound it, since BPF learns of dlclose late. */
SHARED_INLINE u32 code_mapping_check(const struct code_mapping *mapping)
{
	return hash_mix(mapping->table.id, mapping->bias);
}

#define MAPPINGS_PER_CHUNK 32
#define MAX_MAPPING_CHUNKS 32

/* A process's executable mappings, sorted, in chunks. The last chunk repeats its last mapping. */
struct mapping_chunk {
	struct code_mapping mappings[MAPPINGS_PER_CHUNK];
};

struct mapping_chunk_key {
	u32 serial;
	u32 index;
};

struct walk_target {
	u64 chunk_begin[MAX_MAPPING_CHUNKS]; /* ~0 past the last chunk */
	u64 version; /* never the same twice, and new only once all chunks are */
	struct hotspot_layout jvm;
};
