/* How much of a view each name holds. */
#pragma once

#include "daemon/profile/view.h"

struct frame_weight {
	u32 name;
	u64 self;  /* in the stacks that end in it */
	u64 total; /* in the stacks that have it, however often */
	u64 self_before, total_before;
	double self_change, total_change; /* see view_change() */
};

/* One for each name: the heaviest first, or in a diff the most changed. The caller frees them. */
struct frame_weight *frame_weights_of(const struct view *view);
