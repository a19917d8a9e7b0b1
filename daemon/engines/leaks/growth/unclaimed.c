#include "daemon/engines/leaks/growth/unclaimed.h"

#include <math.h>

#define NEIGHBOURHOOD 1.3
#define STANDING_OUT 3
#define STANDING_OVER_TWIN 1.5
#define MIN_STANDING_BLOCKS 8
/* Growth spreads over the next sizes while those grow by this share of the mean so far. */
#define SPREADING_SHARE 0.06
/* So many caught blocks show all of a stack's sizes. */
#define SPANNING_BLOCKS 20
#define DROWNING_SHARE 4
#define RESIZING_REACH 2.0
#define RESIZING_SHARE 0.6
#define LATE_PART (2.0 / 3)
#define CREEPING_SHARE 0.1
#define NEW_BLOCKS_SHARE 0.2
#define LEFT_OVER_SHARE 0.1

void unclaimed_measure(struct unclaimed *unclaimed, struct size_range range)
{
	for_each_class(row, &unclaimed->rises, range)
		unclaimed->late_rates[row] =
			rise_rate_since(&unclaimed->rises, unclaimed->rises.bytes[row],
					size_series_span_seconds(&unclaimed->rises) / 2);
}

/* glibc gives some requests a block of the next size. */
static bool are_twins(const struct unclaimed *unclaimed, u32 a, u32 b)
{
	return a == b || (!unclaimed->rises.is_jemalloc &&
			  size_of_class(MAX(a, b)) - size_of_class(MIN(a, b)) <= GLIBC_SPILL_BYTES);
}

static bool stands_out(const struct unclaimed *unclaimed, u32 row)
{
	double rate = unclaimed->late_rates[row],
	       risen = rate * size_series_span_seconds(&unclaimed->rises);
	struct size_range around = size_range_widen((struct size_range){ row, row }, NEIGHBOURHOOD);

	if (risen < MAX(MIN_LEAK_BYTES, MIN_STANDING_BLOCKS * (double)size_of_class(row)))
		return false;
	/* The smallest sizes are further apart than the neighbourhood is wide. */
	around = size_range_join(
		around, (struct size_range){ row - MIN(row, 4U), MIN(row + 4, SIZE_CLASSES - 1U) });
	for_each_class(other, &unclaimed->rises, around)
		if (other != row &&
		    unclaimed->late_rates[other] * (other > row && are_twins(unclaimed, row, other)
							    ? STANDING_OVER_TWIN
							    : STANDING_OUT) >
			    rate)
			return false;
	return true;
}

struct unclaimed *unclaimed_new(const struct size_series *series, u64 end_ns)
{
	struct unclaimed *unclaimed = xcalloc(1, sizeof(*unclaimed));

	unclaimed->whole = series;
	size_series_copy_rises(series, end_ns, &unclaimed->rises);
	unclaimed_measure(unclaimed, ALL_SIZES);
	for_each_class(row, series, ALL_SIZES)
		unclaimed->stands_out[row] = stands_out(unclaimed, row);
	return unclaimed;
}

void unclaimed_free(struct unclaimed *unclaimed)
{
	scoped_size_series(&unclaimed->rises);
	free(unclaimed);
}

static bool any_stands_out(const struct unclaimed *unclaimed, struct size_range range)
{
	for (u32 row = range.first; row <= range.last; row++)
		if (unclaimed->stands_out[row])
			return true;
	return false;
}

void size_set_of_range(struct size_range range, struct size_set *out)
{
	out->range = range;
	memset(out->has, 0, sizeof(out->has));
	memset(out->has + range.first, true, range.last - range.first + 1);
}

static double diffuse_rate(const struct unclaimed *unclaimed, struct size_range range)
{
	double rate = 0;

	for_each_class(row, &unclaimed->rises, range)
		rate += unclaimed->stands_out[row] ? 0 : unclaimed->late_rates[row];
	return rate;
}

static struct size_range next_stretch(struct size_range range, bool is_upwards)
{
	struct size_range wider = size_range_widen(range, NEIGHBOURHOOD);

	if (is_upwards)
		return (struct size_range){ range.last + 1, MIN(MAX(wider.last, range.last + 2),
								SIZE_CLASSES - 1U) };
	return (struct size_range){ MIN(wider.first, range.first - MIN(range.first, 2U)),
				    range.first - 1 };
}

/* Whether the blocks that come and go in @next would hide the growth of @range. */
static bool would_drown(const struct unclaimed *unclaimed, struct size_range next,
			struct size_range range)
{
	double bytes[MAX_CENSUSES];

	size_series_sum(&unclaimed->rises, next, bytes);
	return DROWNING_SHARE * rise_repeated_fall(&unclaimed->rises, bytes) >
	       diffuse_rate(unclaimed, range) * size_series_span_seconds(&unclaimed->rises);
}

static struct size_range spread(const struct unclaimed *unclaimed, struct size_range range)
{
	double span =
		(double)size_of_class(range.last + 1) / (double)MAX(size_of_class(range.first), 1U);
	double least = SPREADING_SHARE * diffuse_rate(unclaimed, range) /
		       MAX(log(span) / log(NEIGHBOURHOOD), 1);

	for (int is_upwards = 0; is_upwards < 2 && least > 0; is_upwards++) {
		while (is_upwards ? range.last + 1 < SIZE_CLASSES : range.first > 0) {
			struct size_range next = next_stretch(range, is_upwards);
			double rate = diffuse_rate(unclaimed, next);

			if (rate < least || would_drown(unclaimed, next, range))
				break;
			least = MAX(least, SPREADING_SHARE * rate);
			range = size_range_join(range, next);
		}
	}
	return range;
}

static void select_one_size(const struct unclaimed *unclaimed, struct size_range range,
			    struct size_set *out)
{
	u32 next = size_class(size_of_class(range.first) + GLIBC_SPILL_BYTES);

	if (are_twins(unclaimed, range.first, next) &&
	    2 * unclaimed->late_rates[next] < unclaimed->late_rates[range.first] &&
	    unclaimed->late_rates[next] > 0)
		range.last = MAX(range.last, next);
	size_set_of_range(range, out);
}

/* Whether about as many of its blocks have the size in @row as would if that growth were its own.
 */
static bool has_its_share(const struct unclaimed *unclaimed, const struct candidate *candidate,
			  struct size_range range, u32 row)
{
	double bytes = 0, bytes_in_row = 0, rate = unclaimed->late_rates[row];

	for (size_t i = 0; i < candidate->count; i++) {
		const struct witness *witness = &candidate->witnesses[i];

		bytes += witness->bytes;
		bytes_in_row += size_class(witness->usable) == row ? witness->bytes : 0;
	}
	return STANDING_OUT * bytes_in_row * (rate + MAX(diffuse_rate(unclaimed, range), 0)) >=
	       bytes * rate;
}

void unclaimed_select(const struct unclaimed *unclaimed, const struct candidate *candidate,
		      struct size_set *out)
{
	if (candidate->size_is_sure ||
	    (candidate->has_one_size && any_stands_out(unclaimed, candidate->range))) {
		select_one_size(unclaimed, candidate->range, out);
		return;
	}
	bool is_asked[SIZE_CLASSES] = { 0 };

	size_set_of_range(
		candidate->count < SPANNING_BLOCKS
			? spread(unclaimed, candidate->range)
			: size_range_widen(candidate->range, 1 + 1 / (double)candidate->count),
		out);
	for (u32 row = out->range.first; row <= out->range.last; row++)
		out->has[row] = !unclaimed->stands_out[row];

	for (size_t i = 0; i < candidate->count; i++) {
		u32 row = size_class(candidate->witnesses[i].usable);

		if (candidate->witnesses[i].usable && !out->has[row] && !is_asked[row])
			out->has[row] = has_its_share(unclaimed, candidate, out->range, row);
		is_asked[row] = true;
	}
}

void unclaimed_sum(const struct unclaimed *unclaimed, const struct size_set *sizes,
		   double sums[MAX_CENSUSES])
{
	memset(sums, 0, MAX_CENSUSES * sizeof(*sums));
	for_each_class(row, &unclaimed->rises, sizes->range)
		for (u32 i = 0; sizes->has[row] && i < unclaimed->rises.count; i++)
			sums[i] += unclaimed->rises.bytes[row][i];
}

/* realloc seldom shrinks a block, so a cache that resizes its own creeps up with no more of them.
 */
static bool only_creeps(const struct unclaimed *unclaimed, const struct size_set *sizes,
			const struct rise *rise)
{
	const struct size_series *rises = &unclaimed->rises;
	double blocks[MAX_CENSUSES] = { 0 }, first_bytes = 0;
	u64 largest = 1;

	for_each_class(row, rises, sizes->range) {
		largest = MAX(size_of_class(row), 1U);
		first_bytes += unclaimed->whole->bytes[row][0];
		for (u32 i = 0; i < rises->count; i++)
			blocks[i] += rises->bytes[row][i] / (double)largest;
	}
	return rise->rate * size_series_span_seconds(&unclaimed->rises) <
		       CREEPING_SHARE * first_bytes &&
	       2 * rise_rate_since(rises, blocks, rise->since) * (double)largest < rise->rate;
}

/* Several caches may creep up at once, and add bytes to the sizes around. They add no blocks. */
static bool adds_no_blocks(const struct unclaimed *unclaimed, const struct size_set *sizes,
			   const struct rise *rise)
{
	const struct size_series *rises = &unclaimed->rises;
	double blocks[MAX_CENSUSES] = { 0 }, size = (double)size_of_class(sizes->range.last);
	struct size_range around = size_range_widen(sizes->range, RESIZING_REACH);

	if (size > NEIGHBOURHOOD * (double)size_of_class(sizes->range.first))
		return false;
	for_each_class(row, rises, around)
		for (u32 i = 0; i < rises->count; i++)
			blocks[i] += rises->bytes[row][i] / (double)MAX(size_of_class(row), 1U);
	return fabs(rise_rate_since(rises, blocks, rise->since)) * size <
	       NEW_BLOCKS_SHARE * rise->rate;
}

/*
 * A claim takes an even rise, and what it leaves of an uneven one may seem to rise too. So may what
 * is left of a full pool, as fewer of its blocks happen to be among the caught ones.
 */
static bool is_left_over(const struct unclaimed *unclaimed, const struct size_set *sizes,
			 const struct rise *rise)
{
	double whole[MAX_CENSUSES] = { 0 };

	for_each_class(row, unclaimed->whole, sizes->range)
		for (u32 i = 0; sizes->has[row] && i < unclaimed->rises.count; i++)
			whole[i] += unclaimed->whole->bytes[row][i];

	double whole_rate = rise_rate_since(&unclaimed->rises, whole, rise->since);

	return rise->rate < LEFT_OVER_SHARE * whole_rate ||
	       (unclaimed->is_shared_out && rise->rate > 2 * whole_rate);
}

struct rise unclaimed_rise(const struct unclaimed *unclaimed, const struct size_set *sizes,
			   double least_bytes)
{
	double own[MAX_CENSUSES], around[MAX_CENSUSES];

	unclaimed_sum(unclaimed, sizes, own);

	struct rise rise = rise_of(&unclaimed->rises, own, least_bytes);

	if (rise.shape == RISE_NONE || only_creeps(unclaimed, sizes, &rise) ||
	    adds_no_blocks(unclaimed, sizes, &rise) || is_left_over(unclaimed, sizes, &rise))
		return (struct rise){ RISE_NONE };
	size_series_sum(&unclaimed->rises, size_range_widen(sizes->range, RESIZING_REACH), around);

	/* A pool may have filled those sizes at first. */
	double starts[] = { rise.since, MAX(rise.since, LATE_PART * size_series_span_seconds(
									    &unclaimed->rises)) };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (fabs(rise_rate_since(&unclaimed->rises, around, starts[i])) <
		    (1 - RESIZING_SHARE) * rise.rate)
			return (struct rise){ RISE_NONE };
	return rise;
}

double unclaimed_wander(const struct unclaimed *unclaimed, const struct size_set *sizes)
{
	double variance = 0;

	for_each_class(row, unclaimed->whole, sizes->range)
		if (sizes->has[row])
			variance += unclaimed->whole->bytes[row][0] * (double)size_of_class(row);
	return sqrt(variance);
}

double unclaimed_claim(struct unclaimed *unclaimed, struct size_range range, const double *shares,
		       const struct rise *rise, double bytes[MAX_CENSUSES])
{
	struct size_series *rises = &unclaimed->rises;
	SCOPED(free) double *rates = xcalloc(SIZE_CLASSES, sizeof(*rates));
	double rate = 0, taken[MAX_CENSUSES] = { 0 };

	for_each_class(row, rises, range) {
		rates[row] = shares[row] * rise_rate_since(rises, rises->bytes[row], rise->since);
		rate += rates[row];
		for (u32 i = 0; i < rises->count; i++)
			taken[i] += shares[row] * rises->bytes[row][i];
	}
	if (rate <= 0)
		return 0;
	for (u32 i = 0; i < rises->count; i++) {
		double steady = rate * size_series_seconds(rises, i);
		bool takes_all = !rise->since || taken[i] < steady;

		bytes[i] += MAX(takes_all ? taken[i] : steady, 0);
		for_each_class(row, rises, range)
			rises->bytes[row][i] -= takes_all ? shares[row] * rises->bytes[row][i]
							  : steady * rates[row] / rate;
	}
	unclaimed_measure(unclaimed, range);
	return rate;
}
