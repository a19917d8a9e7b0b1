#include "daemon/engines/leaks/growth/attribution.h"

#include "common/clock.h"
#include "daemon/engines/leaks/growth/accusation.h"
#include "daemon/engines/leaks/growth/credibility.h"
#include "daemon/engines/leaks/growth/holdings.h"
#include "daemon/engines/leaks/growth/siblings.h"
#include "daemon/engines/leaks/growth/steering.h"
#include "daemon/engines/leaks/growth/suspects.h"
#include "daemon/engines/leaks/growth/uncaught.h"

static bool may_be_leaking(const struct candidates *all, const struct candidate *candidate,
			   const struct rise *rise)
{
	u64 since_ns = rise_begin_ns(all, rise);
	struct tally tally = candidate_tally(all, candidate, KEEPING_PRESENT, since_ns);

	if (!candidate->fates.old)
		return candidate->fates.seen && candidate_is_fresh(candidate);
	return candidate->is_in_doubt ||
	       (candidate_is_fresh(candidate) && candidate_keeps_all(candidate, KEEPING_PRESENT) &&
		(tally_is_recent(all, &tally, since_ns) || !tally.count));
}

static void rule_on_rest(const struct candidates *all, struct candidate *candidate,
			 const struct unclaimed *unclaimed)
{
	struct size_set sizes;

	candidate->ruling =
		candidate->fates.kept[KEEPING_PRESENT] ? RULING_LEVEL : RULING_TRANSIENT;
	if (!candidate->fates.seen)
		return;
	unclaimed_select(unclaimed, candidate, &sizes);

	struct rise rise = unclaimed_rise(unclaimed, &sizes, MIN_UNCAUGHT_BYTES);

	if (!rise_can_be_told(&unclaimed->rises) ||
	    (rise.shape != RISE_NONE && may_be_leaking(all, candidate, &rise))) {
		candidate->ruling = RULING_UNDECIDED;
		candidate->needed_ns = unsure_rise_needed_ns(unclaimed);
	}
}

/* What was allocated before the first census is in no rise, and neither is a doubtful stack's. */
static void add_known_bytes(struct candidate *candidate, const struct size_series *series)
{
	u32 last = series->count - 1;
	double early = 0, caught = 0;

	for (size_t i = 0; i < candidate->count; i++) {
		const struct witness *witness = &candidate->witnesses[i];

		if (!block_is_kept(witness->block, KEEPING_INTACT) && !candidate->is_in_doubt)
			continue;
		if (block_is_kept(witness->block, KEEPING_PRESENT))
			caught += (double)witness->usable;
		if (witness->block->birth_ns < series->time_ns[0] &&
		    candidate_keeps_all(candidate, KEEPING_INTACT))
			early += witness->bytes;
	}
	for (u32 census = 0; census <= last; census++)
		candidate->bytes[census] += early;
	if (candidate->ruling == RULING_UNDECIDED)
		candidate->bytes[last] = MAX(candidate->bytes[last], caught);
}

static void take_samples(const struct candidates *all, const struct witness *witnesses,
			 size_t count, struct estimate *estimate)
{
	double bytes = 0, blocks = 0, ages = 0;

	for (const struct witness *witness = witnesses; witness < witnesses + count; witness++) {
		const struct caught_block *block = witness->block;

		if (!block_is_kept(block, KEEPING_PRESENT))
			continue;
		estimate->samples++;
		bytes += witness->bytes;
		blocks += witness->bytes / (double)MAX(block->size ?: witness->usable, 1U);
		ages += witness->bytes * (double)(all->end_ns - block->birth_ns) / NS_PER_S;
	}
	estimate->blocks = bytes ? blocks / bytes : 0;
	estimate->mean_age_seconds = bytes ? ages / bytes : 0;
}

/* Its raw stacks may be of different threads, so each gets its part. */
static void add_estimates(const struct candidates *all, const struct candidate *candidate,
			  u32 census_count, estimate_list *estimates)
{
	const struct witness *witnesses = candidate->witnesses;
	double total = witnesses_seen_bytes(witnesses, candidate->count);

	for (size_t first = 0, end = 0; total && first < candidate->count; first = end) {
		while (end < candidate->count &&
		       witnesses[end].block->stack == witnesses[first].block->stack)
			end++;

		double share = candidate->requested_share *
			       witnesses_seen_bytes(witnesses + first, end - first) / total;
		struct estimate estimate = {
			witnesses[first].block->stack,
			candidate->identity,
			candidate->range,
			candidate->ruling,
			{ share * candidate->rate.likely, share * candidate->rate.low,
			  share * candidate->rate.high },
			.needed_ns =
				candidate->ruling == RULING_UNDECIDED ? candidate->needed_ns : 0,
		};
		bool has_bytes = false;

		for (u32 i = 0; i < census_count; i++) {
			estimate.bytes[i] = share * candidate->bytes[i];
			has_bytes |= estimate.bytes[i] >= 1;
		}
		take_samples(all, witnesses + first, end - first, &estimate);
		estimate.blocks *= estimate.bytes[census_count - 1];
		if (has_bytes)
			vec_push(estimates, estimate);
	}
}

static void add_live_blocks(const struct candidate *candidate, struct conclusion *out)
{
	if (!candidate->identity.has_java || candidate->ruling < RULING_UNDECIDED)
		return;
	for (size_t i = 0; i < candidate->count; i++) {
		const struct caught_block *block = candidate->witnesses[i].block;

		if (block_is_kept(block, KEEPING_PRESENT))
			vec_push(&out->live_blocks, { candidate->identity.stack, block->key.address,
						      .birth_ns = block->birth_ns });
	}
}

static void hear(const struct evidence *evidence, struct candidates *candidates,
		 struct unclaimed *unclaimed, struct conclusion *out)
{
	out->census_count = unclaimed->rises.count;
	memcpy(out->time_ns, unclaimed->rises.time_ns, sizeof(out->time_ns));
	steering_mark_growth(unclaimed, out);
	candidates_gather(evidence, out->time_ns[out->census_count - 1], candidates);
	out->wants_frees = accuse(evidence, candidates, unclaimed);
}

void attribute_for_probes(const struct evidence *evidence, struct conclusion *out)
{
	SCOPED(unclaimed)
	struct unclaimed *unclaimed = unclaimed_new(evidence->series, evidence->end_ns);
	SCOPED(candidates) struct candidates candidates;

	hear(evidence, &candidates, unclaimed, out);
	steering_mark_rare_caller(evidence, &candidates, unclaimed, out);
}

void attribute(const struct evidence *evidence, struct conclusion *out)
{
	SCOPED(unclaimed)
	struct unclaimed *unclaimed = unclaimed_new(evidence->series, evidence->end_ns);
	SCOPED(candidates) struct candidates candidates;
	bool has_foreign = false;

	out->smallest_rate = uncaught_smallest_rate(unclaimed);
	hear(evidence, &candidates, unclaimed, out);
	suspects_judge(&candidates, unclaimed);
	vec_for_each(candidate, &candidates.list) {
		has_foreign |= candidate->is_foreign && candidate->fates.kept[KEEPING_PRESENT];
		if (!candidate->ruling)
			rule_on_rest(&candidates, candidate, unclaimed);
	}
	/* Where only pairs are in bursts, the ledger still has the blocks. */
	if (evidence->coverage[LANE_BLOCKS].first_pause_ns) {
		uncaught_add_leaks(unclaimed, &out->estimates);
		if (out->estimates.count)
			siblings_gather(evidence, candidates.end_ns - candidates.min_age_ns,
					&out->siblings);
		holdings_share_out(&candidates, unclaimed);
		unclaimed->is_shared_out = true;
		uncaught_add_rest(unclaimed, &out->estimates);
	}
	vec_for_each(candidate, &candidates.list) {
		if (!candidate->is_foreign)
			add_known_bytes(candidate, &unclaimed->rises);
		add_estimates(&candidates, candidate, out->census_count, &out->estimates);
		add_live_blocks(candidate, out);
	}
	if (has_foreign)
		out->smallest_rate = 0;
}
