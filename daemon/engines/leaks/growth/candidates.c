#include "daemon/engines/leaks/growth/candidates.h"

#include <math.h>

#include "common/bitset.h"
#include "common/clock.h"
#include "daemon/engines/leaks/growth/counting.h"

#define AGE_SHARE 16
#define LEAST_AGE_NS (300 * NS_PER_MS)
#define GREATEST_AGE_NS (60 * NS_PER_S)
#define SETTLING_NS (2500 * NS_PER_MS)
/* A function may call malloc in a few places, which have no lines to tell them apart. */
#define MAX_SIZES_APART 4
#define TURNOVER_SHARE 0.25
#define STRAY_RELEASES 2
#define STRAY_SHARE 0.02
/* The chance below which so many blocks do not all come early by luck. */
#define UNLIKELY 0.03
/* An allocator, or a list of the program's, may have written to the first words. */
#define LINK_WORDS 2
#define COMPARED_BLOCKS 16
#define SURE_BLOCKS 12
#define LEANING 0.15
/* Blocks that are born within one of so many parts of the time count as born together. */
#define MOMENTS 1024

static double coverage_of(const struct evidence *evidence, const struct caught_block *block,
			  u64 end_ns)
{
	double share = coverage_around(&evidence->coverage[block->lane], block->birth_ns, end_ns);

	if (block->lane != LANE_LARGE_BLOCKS)
		return share;
	/* Either of two lanes may catch it, and their bursts come at random. */
	return share + (1 - share) * coverage_around(&evidence->coverage[LANE_BLOCKS],
						     block->birth_ns, end_ns);
}

static int compare_by_size(const void *left, const void *right)
{
	const struct witness *a = left, *b = right;

	return COMPARE(a->identity.stack, b->identity.stack)
		       ?: COMPARE(a->block->size, b->block->size);
}

static int compare_by_raw_stack(const void *left, const void *right)
{
	return COMPARE(((const struct witness *)left)->block->stack,
		       ((const struct witness *)right)->block->stack);
}

static int compare_by_range(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->range.first, b->range.first) ?: COMPARE(a->witnesses, b->witnesses);
}

double witnesses_seen_bytes(const struct witness *witnesses, size_t count)
{
	double bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += witnesses[i].block->seen_ns ? witnesses[i].bytes : 0;
	return bytes;
}

bool block_is_kept(const struct caught_block *block, enum keeping keeping)
{
	if (block->end_ns || !block->seen_ns)
		return false;
	if (keeping == KEEPING_AS_BORN && !block->is_as_born)
		return false;
	if (keeping == KEEPING_PRESENT || !block->changed_ns)
		return true;
	if (keeping == KEEPING_ALIKE || keeping == KEEPING_AS_BORN)
		return block->alike_ns == block->looked_ns;
	return keeping == KEEPING_SETTLED && block->changed_ns < block->looked_ns &&
	       block->changed_ns < block->birth_ns + SETTLING_NS;
}

/* The last time at which it still seemed kept. */
static u64 kept_until_ns(const struct caught_block *block, enum keeping keeping)
{
	if (keeping == KEEPING_PRESENT)
		return block->seen_ns;
	return MIN(block->seen_ns, keeping == KEEPING_ALIKE || keeping == KEEPING_AS_BORN
					   ? block->alike_ns
					   : block->intact_ns);
}

static void add_fate(const struct evidence *evidence, const struct candidates *all,
		     const struct caught_block *block, struct fates *fates)
{
	double copies = block->copies;
	u64 grown_ns = block->birth_ns + all->min_age_ns;

	fates->checked += block->seen_ns || block->end_ns ? copies : 0;
	fates->seen += block->seen_ns ? copies : 0;
	fates->fresh_seen += block->seen_ns && block->is_fresh ? copies : 0;
	if (grown_ns > all->end_ns || (!block->seen_ns && !block->end_ns))
		return;
	fates->old += copies;
	fates->fresh += block_is_kept(block, KEEPING_PRESENT) && block->is_fresh ? copies : 0;
	fates->inherited +=
		block_is_kept(block, KEEPING_PRESENT) && block->is_inherited ? copies : 0;
	fates->watched += block->frees_were_watched ? copies : 0;
	fates->born_marked +=
		block->has_birth_marks && block_is_kept(block, KEEPING_ALIKE) ? copies : 0;

	u64 aged_ns = block->birth_ns + all->min_age_ns / 2;
	/* For each end that a burst has seen, many went unseen. One or two may be strays. */
	double seen_share = block->was_released && block->seen_ns >= aged_ns &&
					    ++fates->released_old > STRAY_RELEASES
				    ? coverage_around(&evidence->coverage[block->lane],
						      block->end_ns, all->end_ns)
				    : 1;

	for (int keeping = 0; keeping < KEEPING_COUNT; keeping++) {
		if (block_is_kept(block, keeping) && block->frees_were_watched)
			fates->watched_kept[keeping] += copies;
		if (block_is_kept(block, keeping))
			fates->kept[keeping] += copies;
		else if (kept_until_ns(block, keeping) >= aged_ns &&
			 (keeping != KEEPING_AS_BORN || block->is_as_born))
			fates->died_old[keeping] += copies / seen_share;
	}
}

/* Blocks that a census has seen have their true size. */
static void find_range(const struct size_series *series, struct candidate *candidate)
{
	u64 smallest = UINT64_MAX, largest = 0;

	for (size_t i = 0; i < candidate->count; i++) {
		const struct witness *witness = &candidate->witnesses[i];
		u64 rounded = size_series_usable(series, witness->block->size);

		if (!witness->usable)
			continue;
		smallest = MIN(smallest, witness->usable - rounded <= GLIBC_SPILL_BYTES
						 ? rounded
						 : witness->usable);
		largest = MAX(largest, witness->usable);
	}
	smallest = MIN(smallest, largest);
	candidate->range = (struct size_range){ size_class(smallest), size_class(largest) };
	candidate->has_one_size = candidate->range.first == candidate->range.last ||
				  (!series->is_jemalloc && largest - smallest <= GLIBC_SPILL_BYTES);
	candidate->size_is_sure = candidate->has_one_size && candidate->count > 1 &&
				  (candidate->count > MAX_SIZES_APART ||
				   candidate->witnesses[0].block->size ==
					   candidate->witnesses[candidate->count - 1].block->size);
}

static bool have_same_contents(const struct caught_block *a, const struct caught_block *b)
{
	u32 words = MIN(MIN(a->size, b->size) / sizeof(u64), MARKED_WORDS);

	for (u32 i = LINK_WORDS; i < words; i++)
		if (a->marks[i] != b->marks[i])
			return false;
	return true;
}

static bool is_distinctive(const struct witness *witnesses, size_t count)
{
	const struct caught_block *kept[COMPARED_BLOCKS];
	u32 kept_count = 0, same_count = 0;

	for (size_t i = 0; i < count && kept_count < COMPARED_BLOCKS; i++) {
		bool is_same = false;

		if (!block_is_kept(witnesses[i].block, KEEPING_ALIKE))
			continue;
		for (u32 j = 0; j < kept_count; j++)
			is_same |= have_same_contents(kept[j], witnesses[i].block);
		same_count += is_same;
		kept[kept_count++] = witnesses[i].block;
	}
	return kept_count > 1 && same_count <= TURNOVER_SHARE * kept_count;
}

static bool is_counted_fully(const struct evidence *evidence, const struct witness *witnesses,
			     size_t count)
{
	bool is_unhurried[LANE_COUNT];
	size_t unhurried_count = 0;

	for (int lane = 0; lane < LANE_COUNT; lane++)
		is_unhurried[lane] = coverage_is_unhurried(&evidence->coverage[lane]);
	for (size_t i = 0; i < count; i++)
		unhurried_count += is_unhurried[witnesses[i].block->lane];
	return (double)unhurried_count >= NEARLY_ALL_KEPT * (double)count;
}

static void add_candidate(const struct evidence *evidence, struct candidates *all,
			  struct witness *witnesses, size_t count)
{
	struct candidate candidate = { witnesses->identity, witnesses, .count = count };
	double requested = 0, usable = 0, foreign = 0, released = 0;

	qsort(witnesses, count, sizeof(*witnesses), compare_by_raw_stack);
	find_range(evidence->series, &candidate);
	for (const struct witness *witness = witnesses; witness < witnesses + count; witness++) {
		const struct caught_block *block = witness->block;

		add_fate(evidence, all, block, &candidate.fates);
		requested += (double)(block->size ?: witness->usable);
		usable += (double)witness->usable;
		foreign += block->is_foreign && block->seen_ns ? block->copies : 0;
		released += block->was_released && !block->seen_ns ? block->copies : 0;
	}
	candidate.requested_share = usable ? requested / usable : 1;
	candidate.is_foreign = 2 * foreign > candidate.fates.seen;
	candidate.is_short_lived = released > TURNOVER_SHARE * candidate.fates.checked;
	candidate.is_distinctive = is_distinctive(witnesses, count);
	candidate.is_counted_fully = is_counted_fully(evidence, witnesses, count);
	vec_push(&all->list, candidate);
}

static size_t count_sizes(const struct witness *witnesses, size_t count)
{
	size_t sizes = 1;

	for (size_t i = 1; i < count; i++)
		sizes += witnesses[i].block->size != witnesses[i - 1].block->size;
	return sizes;
}

static void add_stack(const struct evidence *evidence, struct candidates *all,
		      struct witness *witnesses, size_t count)
{
	size_t sizes = count_sizes(witnesses, count);

	if (sizes > MAX_SIZES_APART || count < 2 * sizes) {
		add_candidate(evidence, all, witnesses, count);
		return;
	}
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && witnesses[end].block->size == witnesses[first].block->size)
			end++;
		add_candidate(evidence, all, witnesses + first, end - first);
	}
}

static struct witness witness_of(const struct evidence *evidence, const struct caught_block *block,
				 u64 end_ns)
{
	struct witness witness = { block, evidence->identify(block->stack, evidence->context),
				   .usable = block->usable };

	if (!witness.usable && block->size)
		witness.usable = block->is_foreign
					 ? block->size
					 : size_series_usable(evidence->series, block->size);
	witness.bytes = (double)witness.usable * block->blocks * block->copies /
			coverage_of(evidence, block, end_ns);
	return witness;
}

void candidates_gather(const struct evidence *evidence, u64 end_ns, struct candidates *out)
{
	u64 start_ns = evidence->series->time_ns[0];

	*out = (struct candidates){ .start_ns = start_ns, .end_ns = end_ns };
	out->min_age_ns = MIN(MAX((end_ns - start_ns) / AGE_SHARE, LEAST_AGE_NS), GREATEST_AGE_NS);
	out->tallied_until_ns = MIN(end_ns - out->min_age_ns,
				    MAX(coverage_last_ns(&evidence->coverage[LANE_BLOCKS]),
					coverage_last_ns(&evidence->coverage[LANE_LARGE_BLOCKS])));
	vec_for_each(block, &evidence->caught->all)
		if ((*block)->birth_ns <= end_ns && !(*block)->is_narrow)
			vec_push(&out->witnesses, witness_of(evidence, *block, end_ns));
	vec_sort(&out->witnesses, compare_by_size);

	struct witness *witnesses = out->witnesses.items;

	for (size_t first = 0, end = 0; first < out->witnesses.count; first = end) {
		while (end < out->witnesses.count &&
		       witnesses[end].identity.stack == witnesses[first].identity.stack)
			end++;
		add_stack(evidence, out, witnesses + first, end - first);
	}
	vec_sort(&out->list, compare_by_range);
}

void scoped_candidates(struct candidates *candidates)
{
	vec_free(&candidates->witnesses);
	vec_free(&candidates->list);
}

/* Its other blocks count too if the watched ones are kept about as often. */
static bool counts_only_if_watched(const struct candidate *candidate, enum keeping keeping)
{
	const struct fates *fates = &candidate->fates;

	if (!candidate->is_short_lived || !fates->old ||
	    (keeping == KEEPING_AS_BORN && candidate->is_distinctive))
		return false;

	double expected = fates->kept[keeping] * fates->watched / fates->old;

	/* Few are watched where the slow path catches most. Its own blocks seldom get new places.
	 */
	if (expected < 1 && fates->kept[KEEPING_AS_BORN] >= SURE_BLOCKS &&
	    fates->fresh >= NEARLY_ALL_KEPT * fates->kept[KEEPING_PRESENT])
		return false;
	return !fates->watched_kept[keeping] ||
	       count_is_too_low(fates->watched_kept[keeping], expected);
}

struct tally candidate_tally(const struct candidates *candidates, const struct candidate *candidate,
			     enum keeping keeping, u64 since_ns)
{
	const struct fates *fates = &candidate->fates;
	bool needs_watching = counts_only_if_watched(candidate, keeping);
	struct tally tally = { .may_be_short = !candidate->is_counted_fully };
	u64 span_ns =
		MAX(candidates->tallied_until_ns - MIN(since_ns, candidates->tallied_until_ns), 1U);
	u64 moments[MOMENTS / 64] = { 0 };
	double squares = 0;

	for (size_t i = 0; i < candidate->count; i++) {
		const struct witness *witness = &candidate->witnesses[i];
		const struct caught_block *block = witness->block;

		if (!block_is_kept(block, keeping) || block->birth_ns < since_ns ||
		    block->birth_ns + candidates->min_age_ns > candidates->end_ns ||
		    (needs_watching && !block->frees_were_watched))
			continue;

		double bytes = witness->bytes * (needs_watching ? fates->old / fates->watched : 1);

		if (keeping == KEEPING_AS_BORN)
			bytes *= fates->kept[KEEPING_ALIKE] / fates->born_marked;

		tally.bytes += bytes;
		tally.inherited_bytes += block->is_inherited ? bytes : 0;
		tally.last_birth_ns = MAX(tally.last_birth_ns, block->birth_ns);
		tally.mean_birth += bytes * (double)(block->birth_ns - since_ns);
		squares += bytes * bytes;

		u64 moment = (block->birth_ns - since_ns) / (span_ns / MOMENTS + 1) % MOMENTS;

		tally.occasions += !bitset_has(moments, moment);
		bitset_add(moments, moment);
	}
	if (tally.bytes)
		tally.mean_birth /= tally.bytes * (double)span_ns;
	tally.count = squares ? tally.bytes * tally.bytes / squares : 0;
	tally.occasions = MIN(tally.occasions, tally.count);
	return tally;
}

bool candidate_turns_over(const struct candidate *candidate, enum keeping keeping)
{
	return candidate->fates.died_old[keeping] > TURNOVER_SHARE * candidate->fates.kept[keeping];
}

bool candidate_loses_none(const struct candidate *candidate, enum keeping keeping)
{
	const struct fates *fates = &candidate->fates;

	return fates->died_old[keeping] <=
	       fates->kept[keeping] * (STRAY_SHARE + 1 / (double)candidate->count);
}

bool candidate_keeps_all(const struct candidate *candidate, enum keeping keeping)
{
	const struct fates *fates = &candidate->fates;

	return fates->old && fates->kept[keeping] >= NEARLY_ALL_KEPT * fates->old &&
	       2 * fates->watched_kept[KEEPING_PRESENT] >= fates->watched &&
	       !candidate_turns_over(candidate, keeping);
}

bool candidate_keeps_every(const struct candidate *candidate, enum keeping keeping)
{
	return candidate_keeps_all(candidate, keeping) && candidate_loses_none(candidate, keeping);
}

bool candidate_is_fresh(const struct candidate *candidate)
{
	const struct fates *fates = &candidate->fates;

	/* A cache that is not seen to lose blocks can only be replacing those from before. */
	if (candidate->is_distinctive && candidate_keeps_every(candidate, KEEPING_ALIKE))
		return 2 * fates->inherited <= fates->kept[KEEPING_PRESENT];
	return fates->kept[KEEPING_PRESENT] ? 2 * fates->fresh >= fates->kept[KEEPING_PRESENT]
					    : 2 * fates->fresh_seen >= fates->seen;
}

bool tally_is_recent(const struct candidates *candidates, const struct tally *tally, u64 since_ns)
{
	double since = (double)since_ns, last = (double)tally->last_birth_ns;
	double end = (double)candidates->tallied_until_ns;
	double empty_share = (end - last) / (end - since);

	return tally->count &&
	       (3 * empty_share < 1 || pow(1 - MIN(empty_share, 1), tally->occasions) > UNLIKELY);
}

/* The variance of a time that is drawn evenly from 0 to 1 is a twelfth. */
static double leeway_of_mean(const struct tally *tally)
{
	return LEANING + 2 * sqrt(1 / (12 * MAX(tally->occasions, 1)));
}

bool tally_leans_early(const struct tally *tally)
{
	return tally->mean_birth < 0.5 - leeway_of_mean(tally);
}

bool tally_leans_late(const struct tally *tally)
{
	return tally->mean_birth > 0.5 + leeway_of_mean(tally);
}
