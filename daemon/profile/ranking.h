/* The hottest frames of a view, overall or in each process or thread, and a frame's callers. */
#pragma once

#include "common/vec.h"
#include "daemon/profile/view.h"

enum grouping {
	BY_FRAME,
	BY_PROCESS,
	BY_THREAD,
	GROUPING_COUNT,
};

/* Strings are the view's. Of the origin, what the grouping leaves out is 0. */
struct rank {
	struct profile_origin origin;
	const char *name;
	u64 self, total;
};

typedef VEC(struct rank) ranking;

struct rank_order {
	enum grouping grouping;
	bool by_total;
};

ranking ranking_of(const struct view *view, struct rank_order order);
/*
 * Splits the self and total of @callee, which may be from another view, among the frames that call
 * it. A recursion counts for whoever entered it.
 */
ranking ranking_of_callers(const struct view *view, struct rank_order order,
			   const struct rank *callee);
