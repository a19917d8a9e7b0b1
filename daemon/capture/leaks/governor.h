/* Decides how much is traced, so that the time spent in probes stays within a budget. */
#pragma once

#include "include/ledger.h"

enum trace_level {
	TRACE_NOTHING,
	TRACE_FREES, /* no new blocks, but those in the ledger are still proven live */
	TRACE_ALL,
	TRACE_LEVEL_COUNT,
};

#define GOVERNOR_TICK_NS (10 * NS_PER_MS)

struct governor {
	double budget; /* a share of one core; 0 for no limit */
	enum trace_level level;
	u64 level_ns[TRACE_LEVEL_COUNT]; /* time spent at each */
	u64 tracking_spent_ns;		 /* in probes, at TRACE_ALL */

	u64 time_ns, spent_ns, freeing_ns; /* at the last step */
	bool frees_are_hot;
	u64 debt_ns; /* spent beyond the budget, and not yet made up for */
	u64 hot_ns;  /* how long the target has been slowed heavily */
	u64 level_since_ns, debt_then_ns;
};

void governor_init(struct governor *governor, double budget, u64 time_ns);
/* Returns the level from now on. */
enum trace_level governor_step(struct governor *governor, u64 time_ns, const struct meter *meter);
