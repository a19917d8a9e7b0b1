#include "daemon/engines/leaks/growth/steadiness.h"

#include <math.h>

#include "common/vec.h"

#define MIN_POINTS 4
#define MIN_SECONDS 2.0
#define QUARTERS 4
#define MEDIAN_PARTS 7
/* The median distance of a point from its neighbours' line, times this, is its standard noise. */
#define NOISE_PER_MEDIAN 1.2
#define MIN_RISE_IN_NOISE 5
#define SUDDEN_FALL_IN_NOISE 20
#define MIN_QUARTER_SHARE 0.3
#define CHANGE_SHARE 0.1
#define SLOWING 1.1
#define TOOTH_SHARE 0.1
/* A step from one census to the next counts if it has this part of the rise's rate. */
#define LEAST_STEP_SHARE 0.25

/*
 * A leak may share its size with a pool that fills at first, so later stretches are tried too. A
 * cache that fills ever more slowly looks straighter in a short one, which must be straighter too.
 */
static const struct {
	double begin;	/* as a share of the whole time */
	double keeping; /* of its first rate, what it must still have at its end */
	double errors;	/* by which its rate must differ from a longer one's, to count instead */
} stretches[] = { { 0, 0.75, 0 },
		  { 1.0 / 3, 0.82, 2.5 },
		  { 1.0 / 2, 0.86, 2.5 },
		  { 2.0 / 3, 0.9, 2.5 },
		  { 3.0 / 4, 0.93, 5 } };

struct curve {
	u32 count;
	double seconds[MAX_CENSUSES], bytes[MAX_CENSUSES];
};

static struct curve curve_of(const struct size_series *series, const double *bytes)
{
	struct curve curve = { .count = series->count };

	for (u32 i = 0; i < series->count; i++) {
		curve.seconds[i] = size_series_seconds(series, i);
		curve.bytes[i] = bytes[i];
	}
	return curve;
}

static double end_of(const struct curve *curve)
{
	return curve->count ? curve->seconds[curve->count - 1] : 0;
}

/* On the line through two points. */
static double between(const struct curve *curve, u32 left, u32 right, double second)
{
	double width = curve->seconds[right] - curve->seconds[left];

	return curve->bytes[left] + (width > 0 ? (curve->bytes[right] - curve->bytes[left]) *
							 (second - curve->seconds[left]) / width
					       : 0);
}

/* Censuses come at uneven times, so this is the mean of the lines that join them. */
static double mean_over(const struct curve *curve, double begin, double end)
{
	double area = 0;

	for (u32 i = 1; i < curve->count; i++) {
		double from = MAX(begin, curve->seconds[i - 1]), to = MIN(end, curve->seconds[i]);

		if (from < to)
			area += (to - from) * between(curve, i - 1, i, (from + to) / 2);
	}
	return end > begin ? area / (end - begin) : 0;
}

/* From each of @parts equal parts of the time after @since to the next. Returns their mean. */
static double rates_of_parts(const struct curve *curve, double since, u32 parts, double *rates)
{
	double width = (end_of(curve) - since) / parts, sum = 0;

	for (u32 i = 0; i + 1 < parts; i++) {
		double middle = since + (i + 1) * width;

		rates[i] = width > 0 ? (mean_over(curve, middle, middle + width) -
					mean_over(curve, middle - width, middle)) /
					       width
				     : 0;
		sum += rates[i];
	}
	return sum / (parts - 1);
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double *numbers, u32 count)
{
	qsort(numbers, count, sizeof(*numbers), compare_numbers);
	return count ? (numbers[(count - 1) / 2] + numbers[count / 2]) / 2 : 0;
}

static double noise_of(const struct curve *curve, double since)
{
	double distances[MAX_CENSUSES];
	u32 count = 0;

	for (u32 i = 1; i + 1 < curve->count; i++)
		if (curve->seconds[i] >= since)
			distances[count++] = fabs(curve->bytes[i] -
						  between(curve, i - 1, i + 1, curve->seconds[i]));
	return NOISE_PER_MEDIAN * median(distances, count);
}

/* The first point that was as high as the one at @index, but for noise. */
static u32 reached_at(const struct curve *curve, u32 index, double noise)
{
	u32 first = index;

	while (first && curve->bytes[first - 1] >= curve->bytes[index] - 3 * noise)
		first--;
	return first;
}

/* A leak may come in steps, so a flat end counts only if it is much longer than the steps were. */
static bool has_stopped(const struct curve *curve, double noise)
{
	u32 top = reached_at(curve, curve->count - 1, noise);
	double longest = 0;

	for (u32 i = 1; i < top; i++) {
		u32 first = reached_at(curve, i, noise);

		if (first)
			longest = MAX(longest, curve->seconds[i] - curve->seconds[first]);
	}
	return end_of(curve) - curve->seconds[top] > MAX(end_of(curve) / 10, 2 * longest);
}

static u32 points_since(const struct curve *curve, double since)
{
	u32 count = 0;

	for (u32 i = 0; i < curve->count; i++)
		count += curve->seconds[i] >= since;
	return count;
}

static double highest_before(const struct curve *curve, double since)
{
	double highest = -INFINITY;

	for (u32 i = 0; i < curve->count && curve->seconds[i] <= since; i++)
		highest = MAX(highest, curve->bytes[i]);
	return highest;
}

/* The second largest, since one census may have missed some of the heap. */
static double repeated_fall(const struct curve *curve, double since)
{
	double largest = 0, second = 0;

	for (u32 i = 1; i < curve->count; i++) {
		double fall =
			curve->seconds[i - 1] >= since ? curve->bytes[i - 1] - curve->bytes[i] : 0;

		second = MAX(second, MIN(fall, largest));
		largest = MAX(largest, fall);
	}
	return second;
}

/* A pool that was emptied, or a peak that has passed, makes the earlier heights no measure. */
static bool has_fallen_at_once(const struct curve *curve, double since, double noise)
{
	double fall = 0;

	for (u32 i = 1; i < curve->count && curve->seconds[i - 1] <= since; i++)
		fall = MAX(fall, curve->bytes[i - 1] - curve->bytes[i]);
	return fall > SUDDEN_FALL_IN_NOISE * noise && fall > 2 * repeated_fall(curve, since);
}

static struct rise judge_stretch(const struct curve *curve, double since, double keeping,
				 double noise)
{
	double rates[QUARTERS - 1], seconds = end_of(curve) - since, squares = 0;
	struct rise rise = { .since = since,
			     .rate = rates_of_parts(curve, since, QUARTERS, rates) };
	u32 points = points_since(curve, since);
	/* Blocks that are leaked at random times make a random walk, which is worse than noise. */
	double leeway = 2 * noise * sqrt((double)points / QUARTERS) / (seconds / QUARTERS);

	if (points < MIN_POINTS ||
	    rise.rate * seconds <= MAX(MIN_RISE_IN_NOISE * noise, 2 * repeated_fall(curve, since)))
		return rise;
	/* What only wanders has its rises too, but they do not leave all that came before behind.
	 */
	if (2 * (curve->bytes[curve->count - 1] - highest_before(curve, since)) <
		    rise.rate * seconds &&
	    !has_fallen_at_once(curve, since, noise))
		return rise;
	for (u32 i = 0; i < QUARTERS - 1; i++) {
		if (rates[i] < MIN_QUARTER_SHARE * rise.rate)
			return rise;
		squares += (rates[i] - rise.rate) * (rates[i] - rise.rate);
	}
	if (rates[2] + MIN(leeway, rates[0] / 3) < keeping * rates[0])
		return rise;
	rise.shape = RISE_STEADY;
	rise.error = sqrt(squares / (QUARTERS - 1) / (QUARTERS - 2) + leeway * leeway / 16);
	return rise;
}

/* A pool that fills ever more slowly is nearly straight in a short stretch, but not before it. */
static bool still_slows(const struct curve *curve, const struct rise *rise)
{
	double rates[QUARTERS - 1];

	rates_of_parts(curve, end_of(curve) / 2, QUARTERS, rates);
	return rates[0] > SLOWING * rates[1] && rates[1] > SLOWING * rates[2] &&
	       rates[0] < 3 * rise->rate;
}

/* The longest steady stretch counts, unless a later one shows that the rate was still changing. */
static struct rise find_steady_stretch(const struct curve *curve, double least_bytes)
{
	struct rise best = { RISE_NONE };

	for (size_t i = 0; i < ARRAY_SIZE(stretches); i++) {
		double since = stretches[i].begin * end_of(curve);
		/* A few points say little of their own noise. */
		double noise = noise_of(curve, MIN(since, end_of(curve) / 2));
		struct rise rise = judge_stretch(curve, since, stretches[i].keeping, noise);

		if (2 * stretches[i].begin > 1 && best.shape != RISE_STEADY &&
		    still_slows(curve, &rise))
			break;
		if (rise.shape == RISE_STEADY && rise.rate * end_of(curve) >= least_bytes &&
		    (best.shape != RISE_STEADY ||
		     fabs(rise.rate - best.rate) >
			     MAX(CHANGE_SHARE * best.rate, stretches[i].errors * rise.error)))
			best = rise;
	}
	return best;
}

/* Where collections free blocks of the same size again and again, a leak shows in what they leave.
 */
static struct curve troughs_of(const struct curve *curve, double noise)
{
	struct curve troughs = { 0 };
	double first = 0, least_fall = MAX(3 * noise, repeated_fall(curve, 0) / 2);

	for (u32 i = 1; i < curve->count; i++) {
		if (curve->bytes[i] >= curve->bytes[i - 1] - least_fall)
			continue;
		first = troughs.count ? first : curve->seconds[i];
		troughs.seconds[troughs.count] = curve->seconds[i] - first;
		troughs.bytes[troughs.count++] = curve->bytes[i];
	}
	return troughs;
}

bool rise_can_be_told(const struct size_series *series)
{
	return series->count >= MIN_POINTS && size_series_span_seconds(series) >= MIN_SECONDS;
}

/* Whether the last quarter is higher than all before it, by enough to matter if that went on. */
static bool still_rises(const struct curve *curve, double noise, double least_bytes)
{
	double width = end_of(curve) / QUARTERS, earlier = -INFINITY;

	for (u32 i = 0; i + 1 < QUARTERS; i++)
		earlier = MAX(earlier, mean_over(curve, i * width, (i + 1) * width));
	return mean_over(curve, end_of(curve) - width, end_of(curve)) - earlier >
	       MAX(MAX(least_bytes, repeated_fall(curve, 0)) / QUARTERS, 3 * noise);
}

static double lowest_of(const struct curve *curve)
{
	double lowest = INFINITY;

	for (u32 i = 0; i < curve->count; i++)
		lowest = MIN(lowest, curve->bytes[i]);
	return lowest;
}

struct rise rise_of(const struct size_series *series, const double *bytes, double least_bytes)
{
	struct curve curve = curve_of(series, bytes);
	double noise = noise_of(&curve, 0), rates[QUARTERS - 1];
	struct rise none = { RISE_NONE };

	if (end_of(&curve) <= 0 || 2 * (bytes[curve.count - 1] - lowest_of(&curve)) < least_bytes)
		return none;
	if (!rise_can_be_told(series)) {
		double risen = bytes[curve.count - 1] - bytes[0];

		return risen < least_bytes
			       ? none
			       : (struct rise){ RISE_UNSURE, .rate = risen / end_of(&curve) };
	}

	struct curve troughs = troughs_of(&curve, noise);
	bool is_sawtooth =
		2 * end_of(&troughs) > end_of(&curve) &&
		repeated_fall(&curve, 0) > TOOTH_SHARE * (bytes[curve.count - 1] - bytes[0]);
	struct rise rise = is_sawtooth && !has_stopped(&troughs, noise_of(&troughs, 0))
				   ? find_steady_stretch(&troughs, least_bytes)
				   : none;

	if (rise.shape == RISE_STEADY && !rise.since)
		return rise;
	if (has_stopped(&curve, noise))
		return none;
	rise = find_steady_stretch(&curve, least_bytes);
	if (rise.shape == RISE_STEADY || !still_rises(&curve, noise, least_bytes))
		return rise;
	rise.shape = RISE_UNSURE;
	rise.since = end_of(&curve) / 2;
	rise.rate = MAX(rates_of_parts(&curve, rise.since, QUARTERS, rates), 0);
	return rise;
}

double rise_rate_since(const struct size_series *series, const double *bytes, double since)
{
	struct curve curve = curve_of(series, bytes);
	double rates[QUARTERS - 1];

	return rates_of_parts(&curve, since, QUARTERS, rates);
}

double rise_repeated_fall(const struct size_series *series, const double *bytes)
{
	struct curve curve = curve_of(series, bytes);

	return repeated_fall(&curve, 0);
}

double rise_median_rate(const struct size_series *series, const double *bytes)
{
	struct curve curve = curve_of(series, bytes);
	double rates[MEDIAN_PARTS - 1];

	rates_of_parts(&curve, 0, MEDIAN_PARTS, rates);
	return median(rates, MEDIAN_PARTS - 1);
}

double rise_hidden_rate(const struct size_series *series, const double *bytes)
{
	struct curve curve = curve_of(series, bytes);
	double low = INFINITY, high = -INFINITY, seconds = 0;

	for (u32 i = curve.count; i-- > 0 && 4 * seconds < end_of(&curve);) {
		low = MIN(low, bytes[i]);
		high = MAX(high, bytes[i]);
		seconds = end_of(&curve) - curve.seconds[i];
	}
	return seconds > 0 ? (high - low) / seconds : 0;
}

double rise_lopsidedness(const struct size_series *series, const double *bytes,
			 const struct rise *rise)
{
	struct curve curve = curve_of(series, bytes);
	double climbs = 0, falls = 0;

	for (u32 i = 1; i < curve.count; i++) {
		double step = bytes[i] - bytes[i - 1];
		double least =
			LEAST_STEP_SHARE * rise->rate * (curve.seconds[i] - curve.seconds[i - 1]);

		if (curve.seconds[i] > rise->since && fabs(step) > least)
			++*(step > 0 ? &climbs : &falls);
	}
	return (climbs - falls) / sqrt(MAX(climbs + falls, 1));
}
