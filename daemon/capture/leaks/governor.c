#include "daemon/capture/leaks/governor.h"

/*
 * These bound a slowdown at a stretch. A burst of this cost is traced whole, or of the second if it
 * frees so little that it is over once new blocks are kept out. Frees are watched up to the third.
 */
#define BURST_NS (160 * NS_PER_MS)
#define KEEPING_BURST_NS (240 * NS_PER_MS)
#define MAX_HOT_NS (210 * NS_PER_MS)
/* To stop watching frees leaves every block unproven, so that waits until it can't be helped. */
#define MAX_DEBT_NS NS_PER_S
#define PATIENCE_NS (3 * NS_PER_S)

void governor_init(struct governor *governor, double budget, u64 time_ns)
{
	*governor = (struct governor){ .budget = budget, .level = TRACE_ALL, .time_ns = time_ns };
}

static bool frees_cost_too_much(const struct governor *governor)
{
	return (governor->frees_are_hot && governor->hot_ns >= MAX_HOT_NS) ||
	       governor->debt_ns >= MAX_DEBT_NS ||
	       (governor->time_ns - governor->level_since_ns >= PATIENCE_NS &&
		governor->debt_ns >= governor->debt_then_ns);
}

static enum trace_level choose(const struct governor *governor)
{
	if (!governor->budget || !governor->debt_ns)
		return TRACE_ALL;
	if (governor->level == TRACE_ALL)
		return MAX(governor->debt_ns, governor->hot_ns) >=
				       (governor->frees_are_hot ? BURST_NS : KEEPING_BURST_NS)
			       ? TRACE_FREES
			       : TRACE_ALL;
	return governor->level == TRACE_FREES && !frees_cost_too_much(governor) ? TRACE_FREES
										: TRACE_NOTHING;
}

enum trace_level governor_step(struct governor *governor, u64 time_ns, const struct meter *meter)
{
	u64 elapsed = time_ns - governor->time_ns, cost = meter->spent_ns - governor->spent_ns;
	u64 allowed = (u64)(governor->budget * (double)elapsed);

	governor->frees_are_hot = meter->freeing_ns - governor->freeing_ns > elapsed / 10;
	governor->time_ns = time_ns;
	governor->spent_ns = meter->spent_ns;
	governor->freeing_ns = meter->freeing_ns;
	governor->level_ns[governor->level] += elapsed;
	governor->tracking_spent_ns += governor->level == TRACE_ALL ? cost : 0;
	governor->debt_ns += cost - MIN(allowed, governor->debt_ns + cost);
	/* A thread that was off its CPU for a tick has not cooled. */
	if (cost > MAX(allowed, elapsed / 3))
		governor->hot_ns += elapsed;
	else
		governor->hot_ns -= MIN(governor->hot_ns, elapsed);

	enum trace_level level = choose(governor);

	if (level != governor->level) {
		governor->level = level;
		governor->level_since_ns = time_ns;
		governor->debt_then_ns = governor->debt_ns;
	}
	return level;
}
