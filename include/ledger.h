/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ledger of live native memory, which lives in BPF maps, and what its probes are told. */
#pragma once

#include "include/types.h"

#define LEDGER_MAX_BLOCKS (1 << 20)
#define LEDGER_MAX_STACKS (1 << 17)
#define LEDGER_MAX_THREADS (1 << 16)
/* A set is the probes on one file in one process, and a site is one function in one file. */
#define MAX_PROBE_SETS 1024
#define MAX_PROBE_SITES 16384
#define MAX_PAIRS 15
/* A pair's argument that is larger than this is an address, not a size. */
#define MAX_PAIR_BYTES (1ULL << 32)
#define METER_SLOTS 64

struct block_key {
	u64 address;
	u32 serial;
	u32 pair; /* from 1 for a --pair, whose handles may equal addresses; else 0 */
};

struct block {
	u64 stack; /* the key of its stack */
	u64 size;
	u64 birth_ns;
};

/* Kept by the hash of a raw stack. */
struct ledger_stack {
	u64 second_hash; /* so that two stacks with one key are never taken for each other */
	u64 live_bytes, born_bytes;
};

enum call_kind {
	CALL_BLOCK,
	CALL_BLOCK_OR_FREE, /* frees the old block even if it fails */
	CALL_IN_PLACE,	    /* resizes the old block, and returns the size that it reached */
	CALL_STRING,	    /* returns a copy of a string */
	CALL_MMAP,
	CALL_MREMAP,
	CALL_MUNMAP,
	CALL_THREAD, /* stores a handle that lies in the new thread's stack */
};

/* What a function does with its arguments, which count from 1. 0 stands for none. */
struct call_shape {
	u16 kind : 3;
	u16 allocates : 1;
	u16 size : 3;
	u16 count : 3; /* multiplies the size */
	u16 old : 3;   /* the block that it frees or resizes */
	u16 out : 3;   /* where it stores the new block, if it returns an error number */
};

/* What a hit costs the thread, which differs tenfold between these. */
enum trap {
	TRAP_EMULATED,
	TRAP_STEPPED, /* the kernel runs the displaced instruction out of line */
	TRAP_RETURN,  /* the kernel's own return probe */
	TRAP_COUNT,
};

/* What a probe is told about itself. */
union probe_cookie {
	u64 value;
	struct {
		struct call_shape shape;
		u16 site;
		u16 set;
		u8 pair;
		u8 trap : 2;
		u8 is_exit : 1;
		u8 result_is_argument : 1; /* at a jump to a function that returns its first */
		u8 has_return_probe : 1;
		u8 is_innermost : 1; /* it calls no other function that makes a block */
	};
};

/* Counts that only grow. CPUs spread over the slots, so that they share no cache line. */
struct meter {
	u64 spent_ns;	/* in traps and in our programs */
	u64 freeing_ns; /* of that, in the probes that watch frees */
	u64 calls, bytes;
	u64 odd_sizes; /* of pairs */
} __attribute__((aligned(64)));

/* The bytes that a block of @size stands for, when blocks are sampled every @sample_bytes. */
static inline __attribute__((unused)) u64 block_weight(const struct block_key *key, u64 size,
						       u64 sample_bytes)
{
	return size && !key->pair ? MAX(size, sample_bytes) : size;
}
