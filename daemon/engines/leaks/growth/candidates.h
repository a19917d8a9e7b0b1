/* Caught blocks, gathered by the stack and size that may explain some growth. */
#pragma once

#include "daemon/engines/leaks/growth/evidence.h"

#define NEARLY_ALL_KEPT 0.75

struct witness {
	const struct caught_block *block;
	struct leak_identity identity;
	u64 usable;
	double bytes; /* that it stands for, over the time between bursts too */
};

/* What is asked of a block before it counts as kept. The later ones include the first. */
enum keeping {
	KEEPING_PRESENT, /* every census has found a block of its size in its place */
	KEEPING_SETTLED, /* its first bytes have not changed since it was young */
	KEEPING_ALIKE,	 /* most of them have never changed */
	KEEPING_INTACT,	 /* none has */
	KEEPING_AS_BORN, /* most are as a probe saw them, before another block could take its place
			  */
	KEEPING_COUNT
};

/* Sums of copies. All but the last three are of blocks that are old enough to judge. */
struct fates {
	double old, kept[KEEPING_COUNT];
	double fresh, inherited;		     /* of the present ones */
	double watched, watched_kept[KEEPING_COUNT]; /* born while frees were watched */
	double died_old[KEEPING_COUNT]; /* after they had seemed kept; with those that hide */
	double born_marked; /* of those that are alike, the ones that a probe has looked at */
	u32 released_old;   /* how many of those that died old were seen to */
	double checked, seen, fresh_seen; /* by a census, at any age */
};

struct candidate {
	struct leak_identity identity;
	struct witness *witnesses; /* sorted by raw stack */
	size_t count;
	struct size_range range;
	bool has_one_size, size_is_sure;
	bool is_foreign;	/* no census can see its blocks */
	bool is_counted_fully;	/* the bursts that caught it did not hold it back */
	double requested_share; /* of its blocks' usable bytes */
	struct fates fates;
	/* Most of its blocks die at once, and another stack may then take their place unseen. */
	bool is_short_lived;
	/* Its blocks differ in their first bytes, so one that is unchanged is the same block. */
	bool is_distinctive;

	bool is_in_doubt;
	enum ruling ruling; /* RULING_NONE until it is judged */
	struct rate rate;
	u64 needed_ns;
	double bytes[MAX_CENSUSES]; /* usable ones */
};

struct candidates {
	VEC(struct witness) witnesses;
	VEC(struct candidate) list; /* by the first class of their ranges */
	u64 start_ns, end_ns;
	u64 min_age_ns;	      /* of a block that can be judged */
	u64 tallied_until_ns; /* later blocks are too young, or no probe was there to catch them */
};

/* The blocks that a candidate has kept, of those that were born in some stretch of time. */
struct tally {
	double bytes;
	double count;		/* of equal blocks that would tell as much */
	double occasions;	/* the same for their times, since one call may allocate several */
	double inherited_bytes; /* at the addresses of blocks from before the capture */
	bool may_be_short;	/* some of it is of a stack that is not counted fully */
	u64 last_birth_ns;
	double mean_birth; /* from 0 at the beginning of that time to 1 at its end */
};

void candidates_gather(const struct evidence *evidence, u64 end_ns, struct candidates *out);
void scoped_candidates(struct candidates *candidates);

/* The bytes that those of them stand for which a census has seen. */
double witnesses_seen_bytes(const struct witness *witnesses, size_t count);
bool block_is_kept(const struct caught_block *block, enum keeping keeping);
struct tally candidate_tally(const struct candidates *candidates, const struct candidate *candidate,
			     enum keeping keeping, u64 since_ns);
/* Whether nearly all of its blocks are kept, and none seems to die of old age as in a cache. */
bool candidate_keeps_all(const struct candidate *candidate, enum keeping keeping);
/* Whether hardly one of its old blocks has gone, as not even a slow cache can manage. */
bool candidate_loses_none(const struct candidate *candidate, enum keeping keeping);
/* Both of those. */
bool candidate_keeps_every(const struct candidate *candidate, enum keeping keeping);
bool candidate_turns_over(const struct candidate *candidate, enum keeping keeping);
/* Whether its blocks mostly take addresses that were free. A full cache's take their forerunners'.
 */
bool candidate_is_fresh(const struct candidate *candidate);
/* Whether it went on keeping blocks to the end, as far as so many of them can tell. */
bool tally_is_recent(const struct candidates *candidates, const struct tally *tally, u64 since_ns);
/* A pool that fills keeps mostly early blocks, and a cache that turns over mostly late ones. */
bool tally_leans_early(const struct tally *tally);
bool tally_leans_late(const struct tally *tally);
