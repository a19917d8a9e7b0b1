/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ledger of live native memory, which lives in BPF maps. */
#pragma once

#include "include/types.h"

#define LEDGER_MAX_BLOCKS (1 << 20)
#define LEDGER_MAX_STACKS (1 << 17)

struct block_key {
	u64 address;
	u32 serial;
	u32 unused;
};

struct block {
	u64 stack; /* the key of its stack */
	u64 size;
	u64 birth_ns;
};

/* Kept by the hash of a raw stack. */
struct ledger_stack {
	u64 second_hash; /* so that two stacks with one key are never taken for each other */
};

/* What an allocator function does with its arguments. */
enum allocator_call {
	CALL_MALLOC,  /* (size) */
	CALL_CALLOC,  /* (count, size) */
	CALL_REALLOC, /* (address, size) */
	CALL_FREE,    /* (address) */
};

/* A set is the probes on one allocator in one process. */
#define MAX_PROBE_SETS 1024

/* What a probe is told about itself. */
union probe_cookie {
	u64 value;
	struct {
		u16 call;
		u16 site; /* the function, for user space to name */
		u16 set;
	};
};

/* The bytes that a block of @size stands for, when blocks are sampled every @sample_bytes. */
static inline __attribute__((unused)) u64 block_weight(u64 size, u64 sample_bytes)
{
	return size ? MAX(size, sample_bytes) : 0;
}
