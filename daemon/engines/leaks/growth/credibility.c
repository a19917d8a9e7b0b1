#include "daemon/engines/leaks/growth/credibility.h"

#include "common/clock.h"
#include "daemon/engines/leaks/growth/counting.h"

#define OVERCOUNT 1.5
#define STRAY_SHARE 0.05
#define SOURCE_SHARE 0.3
#define SOURCE_REACH 1.5
#define WHOLE_REQUESTS_COVERAGE 0.04

/*
 * How many catches a stack that was never seen must have had, were it the leak. It takes so many
 * since one call may allocate several blocks, as zlib's does, and a burst sees all of those or
 * none.
 */
static const double unseen_catches[GRADE_COUNT] = { 0, 3, 12, 16, 16 };

u64 rise_begin_ns(const struct candidates *all, const struct rise *rise)
{
	return all->start_ns + (u64)(rise->since * NS_PER_S);
}

double rise_tallied_seconds(const struct candidates *all, const struct rise *rise)
{
	return (double)(s64)(all->tallied_until_ns - rise_begin_ns(all, rise)) / NS_PER_S;
}

/* How many blocks @tally would have if they were just those of @rise. */
static double expected_count(const struct candidates *all, const struct tally *tally,
			     const struct rise *rise)
{
	return tally->count * rise->rate * rise_tallied_seconds(all, rise) / tally->bytes;
}

bool tally_exceeds(const struct candidates *all, const struct tally *tally, const struct rise *rise)
{
	return count_is_too_high(tally->count, OVERCOUNT * expected_count(all, tally, rise));
}

bool tally_falls_short(const struct candidates *all, const struct tally *tally,
		       const struct rise *rise)
{
	double expected = expected_count(all, tally, rise);

	if (count_is_too_low(tally->count, expected / UNDERCOUNT))
		return true;
	return !tally->may_be_short &&
	       count_is_too_low(tally->occasions,
				expected / OVERCOUNT * tally->occasions / tally->count);
}

struct sample candidate_sample(const struct candidate *candidate, const struct size_set *sizes,
			       u64 since_ns)
{
	struct sample sample = { 0 };

	for (size_t i = 0; i < candidate->count; i++) {
		const struct witness *witness = &candidate->witnesses[i];
		const struct caught_block *block = witness->block;

		if (block->birth_ns < since_ns || !sizes->has[size_class(witness->usable)])
			continue;
		sample.count += block->copies;
		sample.calls += block->copies * block->blocks;
		sample.bytes += witness->bytes;
	}
	return sample;
}

/*
 * A leak takes the addresses that a busy stack frees, and may leave their bytes as they were. A few
 * of that stack's blocks then seem kept, which counts only if its own leak would have shown as
 * much.
 */
static bool is_followed_closely(const struct candidates *all, const struct claimant *claimant,
				const struct rise *rise)
{
	struct sample sample =
		candidate_sample(claimant->candidate, &claimant->sizes, rise_begin_ns(all, rise));

	return rise->rate * rise_tallied_seconds(all, rise) * sample.count >=
	       FEW_BLOCKS * sample.bytes;
}

/* So few of a busy stack's calls are followed that one more kept block would weigh much. */
double candidate_may_have_kept(const struct candidates *all, const struct candidate *candidate,
			       const struct size_set *sizes, const struct rise *rise,
			       double unseen_count)
{
	bool is_overtaken = candidate->fates.born_marked &&
			    (candidate->is_distinctive || candidate->is_short_lived);
	double bytes = 0, counts[2] = { 0 },
	       kept_counts[2] = { 0 }; /* of all, and of the watched */

	for (size_t i = 0; i < candidate->count; i++) {
		const struct witness *witness = &candidate->witnesses[i];
		const struct caught_block *block = witness->block;

		if (block->birth_ns < rise_begin_ns(all, rise) ||
		    !sizes->has[size_class(witness->usable)])
			continue;
		bytes += witness->bytes;
		for (int j = 0; j <= block->frees_were_watched; j++) {
			counts[j] += block->copies;
			kept_counts[j] +=
				block_is_kept(block, is_overtaken ? KEEPING_AS_BORN : KEEPING_ALIKE)
					? block->copies
					: 0;
		}
	}

	double share = MIN((kept_counts[0] + unseen_count) / MAX(counts[0], 1), 1);

	return bytes *
	       (counts[1] ? MIN(share, (kept_counts[1] + unseen_count) / counts[1]) : share);
}

/* A stack that is rare has each of its calls in a burst followed. */
static double catches_of_rare_leak(const struct case_file *file, const struct candidate *like,
				   const struct rise *rise)
{
	const struct candidates *all = file->candidates;
	const struct coverage *lanes = file->evidence->coverage;
	u64 begin_ns = rise_begin_ns(all, rise), end_ns = all->tallied_until_ns;
	double share = MAX(coverage_share(&lanes[like->witnesses->block->lane], begin_ns, end_ns),
			   coverage_share(&lanes[LANE_BLOCKS], begin_ns, end_ns));

	return rise->rate * rise_tallied_seconds(all, rise) * share /
	       (double)MAX(size_of_class((like->range.first + like->range.last) / 2), 1U);
}

/*
 * A full cache gets the addresses of its own older blocks. A leak gets addresses that were in use
 * only if some other stack frees about as many such blocks.
 */
static bool others_free_addresses(const struct candidates *all, const struct candidate *candidate)
{
	/* glibc splits and merges free blocks. */
	struct size_range sizes = size_range_widen(candidate->range, SOURCE_REACH);

	vec_for_each(other, &all->list) {
		const struct fates *fates = &other->fates;

		if (other != candidate && size_ranges_overlap(other->range, sizes) &&
		    fates->seen > STRAY_SHARE * fates->checked &&
		    (fates->kept[KEEPING_ALIKE] < (1 - SOURCE_SHARE) * fates->old ||
		     !candidate_is_fresh(other) || !candidate_loses_none(other, KEEPING_ALIKE)) &&
		    witnesses_seen_bytes(other->witnesses, other->count) >=
			    SOURCE_SHARE *
				    witnesses_seen_bytes(candidate->witnesses, candidate->count))
			return true;
	}
	return false;
}

static bool keeps_some(const struct candidate *candidate, enum keeping keeping)
{
	const struct fates *fates = &candidate->fates;

	return 2 * fates->kept[keeping] < fates->old && !candidate_turns_over(candidate, keeping);
}

/*
 * A leak and a slow cache of one size share the new addresses and the old, and either may get more
 * of the new. So they are heard together.
 */
static bool is_partly_fresh(const struct candidate *candidate)
{
	const struct fates *fates = &candidate->fates;

	return candidate->is_distinctive &&
	       fates->fresh >= MAX(SOURCE_SHARE * fates->kept[KEEPING_PRESENT], MANY_BLOCKS);
}

static bool has_grade(const struct candidates *all, const struct candidate *candidate,
		      enum grade grade, enum keeping *keeping)
{
	bool is_fresh = candidate_is_fresh(candidate);

	*keeping = KEEPING_ALIKE;
	switch (grade) {
	case GRADE_PROVEN:
		if (candidate_keeps_all(candidate, *keeping))
			return (is_fresh || is_partly_fresh(candidate)) &&
			       candidate_loses_none(candidate, *keeping);
		*keeping = KEEPING_AS_BORN;
		return candidate->is_distinctive && keeps_some(candidate, *keeping);
	case GRADE_KEPT:
		*keeping = is_fresh ? KEEPING_PRESENT : KEEPING_ALIKE;
		return candidate_keeps_every(candidate, *keeping) &&
		       (is_fresh || others_free_addresses(all, candidate));
	case GRADE_SOME:
		if (is_fresh && candidate_keeps_all(candidate, *keeping))
			return true;
		/* Blocks that differ only in a serial number are all alike. */
		*keeping = keeps_some(candidate, KEEPING_ALIKE) ? KEEPING_ALIKE : KEEPING_INTACT;
		return keeps_some(candidate, *keeping);
	default:
		*keeping = grade == GRADE_LAST ? KEEPING_PRESENT : KEEPING_ALIKE;
		return true;
	}
}

/* Nothing shows that the blocks which it seems to keep are its own. */
static bool may_be_overtaken(const struct candidate *candidate)
{
	return candidate->fates.kept[KEEPING_AS_BORN] < FEW_BLOCKS &&
	       (candidate->is_short_lived || candidate->fates.born_marked >= FEW_BLOCKS);
}

static bool sees_whole_requests(const struct candidates *all, const struct coverage *coverage)
{
	return coverage_is_unhurried(coverage) &&
	       coverage_share(coverage, all->start_ns, all->end_ns) >= WHOLE_REQUESTS_COVERAGE;
}

/*
 * Where bursts are short or hold threads back, they may never reach a leak that comes late in a
 * request. The blocks of an innocent stack then seem to stay, since the leak takes their places.
 */
static bool may_stand_in_for_unseen(const struct case_file *file, const struct candidate *candidate,
				    enum grade grade)
{
	const struct candidates *all = file->candidates;
	const struct coverage *lanes = file->evidence->coverage;
	u64 large_count = 0;

	for (size_t i = 0; i < candidate->count; i++)
		large_count += candidate->witnesses[i].block->lane == LANE_LARGE_BLOCKS;
	return grade > GRADE_KEPT && (grade == GRADE_LAST || may_be_overtaken(candidate)) &&
	       !sees_whole_requests(all, &lanes[LANE_BLOCKS]) &&
	       !(grade < GRADE_LAST_ALIKE && 2 * large_count > candidate->count &&
		 sees_whole_requests(all, &lanes[LANE_LARGE_BLOCKS]));
}

static bool kept_all_along(const struct candidates *all, const struct claimant *claimant,
			   const struct rise *rise)
{
	struct tally whole =
		candidate_tally(all, claimant->candidate, claimant->keeping, all->start_ns);

	/* A pool that is nearly full still takes a block now and then. */
	if (tally_leans_early(&whole) &&
	    (claimant->tally.count < MANY_BLOCKS || tally_leans_early(&claimant->tally)))
		return false;
	return tally_is_recent(all, &claimant->tally, rise_begin_ns(all, rise)) &&
	       (!tally_leans_late(&claimant->tally) ||
		candidate_keeps_all(claimant->candidate, claimant->keeping));
}

bool claimant_of(struct case_file *file, struct candidate *candidate, enum grade grade,
		 struct claimant *out)
{
	const struct candidates *all = file->candidates;

	out->candidate = candidate;
	if (candidate->ruling || candidate->is_foreign || !candidate->fates.old ||
	    !has_grade(all, candidate, grade, &out->keeping) ||
	    (!candidate->fates.kept[out->keeping] && grade != GRADE_LAST))
		return false;
	unclaimed_select(file->unclaimed, candidate, &out->sizes);

	struct rise rise =
		unclaimed_rise(file->unclaimed, &out->sizes,
			       grade == GRADE_PROVEN ? MIN_LEAK_BYTES : MIN_UNCAUGHT_BYTES);

	if (rise.shape != RISE_STEADY || rise_tallied_seconds(all, &rise) <= 0 ||
	    (!candidate_keeps_all(candidate, KEEPING_PRESENT) &&
	     !is_followed_closely(all, out, &rise)))
		return false;

	bool others_would_show =
		catches_of_rare_leak(file, candidate, &rise) >= unseen_catches[grade] &&
		!may_stand_in_for_unseen(file, candidate, grade);

	file->wants_frees |= candidate->is_short_lived && others_would_show &&
			     grade > GRADE_PROVEN && out->keeping != KEEPING_PRESENT &&
			     !may_be_overtaken(candidate);
	out->tally = candidate_tally(all, candidate, out->keeping, rise_begin_ns(all, &rise));
	if (!kept_all_along(all, out, &rise) ||
	    (grade < GRADE_LAST_ALIKE && tally_exceeds(all, &out->tally, &rise)) ||
	    (grade > GRADE_KEPT && tally_falls_short(all, &out->tally, &rise)))
		return false;
	candidate->is_in_doubt |= !others_would_show && grade < GRADE_LAST_ALIKE;
	return others_would_show;
}
