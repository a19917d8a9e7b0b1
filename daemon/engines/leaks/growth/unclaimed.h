/* The growth of each size that no stack has been given yet. */
#pragma once

#include "daemon/engines/leaks/growth/candidates.h"
#include "daemon/engines/leaks/growth/steadiness.h"

struct unclaimed {
	const struct size_series *whole;
	struct size_series rises;	 /* since the first census, less what has been claimed */
	double late_rates[SIZE_CLASSES]; /* over the second half of the time */
	/* It grows far faster than the sizes around it, so it has a cause of its own. */
	bool stands_out[SIZE_CLASSES];
	bool is_shared_out; /* stacks that don't leak have been given what they seem to hold */
};

/* Some classes of a range. */
struct size_set {
	struct size_range range;
	bool has[SIZE_CLASSES];
};

struct unclaimed *unclaimed_new(const struct size_series *series, u64 end_ns);
void unclaimed_free(struct unclaimed *unclaimed);
DEFINE_SCOPED(unclaimed, struct unclaimed *, unclaimed_free)

/* Brings the late rates up to date, after the rises have changed. */
void unclaimed_measure(struct unclaimed *unclaimed, struct size_range range);
void size_set_of_range(struct size_range range, struct size_set *out);
/* The sizes that @candidate may have made grow. A few catches show only some of a stack's sizes. */
void unclaimed_select(const struct unclaimed *unclaimed, const struct candidate *candidate,
		      struct size_set *out);
void unclaimed_sum(const struct unclaimed *unclaimed, const struct size_set *sizes,
		   double sums[MAX_CENSUSES]);
/* Blocks that are only resized make one size grow and its neighbours shrink. That is no rise. */
struct rise unclaimed_rise(const struct unclaimed *unclaimed, const struct size_set *sizes,
			   double least_bytes);
/* How far the bytes of so many blocks of random sizes wander by chance. */
double unclaimed_wander(const struct unclaimed *unclaimed, const struct size_set *sizes);

/*
 * Takes the part of @rise that @shares gives for each class, and adds it to @bytes. Returns its
 * rate. What grew before the rise began stays unclaimed.
 */
double unclaimed_claim(struct unclaimed *unclaimed, struct size_range range, const double *shares,
		       const struct rise *rise, double bytes[MAX_CENSUSES]);
