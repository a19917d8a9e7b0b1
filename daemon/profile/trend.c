#include "daemon/profile/trend.h"

#include <math.h>

/* Growth for less time than this is a burst. */
#define MIN_GROWTH_SECONDS 1.0
#define MIN_GROWTH_POINTS 4
#define MIN_RISES 4
/* Fewer ages than this can be evenly spread by chance. */
#define MIN_TELLING_AGES 8
#define MAX_YOUNG_SECONDS 5.0

void trend_add(struct trend *sum, const struct trend *part)
{
	for (int i = 0; i < TREND_POINTS; i++)
		sum->live_bytes[i] += part->live_bytes[i];
	sum->final_bytes += part->final_bytes;
	sum->born_bytes += part->born_bytes;
	sum->unproven_bytes += part->unproven_bytes;
	sum->age_sum += part->age_sum;
	sum->age_square_sum += part->age_square_sum;
	sum->mapped_bytes += part->mapped_bytes;
	sum->resident_bytes += part->resident_bytes;
	sum->lifetime_ns = MAX(sum->lifetime_ns, part->lifetime_ns);
}

/* Work in flight comes and goes on top of what is kept, so only the lowest points are compared. */
static double trough_since(const struct trend *trend, struct trend_scale scale, u32 point)
{
	u64 lowest = trend->final_bytes;

	for (u32 i = point; i < scale.points; i++)
		lowest = MIN(lowest, trend->live_bytes[i]);
	return (double)lowest;
}

static bool never_shrinks(const struct trend *trend, struct trend_scale scale)
{
	for (u32 i = 0; i < scale.points; i++)
		if (trough_since(trend, scale, i) < (double)trend->live_bytes[i])
			return false;
	return true;
}

static u64 live_at(const struct trend *trend, struct trend_scale scale, u32 point)
{
	return point < scale.points ? trend->live_bytes[point] : trend->final_bytes;
}

static u32 count_rises(const struct trend *trend, struct trend_scale scale, u32 point)
{
	u32 rises = 0;

	for (; point < scale.points; point++)
		rises += live_at(trend, scale, point + 1) > live_at(trend, scale, point);
	return rises;
}

/* Such a buffer may stay the same for up to half of its life. */
static bool keeps_doubling(const struct trend *trend, struct trend_scale scale, u32 first)
{
	u32 last = scale.points;

	while (last > first && live_at(trend, scale, last) == trend->final_bytes)
		last--;
	return never_shrinks(trend, scale) && count_rises(trend, scale, first) >= MIN_RISES &&
	       2 * (last + 1) >= first + scale.points &&
	       live_at(trend, scale, last) <= trend->final_bytes / 4 * 3;
}

/*
 * A pool fills and stops, but a leak rises in each third of the time since it began. A cache that
 * happens to rise has only young blocks. One block that keeps being resized is young too.
 */
static double rate_by_series(const struct trend *trend, struct trend_scale scale, u32 first,
			     double seconds, double mean_age)
{
	double step = (double)scale.step_ns / NS_PER_S, span = seconds - first * step;

	/* A file may give any duration and step, even ones that leave two thirds with no points. */
	if (span < MIN_GROWTH_SECONDS || span > 3 * TREND_POINTS * step)
		return 0;

	u32 second = first + (u32)lround(span / 3 / step),
	    third = first + (u32)(span * 2 / 3 / step);
	double early = trough_since(trend, scale, second), late = trough_since(trend, scale, third);
	double final = (double)trend->final_bytes;
	bool is_steep = late - early >= final / 16 && final - late >= final / 8 &&
			(mean_age >= span / 4 || never_shrinks(trend, scale));
	/* Beside a much larger pool, a leak is a small rise that goes on and does not flatten. */
	bool is_steady = late > early && final - late >= (late - early) / 2 &&
			 count_rises(trend, scale, third) >= MIN_RISES &&
			 never_shrinks(trend, scale);

	if (!early)
		return 0;
	if (!is_steep && !is_steady)
		return keeps_doubling(trend, scale, first) ? final / span : 0;
	/* A burst may have put the trough off. */
	while ((double)live_at(trend, scale, second) > early)
		second++;
	return (final - early) / (seconds - second * step);
}

static double kept_share(const struct trend *trend)
{
	return (double)trend->final_bytes / (double)MAX(trend->born_bytes, trend->final_bytes);
}

static bool is_proven(const struct trend *trend)
{
	return 2 * trend->unproven_bytes < trend->final_bytes;
}

/* Where the series has too few points, a steady leak still shows in its even spread of ages. */
static double rate_by_ages(const struct trend *trend)
{
	double final = (double)trend->final_bytes, mean = trend->age_sum / final;
	double variance = trend->age_square_sum / final - mean * mean;

	if (2 * mean < MIN_GROWTH_SECONDS || variance < mean * mean / 6 || kept_share(trend) < 0.5)
		return 0;
	return final / (2 * mean);
}

double trend_rate_of_mappings(const struct trend *trend, u64 count, u64 duration_ns)
{
	/* Mappings that come and go have evenly spread ages too, but low ones. */
	if (!trend->mapped_bytes || count < MIN_TELLING_AGES || !is_proven(trend) ||
	    trend->age_sum / (double)trend->final_bytes <
		    (double)(trend->lifetime_ns ?: duration_ns) / NS_PER_S / 3)
		return 0;
	return rate_by_ages(trend);
}

struct judgement trend_judge(const struct trend *trend, struct trend_scale scale, u64 duration_ns)
{
	double seconds = (double)duration_ns / NS_PER_S, final = (double)trend->final_bytes;
	struct judgement judgement = { .verdict = VERDICT_LEVEL };
	u32 first = 0; /* the last point before it had anything */

	if (!trend->final_bytes || !scale.points)
		return judgement;
	/* A leak that killed its process has not stopped. */
	if (trend->lifetime_ns && trend->lifetime_ns < duration_ns && scale.step_ns) {
		seconds = (double)trend->lifetime_ns / NS_PER_S;
		scale.points = MIN(scale.points, trend->lifetime_ns / scale.step_ns + 1);
	}
	judgement.mean_age_seconds = trend->age_sum / final;
	judgement.kept_share = kept_share(trend);
	while (first + 1 < scale.points && !trend->live_bytes[first + 1])
		first++;

	double rate =
		scale.points - first > MIN_GROWTH_POINTS
			? rate_by_series(trend, scale, first, seconds, judgement.mean_age_seconds)
			: rate_by_ages(trend);
	/* Pauses vary, so the last one may take over half of a short capture. */
	bool still_keeps = judgement.kept_share >= 0.5 &&
			   trend->live_bytes[scale.points / 3] < trend->final_bytes;

	if (rate && is_proven(trend)) {
		judgement.verdict = VERDICT_GROWING;
		judgement.bytes_per_second = rate;
	} else if (!is_proven(trend) && (rate || still_keeps)) {
		judgement.verdict = VERDICT_SUSPECT;
	} else if (judgement.mean_age_seconds < MIN(seconds / 8, MAX_YOUNG_SECONDS)) {
		judgement.verdict = VERDICT_TRANSIENT;
	}
	return judgement;
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "growing", "suspect", "level", "transient" };

	return names[verdict];
}
