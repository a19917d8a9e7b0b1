/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How many bytes an allocation stands for. The JVM shows only those that do not fit their thread's
 * TLAB. To give a refill the TLAB's size, and any other its own, is far off where objects of tens
 * of KiB mix with small ones: most of those fit and are not seen, and the rest cause no refill.
 *
 * But of the objects that could have fitted a stretch of free space, the first that does not is
 * picked with odds in proportion to its size. So that one stands for the stretch, whether or not it
 * causes a refill. What it leaves free is a new stretch, for smaller objects: the TLAB's tail.
 */
#pragma once

#include "include/types.h"

/* One thread's. */
struct tlab_state {
	u64 stretch_bytes;
	u64 carried_bytes[2]; /* to the next object that ends a whole TLAB's stretch, or a tail */
	u64 tlab_bytes;	      /* 0 until a refill has been seen */
	u64 counter; /* the JVM's, of the thread's used TLABs and its objects outside them */
	bool is_in_tail;
};

/* A collection takes TLABs away before they are used up. Call it before a refill is weighed. */
static inline __attribute__((always_inline)) void tlab_discount(struct tlab_state *state, u64 size,
								u64 counter)
{
	u64 unused = state->tlab_bytes - MIN(counter - state->counter, state->tlab_bytes);

	if (counter && unused >= size)
		state->stretch_bytes -= MIN(unused, state->stretch_bytes);
}

/* @free_bytes is what the TLAB has left after the allocation. */
static inline __attribute__((always_inline)) u64 tlab_weigh(struct tlab_state *state, u64 size,
							    bool is_refill, u64 free_bytes)
{
	u64 stretch = state->stretch_bytes, weight = size;
	u64 overhang = size - (is_refill ? 0 : MIN(free_bytes, size));

	if (size > stretch && !is_refill)
		return size;
	if (size > stretch) {
		state->carried_bytes[1] += stretch;
	} else if (state->is_in_tail) {
		weight = stretch + state->carried_bytes[1] + overhang;
		state->carried_bytes[1] = 0;
	} else {
		/* Its own overhang would favour large objects a second time. */
		weight = stretch + state->carried_bytes[0];
		state->carried_bytes[0] = overhang;
	}
	state->stretch_bytes = free_bytes;
	state->is_in_tail = !is_refill;
	return weight;
}
