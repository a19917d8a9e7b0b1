/* Tells when a linked list runs in a circle, within a few times its length (Brent's method). */
#pragma once

#include "include/types.h"

/* Zero it to start. */
struct cycle {
	u64 mark;
	u64 steps;
};

/* Takes each node in turn. None is 0. */
static inline bool cycle_closes(struct cycle *cycle, u64 node)
{
	if (node == cycle->mark)
		return true;
	cycle->steps++;
	if (!(cycle->steps & (cycle->steps - 1)))
		cycle->mark = node;
	return false;
}
