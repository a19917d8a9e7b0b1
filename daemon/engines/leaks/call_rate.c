#include "daemon/engines/leaks/call_rate.h"

#include <math.h>

#include "common/alloc.h"
#include "common/clock.h"

/* One burst's rate is biased, since it ends early if it meets a clump of calls. A sum's is not. */
#define BATCH_BURSTS 16
#define MIN_TELLING_BURSTS 4
/* Fewer tell as much if they were open for many requests. */
#define MIN_TELLING_NS (25 * NS_PER_MS)
/* A pause that has had no burst for so long is paying for a stall, and may hide any number of
 * calls. */
#define MAX_BLIND_NS (2 * NS_PER_S)
/* Past this part of the time in traps, the rest is too small to be told from the meter's error. */
#define SATURATION 0.6
/* A thread that has lost this much since it last slept may have other requests waiting. */
#define LONG_LAG_NS NS_PER_MS
/* Threads that wait for a CPU for this part of a burst may have put work off until after it. */
#define QUEUED_DIVISOR 4
/* Two bursts agree if neither's rate is more times the other's. */
#define AGREEMENT 2.5
/* The steady count has noise of its own, so it corrects only an estimate that it passes so far. */
#define STEADY_MARGIN 1.05

static u64 most_lost_ns(const struct burst_calls *burst)
{
	return (u64)(SATURATION * (double)burst->open_ns);
}

static bool ends_mid_clump(const struct burst_calls *burst)
{
	return burst->lag_ns > burst->spent_ns / 2;
}

/* A thread that has to share its CPU can be saturated in a small part of the time. */
bool burst_is_saturated(const struct burst_calls *burst)
{
	return ends_mid_clump(burst) || burst->lag_ns > LONG_LAG_NS ||
	       burst->crowded_ns > burst->spent_ns / 2 ||
	       burst->spent_ns / MAX(burst->cpus, 1) > most_lost_ns(burst);
}

bool burst_is_held_back(const struct burst_calls *burst)
{
	return burst_is_saturated(burst) || burst->queued_ns > burst->open_ns / QUEUED_DIVISOR;
}

/*
 * A thread that sleeps between requests makes up for the time that it lost, so only its last lag
 * is taken off. One that seldom sleeps never does, so all its loss is.
 */
static void add_to_batch(struct burst_batch *batch, const struct burst_calls *burst)
{
	u64 lost_ns = burst->cpu_bound_ns / MAX(burst->cpus, 1) +
		      (ends_mid_clump(burst) ? 0 : burst->lag_ns);
	u64 unslowed_ns = burst->open_ns - MIN(lost_ns, most_lost_ns(burst));
	double unpaced_calls = (double)(burst->calls - MIN(burst->paced_calls, burst->calls));
	double true_paced_calls = burst->paced_rate * (double)unslowed_ns;
	double calls = unpaced_calls + true_paced_calls;
	/* The other threads may have been slowed as much as that one. */
	double slowdown = burst->paced_calls ? true_paced_calls / (double)burst->paced_calls : 1;

	batch->count++;
	batch->calls += calls;
	batch->bytes += calls * (double)burst->bytes / (double)MAX(burst->calls, 1);
	batch->unslowed_ns += unslowed_ns;
	batch->saturated_calls +=
		burst_is_held_back(burst) ? MIN(unpaced_calls * MAX(slowdown, 1), calls) : 0;
}

static void merge(struct burst_batch *sum, struct burst_batch *part)
{
	sum->count += part->count;
	sum->calls += part->calls;
	sum->bytes += part->bytes;
	sum->saturated_calls += part->saturated_calls;
	sum->unslowed_ns += part->unslowed_ns;
	sum->span_ns += part->span_ns;
	*part = (struct burst_batch){ 0 };
}

static void extend(struct call_estimate *estimate, const struct burst_batch *batch, u64 span_ns)
{
	double factor = (double)span_ns / (double)MAX(batch->unslowed_ns, 1);

	estimate->calls += batch->calls * factor;
	estimate->bytes += batch->bytes * factor;
	estimate->least_calls += batch->saturated_calls * factor;
}

static double rate_of(const struct burst_batch *batch)
{
	return batch->calls / (double)MAX(batch->unslowed_ns, 1);
}

/* Where the load changes between two bursts, each stands for half of that time. */
static void count_steady(struct steady_count *steady, const struct burst_batch *burst)
{
	struct burst_batch *latest = &steady->latest;
	double rate = rate_of(burst), latest_rate = rate_of(latest);
	bool agrees =
		latest->count && rate <= AGREEMENT * latest_rate && latest_rate <= AGREEMENT * rate;

	if (agrees)
		steady->calls += (double)burst->span_ns * (burst->calls + latest->calls) /
				 (double)MAX(burst->unslowed_ns + latest->unslowed_ns, 1);
	if (agrees != steady->latest_agreed)
		steady->calls += latest_rate * (double)(agrees ? latest : burst)->span_ns / 2;
	steady->latest_agreed = agrees;
	*latest = *burst;
}

/* All that outlasts a pause. */
static struct call_rate carry_over(const struct call_rate *rate, struct call_estimate settled)
{
	return (struct call_rate){ .settled = settled, .steady.calls = rate->steady.calls };
}

void call_rate_pause(struct call_rate *rate, u64 time_ns)
{
	*rate = carry_over(rate, rate->settled);
	rate->until_ns = time_ns;
}

void call_rate_skip(struct call_rate *rate, u64 skipped_ns, u64 time_ns)
{
	if (rate->until_ns)
		rate->until_ns = MIN(rate->until_ns + skipped_ns, time_ns);
}

void call_rate_add_burst(struct call_rate *rate, const struct burst_calls *burst, bool is_quiet)
{
	/* With twice the traps it gives half the bound, so the next burst stands for its time. */
	if (burst->is_spare && !burst->is_paced && burst_is_saturated(burst) &&
	    rate->busy.count + rate->last.count)
		return;

	struct burst_batch alone = { .span_ns =
					     burst->end_ns - MIN(rate->until_ns, burst->end_ns) };

	add_to_batch(&alone, burst);
	count_steady(&rate->steady, &alone);
	/* Likewise, the first true rate stands for the lower bounds that came before it. */
	if (burst->is_paced && !rate->has_paced_burst && rate_of(&alone) > rate_of(&rate->busy) &&
	    rate->busy.saturated_calls > rate->busy.calls / 2) {
		rate->busy = (struct burst_batch){ .span_ns = rate->busy.span_ns };
		rate->last = (struct burst_batch){ 0 };
	}
	rate->has_paced_burst |= burst->is_paced;
	merge(&rate->quiet, &alone);
	rate->until_ns = burst->end_ns;
	if (is_quiet)
		return;
	merge(&rate->busy, &rate->quiet);
	if (rate->busy.count < BATCH_BURSTS)
		return;
	extend(&rate->settled, &rate->busy, rate->busy.span_ns);
	rate->last = rate->busy;
	rate->busy = (struct burst_batch){ 0 };
}

double call_rate_of_late(const struct call_rate *rate)
{
	struct burst_batch recent = rate->last, busy = rate->busy;

	merge(&recent, &busy);
	return recent.count < MIN_TELLING_BURSTS && recent.unslowed_ns < MIN_TELLING_NS
		       ? 0
		       : rate_of(&recent);
}

static struct call_estimate estimate_by_batches(const struct call_rate *rate, u64 time_ns)
{
	struct call_estimate estimate = rate->settled;
	struct burst_batch recent = rate->last, busy = rate->busy;

	if (!rate->until_ns)
		return estimate;

	u64 open_span_ns = time_ns - MIN(rate->until_ns, time_ns);

	/* A batch that has only begun leans on the one before. */
	merge(&recent, &busy);
	extend(&estimate, &recent, rate->busy.span_ns + (rate->quiet.count ? 0 : open_span_ns));
	extend(&estimate, &rate->quiet, rate->quiet.span_ns + open_span_ns);
	if (!recent.count && !rate->quiet.count && open_span_ns > MAX_BLIND_NS)
		estimate.least_calls = INFINITY;
	return estimate;
}

/* The steady count leaves out whatever was not steady, so what it adds is a lower bound. */
struct call_estimate call_rate_estimate(const struct call_rate *rate, u64 time_ns)
{
	struct call_estimate estimate = estimate_by_batches(rate, time_ns);
	double calls = rate->steady.calls, factor = calls / MAX(estimate.calls, 1);

	if (factor <= STEADY_MARGIN)
		return estimate;
	return (struct call_estimate){ calls, estimate.bytes * factor,
				       MAX(estimate.least_calls * factor, calls - estimate.calls) };
}

void call_rate_end_pause(struct call_rate *rate, u64 time_ns)
{
	*rate = carry_over(rate, estimate_by_batches(rate, time_ns));
}
