#include "daemon/engines/leaks/growth/coverage.h"

#include <stdint.h>

#include "common/clock.h"

#define FIRST_SLOT_NS (250 * NS_PER_MS)
/* Bursts come a few times a second, at random, so it takes this long to average some. */
#define REACH_NS (2 * NS_PER_S)
#define LEAST_SHARE 1e-4
#define HELD_BACK_DIVISOR 4

void coverage_init(struct coverage *coverage, u64 time_ns)
{
	*coverage = (struct coverage){ .start_ns = time_ns, .slot_ns = FIRST_SLOT_NS };
}

/* Before the first, it is all zero. */
static const struct burst *last_burst(const struct coverage *coverage)
{
	return &coverage->bursts[(coverage->burst_count - 1) % REMEMBERED_BURSTS];
}

static const struct burst *open_burst(const struct coverage *coverage)
{
	const struct burst *last = last_burst(coverage);

	return coverage->burst_count && !last->end_ns ? last : NULL;
}

void coverage_resume(struct coverage *coverage, u64 time_ns, bool sees_frees)
{
	if (!open_burst(coverage))
		coverage->bursts[coverage->burst_count++ % REMEMBERED_BURSTS] =
			(struct burst){ MAX(time_ns, coverage->start_ns), 0, sees_frees };
}

static u64 overlap_ns(u64 begin_ns, u64 end_ns, u64 other_begin_ns, u64 other_end_ns)
{
	u64 from = MAX(begin_ns, other_begin_ns), to = MIN(end_ns, other_end_ns);

	return to > from ? to - from : 0;
}

static u64 slot_overlap_ns(const struct coverage *coverage, u64 slot, u64 begin_ns, u64 end_ns)
{
	u64 slot_begin_ns = coverage->start_ns + slot * coverage->slot_ns;

	return overlap_ns(slot_begin_ns, slot_begin_ns + coverage->slot_ns, begin_ns, end_ns);
}

static u64 slot_of(const struct coverage *coverage, u64 time_ns)
{
	return (MAX(time_ns, coverage->start_ns) - coverage->start_ns) / coverage->slot_ns;
}

static void double_slots(struct coverage *coverage)
{
	for (size_t i = 0; i < COVERAGE_SLOTS; i++)
		coverage->on_ns[i] = 2 * i < COVERAGE_SLOTS
					     ? coverage->on_ns[2 * i] + coverage->on_ns[2 * i + 1]
					     : 0;
	coverage->slot_ns *= 2;
}

void coverage_pause(struct coverage *coverage, u64 time_ns)
{
	struct burst *burst = (struct burst *)open_burst(coverage);

	coverage->first_pause_ns = coverage->first_pause_ns ?: time_ns;
	if (!burst)
		return;
	burst->end_ns = MAX(time_ns, burst->begin_ns);
	while (slot_of(coverage, burst->end_ns) >= COVERAGE_SLOTS)
		double_slots(coverage);
	for (u64 i = slot_of(coverage, burst->begin_ns); i <= slot_of(coverage, burst->end_ns); i++)
		coverage->on_ns[i] += slot_overlap_ns(coverage, i, burst->begin_ns, burst->end_ns);
}

double coverage_share(const struct coverage *coverage, u64 begin_ns, u64 end_ns)
{
	const struct burst *open = open_burst(coverage);
	double on_ns = open ? (double)overlap_ns(open->begin_ns, end_ns, begin_ns, end_ns) : 0;
	u64 last = MIN(slot_of(coverage, end_ns), COVERAGE_SLOTS - 1U);

	for (u64 i = slot_of(coverage, begin_ns); i <= last; i++)
		on_ns += (double)coverage->on_ns[i] *
			 (double)slot_overlap_ns(coverage, i, begin_ns, end_ns) /
			 (double)coverage->slot_ns;
	return end_ns > begin_ns ? MIN(on_ns / (double)(end_ns - begin_ns), 1) : 0;
}

double coverage_around(const struct coverage *coverage, u64 time_ns, u64 now_ns)
{
	if (!coverage->first_pause_ns || time_ns <= coverage->first_pause_ns)
		return 1;

	u64 reach_ns = MAX(REACH_NS, coverage->slot_ns);
	u64 begin_ns = MAX(time_ns - MIN(reach_ns, time_ns), coverage->first_pause_ns);

	return MAX(coverage_share(coverage, MAX(begin_ns, coverage->start_ns),
				  MIN(time_ns + reach_ns, MAX(now_ns, time_ns + 1))),
		   LEAST_SHARE);
}

u64 coverage_last_ns(const struct coverage *coverage)
{
	return open_burst(coverage) ? UINT64_MAX : last_burst(coverage)->end_ns;
}

bool coverage_is_unhurried(const struct coverage *coverage)
{
	return coverage->held_back_count * HELD_BACK_DIVISOR < coverage->burst_count;
}

bool coverage_saw_frees(const struct coverage *coverage, u64 time_ns)
{
	if (!coverage->first_pause_ns || time_ns <= coverage->first_pause_ns)
		return true;
	for (u64 i = 0; i < MIN(coverage->burst_count, REMEMBERED_BURSTS); i++) {
		const struct burst *burst = &coverage->bursts[i];

		if (burst->begin_ns <= time_ns && (!burst->end_ns || time_ns <= burst->end_ns))
			return burst->sees_frees;
	}
	return false;
}
