/* Tells memory that keeps growing from memory that jumps once, or comes and goes. */
#pragma once

#include "include/types.h"

#define GROWTH_STEPS 12

/* Zero it to start. */
struct growth {
	u64 bytes[GROWTH_STEPS + 1]; /* evenly spaced in time, the oldest first */
	u32 count;
};

void growth_add(struct growth *growth, u64 bytes);
/* By how much it grew over all steps, if that was steady and at least @threshold_bytes; or 0. */
u64 growth_judge(const struct growth *growth, u64 threshold_bytes);
