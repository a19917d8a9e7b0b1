/* Decides how sparsely frequent events are sampled, so that their stacks cost no more than an aim.
 */
#pragma once

#include "include/types.h"

/* Set the first five, and zero the rest. A stride is in the event's own unit. */
struct thinning {
	double aim; /* a share of one core; 0 for no limit */
	u64 stride, min_stride, max_stride;
	u64 time_ns;

	u64 spent_ns;
	u64 debt_ns; /* a burst is let through, up to a limit */
};

/* @spent_ns is the cost so far. Returns the stride from now on. */
u64 thinning_step(struct thinning *thinning, u64 time_ns, u64 spent_ns);
