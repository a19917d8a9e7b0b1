#include "daemon/engines/leaks/growth/accusation.h"

#include <math.h>

#include "daemon/engines/leaks/growth/credibility.h"

/* Parts of the growth of a stack's own sizes, when others of its grade lay claim to it too. */
#define NOTABLE_SHARE 0.1
#define LARGE_SHARE 0.3
#define RULING_SHARE 0.85
/* Of a cache's old places, at least this part is used as it is. glibc merges and splits the rest.
 */
#define INHERITED_SHARE 0.3
/* Blocks from after this part of the time are too young to have outlived a cache's. */
#define LATE_BIRTH 0.75
#define MIN_RELATIVE_ERROR 0.02
#define RANGE_ERRORS 2.5

struct member {
	struct claimant claim;
	double rate, rate_of_sizes;   /* its part of the growth, and all in its sizes */
	double site_rate, site_count; /* of all members that have its site */
	/* For each band of its sizes: the part of its kept bytes in that, and the growth. */
	double kept_shares[SIZE_BANDS], band_rates[SIZE_BANDS];
	double whole_over_selected;
	bool is_accused;
};

/* Members that share sizes, and the growth of those sizes. */
struct group {
	struct case_file *file;
	enum grade grade;
	struct member *first, *end;
	struct size_set sizes;
	struct rise rise;
	struct tally tally;
	bool is_partial; /* another stack may have made most of the growth */
	double rates[SIZE_CLASSES];
	double wishes[SIZE_CLASSES]; /* of the members that are heard */
};

#define for_each_member(each, group) \
	for (struct member * (each) = (group)->first; (each) < (group)->end; (each)++)

#define for_each_size(row, group, sizes)                                      \
	for_each_class(row, &(group)->file->unclaimed->rises, (sizes)->range) \
		if ((sizes)->has[row])

static bool is_as_born(const struct candidate *candidate)
{
	const struct fates *fates = &candidate->fates;

	return fates->kept[KEEPING_AS_BORN] &&
	       2 * fates->kept[KEEPING_AS_BORN] >= fates->born_marked;
}

/*
 * A leak can take a short-lived block's place before that is first looked at from outside. A block
 * that is filled in late looks the same, so this counts only beside a stack that is known to leak.
 */
static bool may_be_overtaken(const struct group *group, const struct member *member)
{
	const struct candidate *candidate = member->claim.candidate;

	if (!candidate->fates.born_marked || is_as_born(candidate) ||
	    member->claim.keeping == KEEPING_AS_BORN)
		return false;
	for_each_member(other, group)
		if (is_as_born(other->claim.candidate) && other->claim.tally.count >= FEW_BLOCKS &&
		    other->claim.candidate->identity.site != candidate->identity.site &&
		    size_ranges_overlap(other->claim.candidate->range, candidate->range))
			return true;
	return false;
}

static u32 band_of(u32 row)
{
	return size_band(size_of_class(row));
}

/* Its own blocks also show what part of it lies in sizes that another's growth dominates. */
static void find_spread(struct member *member)
{
	const struct candidate *candidate = member->claim.candidate;
	const struct size_set *sizes = &member->claim.sizes;
	double whole = 0, selected = 0;

	for (size_t i = 0; i < candidate->count; i++) {
		const struct witness *witness = &candidate->witnesses[i];
		u32 row = size_class(witness->usable);

		if (!block_is_kept(witness->block, member->claim.keeping))
			continue;
		whole += witness->bytes;
		if (!sizes->has[row])
			continue;
		selected += witness->bytes;
		member->kept_shares[band_of(row)] += witness->bytes;
	}
	for (u32 band = 0; selected && band < SIZE_BANDS; band++)
		member->kept_shares[band] /= selected;
	member->whole_over_selected =
		member->claim.tally.count >= 3 * MANY_BLOCKS && 2 * selected > whole
			? whole / selected
			: 1;
}

static void take_tallies(struct group *group)
{
	const struct candidates *all = group->file->candidates;
	const struct size_series *rises = &group->file->unclaimed->rises;
	double squares = 0;

	for_each_size(row, group, &group->sizes)
		group->rates[row] = rise_rate_since(rises, rises->bytes[row], group->rise.since);
	for_each_member(member, group) {
		struct tally *tally = &member->claim.tally;

		*tally = candidate_tally(all, member->claim.candidate, member->claim.keeping,
					 rise_begin_ns(all, &group->rise));
		if (may_be_overtaken(group, member))
			*tally = (struct tally){ 0 };
		find_spread(member);
		group->tally.bytes += tally->bytes;
		group->tally.occasions += tally->occasions;
		group->tally.may_be_short |= tally->may_be_short;
		squares += tally->count ? tally->bytes * tally->bytes / tally->count : 0;
		for_each_size(row, group, &member->claim.sizes) {
			member->rate_of_sizes += fabs(group->rates[row]) + 1;
			member->band_rates[band_of(row)] += fabs(group->rates[row]) + 1;
		}
	}
	group->tally.count = squares ? group->tally.bytes * group->tally.bytes / squares : 0;
	group->tally.occasions = MIN(group->tally.occasions, group->tally.count);
}

/* Within a band, and as far as its blocks are too few to tell, it is spread as the growth is. */
static double wish_of(const struct group *group, const struct member *member, u32 row)
{
	const struct tally *tally = &member->claim.tally;
	u32 band = band_of(row);
	double blocks = tally->count * member->kept_shares[band] / member->band_rates[band] +
			FEW_BLOCKS / member->rate_of_sizes;

	return tally->bytes * (fabs(group->rates[row]) + 1) * blocks / (tally->count + FEW_BLOCKS);
}

static void add_up_wishes(struct group *group, bool only_of_accused)
{
	memset(group->wishes, 0, sizeof(group->wishes));
	for_each_member(member, group)
		if (member->is_accused || !only_of_accused)
			for_each_size(row, group, &member->claim.sizes)
				group->wishes[row] += wish_of(group, member, row);
}

static void weigh_members(struct group *group)
{
	add_up_wishes(group, false);
	for_each_member(member, group)
		for_each_size(row, group, &member->claim.sizes)
			if (group->wishes[row])
				member->rate += (fabs(group->rates[row]) + 1) *
						wish_of(group, member, row) / group->wishes[row];
	for_each_member(member, group) {
		for_each_member(other, group) {
			if (other->claim.candidate->identity.site !=
			    member->claim.candidate->identity.site)
				continue;
			member->site_rate += other->rate;
			member->site_count += other->claim.tally.count;
		}
	}
}

/* The most that any stack outside the group may have kept of its sizes. */
static double strongest_rival(const struct group *group, bool counts_caches, double unseen_count)
{
	const struct candidates *all = group->file->candidates;
	double most = 0;

	vec_for_each(candidate, &all->list) {
		bool is_out = candidate->ruling ||
			      !size_ranges_overlap(candidate->range, group->sizes.range);
		bool is_cache = candidate_turns_over(candidate, KEEPING_ALIKE) ||
				(candidate_keeps_all(candidate, KEEPING_ALIKE) &&
				 !candidate_is_fresh(candidate));

		for_each_member(member, group)
			is_out |=
				member->claim.candidate->identity.site == candidate->identity.site;
		/* If its distinct blocks are seen to go, those that are left are only young. */
		is_out |=
			candidate->is_distinctive && candidate_turns_over(candidate, KEEPING_ALIKE);
		if (!is_out && (counts_caches || !is_cache))
			most = MAX(most, candidate_may_have_kept(all, candidate, &group->sizes,
								 &group->rise, unseen_count));
	}
	return most;
}

/* To lose none of its new blocks, a cache must have had as many old ones to replace. */
static bool has_room_for_cache(const struct group *group, const struct member *member)
{
	double stock = 0;

	for_each_size(row, group, &member->claim.sizes)
		stock += group->file->unclaimed->whole->bytes[row][0];
	return stock > member->rate * rise_tallied_seconds(group->file->candidates, &group->rise);
}

/*
 * A cache that outlasts the capture seems to keep all. It gets free addresses too, if a leak of its
 * size takes the ones that it gives up.
 */
static bool may_be_cache(const struct group *group, const struct member *member)
{
	const struct tally *own = &member->claim.tally;
	double passed_on = 0;

	for_each_member(other, group)
		if (other != member && other->claim.keeping != KEEPING_AS_BORN)
			passed_on += other->claim.tally.inherited_bytes;
	return has_room_for_cache(group, member) &&
	       (own->inherited_bytes > NOTABLE_SHARE * own->bytes ||
		passed_on > INHERITED_SHARE * own->bytes);
}

/*
 * All members together inherit as much as the caches among them replace, and the rest is leaked.
 * Of two that both keep all, one is the leak only if it fits that rest better beyond chance.
 */
static bool fits_inherited(const struct group *group, const struct member *member)
{
	const struct tally *own = &member->claim.tally;
	double inherited = 0, rest = 0, leeway = 0;

	for_each_member(other, group) {
		const struct tally *tally = &other->claim.tally;

		inherited += tally->inherited_bytes;
		rest += tally->bytes - tally->inherited_bytes;
		if (other != member && tally->bytes > LARGE_SHARE * own->bytes &&
		    candidate_keeps_all(other->claim.candidate, other->claim.keeping))
			leeway = RANGE_ERRORS * own->bytes / sqrt(own->count);
	}
	return inherited > INHERITED_SHARE * own->bytes &&
	       fabs(own->bytes - inherited) < fabs(own->bytes - rest) + leeway;
}

static bool deserves_blame(const struct group *group, const struct member *member)
{
	const struct candidate *candidate = member->claim.candidate;
	double share = member->site_rate / member->rate_of_sizes;
	double seconds =
		rise_tallied_seconds(group->file->candidates, &group->rise) + group->rise.since;
	bool keeps_all = candidate_keeps_all(candidate, member->claim.keeping);

	if (!member->claim.tally.count)
		return false;
	if (group->is_partial)
		return group->grade == GRADE_PROVEN && member->site_count >= MANY_BLOCKS &&
		       member->claim.tally.bytes >= MIN_LEAK_BYTES;
	if (group->grade > GRADE_PROVEN && keeps_all && may_be_cache(group, member) &&
	    (group->tally.count > member->site_count + 1 || member->site_count < MANY_BLOCKS))
		return false;
	if (member->site_count < FEW_BLOCKS && member->claim.tally.mean_birth > LATE_BIRTH &&
	    has_room_for_cache(group, member))
		return false;
	if (member->site_count < FEW_BLOCKS)
		return share >= RULING_SHARE && member->site_rate * seconds >= MIN_UNCAUGHT_BYTES &&
		       group->grade <= GRADE_KEPT && (keeps_all || member->site_count > 1);
	if (group->grade > GRADE_PROVEN)
		return share >= RULING_SHARE &&
		       (group->grade == GRADE_KEPT || member->site_count >= MANY_BLOCKS);
	if (keeps_all && fits_inherited(group, member) && may_be_cache(group, member))
		return false;
	return share >= LARGE_SHARE ||
	       (member->site_count >= MANY_BLOCKS &&
		member->site_rate * seconds >= MIN_LEAK_BYTES &&
		(keeps_all || share >= NOTABLE_SHARE || member->site_count >= 3 * MANY_BLOCKS));
}

/* Where stacks share a size, the one that comes late in a request gets too little of it. */
static void set_rate(const struct group *group, struct member *member, double likely)
{
	double factor = member->whole_over_selected;
	double others = group->is_partial ? 1 : MAX(1 - member->rate / member->rate_of_sizes, 0);
	double of_growth = MAX(group->rise.error / group->rise.rate, MIN_RELATIVE_ERROR);
	double of_share = sqrt(others * (1 / member->claim.tally.count + others / UNDERCOUNT));
	double reach = 1 + RANGE_ERRORS * hypot(of_growth, of_share);
	double most = MIN(member->rate_of_sizes, group->rise.rate) * (1 + RANGE_ERRORS * of_growth);

	member->claim.candidate->ruling = RULING_GROWING;
	member->claim.candidate->rate = (struct rate){
		factor * likely, likely / reach,
		factor * factor * MAX(group->is_partial ? most : MIN(likely * reach, most), likely)
	};
}

static void share_out(struct group *group)
{
	double grown =
		group->rise.rate * rise_tallied_seconds(group->file->candidates, &group->rise);

	add_up_wishes(group, true);
	for_each_member(member, group) {
		double shares[SIZE_CLASSES] = { 0 };

		if (!member->is_accused)
			continue;
		/* Each takes its share of what those before it have left. */
		for_each_size(row, group, &member->claim.sizes) {
			double wish = wish_of(group, member, row);

			shares[row] = group->is_partial ? member->claim.tally.bytes / grown
							: wish / MAX(group->wishes[row], wish);
			group->wishes[row] -= wish;
		}

		double rate = unclaimed_claim(group->file->unclaimed, member->claim.sizes.range,
					      shares, &group->rise, member->claim.candidate->bytes);

		for (u32 i = 0; i < MAX_CENSUSES; i++)
			member->claim.candidate->bytes[i] *= member->whole_over_selected;
		if (rate > 0)
			set_rate(group, member, rate);
	}
}

/* A stack that had too few blocks to be named may still be the leak. */
static bool has_better_suspect(const struct group *group)
{
	vec_for_each(candidate, &group->file->candidates->list) {
		bool is_member = false;

		for_each_member(member, group)
			is_member |=
				member->claim.candidate->identity.site == candidate->identity.site;
		if (!is_member && !candidate->ruling && candidate->is_in_doubt &&
		    candidate_keeps_all(candidate, KEEPING_ALIKE) &&
		    size_ranges_overlap(candidate->range, group->sizes.range))
			return true;
	}
	return false;
}

static bool is_clear(struct group *group)
{
	const struct candidates *all = group->file->candidates;

	group->rise = unclaimed_rise(group->file->unclaimed, &group->sizes, MIN_LEAK_BYTES);
	if (group->rise.shape != RISE_STEADY || rise_tallied_seconds(all, &group->rise) <= 0)
		return false;
	take_tallies(group);
	weigh_members(group);
	if (!group->tally.count ||
	    (group->grade < GRADE_LAST_ALIKE && tally_exceeds(all, &group->tally, &group->rise)))
		return false;
	group->is_partial =
		(tally_falls_short(all, &group->tally, &group->rise) &&
		 LARGE_SHARE * strongest_rival(group, false, FEW_BLOCKS) > group->tally.bytes) ||
		(group->tally.count < MANY_BLOCKS &&
		 LARGE_SHARE * strongest_rival(group, false, -FEW_BLOCKS) > group->tally.bytes);
	if (group->grade > GRADE_KEPT && has_better_suspect(group))
		return false;
	/* With no evidence of its own, a stack is the leak only if no other can be. */
	return group->grade < GRADE_LAST_ALIKE ||
	       strongest_rival(group, true, FEW_BLOCKS) <
		       LARGE_SHARE *
			       MIN(group->tally.bytes,
				   group->rise.rate * rise_tallied_seconds(all, &group->rise));
}

static void hear_group(struct group *group)
{
	bool may_accuse = is_clear(group);

	for_each_member(member, group) {
		member->is_accused = may_accuse && deserves_blame(group, member);
		member->claim.candidate->is_in_doubt |=
			member->site_rate >= NOTABLE_SHARE * member->rate_of_sizes;
	}
	if (may_accuse)
		share_out(group);
}

static bool share_sizes(const struct size_set *a, const struct size_set *b)
{
	for (u32 row = MAX(a->range.first, b->range.first);
	     row <= MIN(a->range.last, b->range.last); row++)
		if (a->has[row] && b->has[row])
			return true;
	return false;
}

static void take_in(struct group *group, struct member *member)
{
	struct member *next = group->end++, moved = *member;
	const struct size_set *sizes = &moved.claim.sizes;

	*member = *next;
	*next = moved;
	group->sizes.range = next == group->first
				     ? sizes->range
				     : size_range_join(group->sizes.range, sizes->range);
	for (u32 row = sizes->range.first; row <= sizes->range.last; row++)
		group->sizes.has[row] |= sizes->has[row];
}

static void hear_grade(struct case_file *file, enum grade grade)
{
	VEC(struct member) members = { 0 };
	struct claimant claim;

	vec_for_each(candidate, &file->candidates->list)
		if (claimant_of(file, candidate, grade, &claim))
			vec_push(&members, { .claim = claim });
	for (size_t heard = 0; heard < members.count;) {
		SCOPED(free) struct group *group = xcalloc(1, sizeof(*group));

		group->file = file;
		group->grade = grade;
		group->first = group->end = members.items + heard;
		take_in(group, group->first);
		for (struct member *member = group->end; member < members.items + members.count;) {
			if (!share_sizes(&group->sizes, &member->claim.sizes)) {
				member++;
				continue;
			}
			take_in(group, member);
			member = group->end;
		}
		hear_group(group);
		heard = group->end - members.items;
	}
	vec_free(&members);
}

bool accuse(const struct evidence *evidence, struct candidates *candidates,
	    struct unclaimed *unclaimed)
{
	struct case_file file = { evidence, candidates, .unclaimed = unclaimed };

	for (int grade = 0; grade < GRADE_COUNT; grade++)
		hear_grade(&file, grade);
	return file.wants_frees;
}
