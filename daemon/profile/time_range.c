#include "daemon/profile/time_range.h"

#include "common/moment.h"
#include "common/values.h"
#include "common/vec.h"

/* Times that are rounded by more than this part of the range get a note. */
#define NOTABLE_ROUNDING 100
#define OF_THE_WHOLE "in the whole recording, "

/* A duration counts from the start. A time of day alone is the one nearest to the recording. */
static int parse_bound(const char *flag, const char *typed, const struct profile_info *info,
		       u64 *unix_ns, struct error *err)
{
	const u64 half_day_ns = 12 * 3600 * NS_PER_S;
	SCOPED(free) char *copy = xstrdup(typed);
	const char *text = text_trim(copy);
	u64 offset_ns;

	if (!strpbrk(text, ":/") && !strchr(text + (*text == '-'), '-')) {
		if (value_duration(flag, text, NS_PER_S, &offset_ns, err) < 0)
			return error_set(err, -EINVAL,
					 "%s: '%.100s' is neither a time from the start, as in "
					 "12.5s, nor a time of day, as in 14:05:09",
					 flag, text);
		*unix_ns = info->start_unix_ns + MIN(offset_ns, UINT64_MAX - info->start_unix_ns);
		return 0;
	}
	return moment_parse(flag, text, info->start_unix_ns + profile_span_ns(info) + half_day_ns,
			    unix_ns, err);
}

static void add_entry(struct profile *part, const struct profile *whole, const u32 *ids,
		      const struct timed_sample *entry)
{
	struct profile_sample sample = *profile_sample(whole, entry->sample);
	SCOPED(free) u32 *frames = xcalloc(sample.depth, sizeof(*frames));

	for (u32 i = 0; i < sample.depth; i++)
		frames[i] = ids[sample.frames[i]];
	sample.frames = frames;

	sample.value = entry->value;
	sample.count = entry->count;
	profile_add_sample_over(part, &sample, entry, 1);
}

/* Where pooled waits lie within their span is not known, so a cut through one is an estimate. */
static void note_cut_pools(struct profile *part, const struct profile *whole, u64 from_ns,
			   u64 to_ns)
{
	u64 value = 0, span_ns = 0;

	vec_for_each(entry, &profile_log(whole)->entries) {
		struct timed_sample inside = timed_sample_part(entry, from_ns, to_ns);

		if (entry->value == entry->span_ns || !inside.value || inside.value == entry->value)
			continue;
		value += inside.value;
		span_ns = MAX(span_ns, entry->span_ns);
	}
	if (value <= profile_totals(part).value / NOTABLE_ROUNDING)
		return;

	SCOPED(free)
	char *note = xasprintf("%.0f%% of this part is an even share of amounts whose time is "
			       "known only to within %s",
			       100.0 * (double)value / (double)profile_totals(part).value,
			       text_duration(span_ns).text);

	profile_add_note(part, note);
}

static void add_notes(struct profile *part, const struct profile *whole, u64 untimed_value)
{
	u64 resolution_ns = profile_log(whole)->resolution_ns;
	struct measure measure = profile_event_type(whole).value;
	SCOPED(free) char *amount = measure_words(&measure, untimed_value);
	SCOPED(free)
	char *untimed = xasprintf(
		"the recording lost %s at unknown times, so this part may lack some", amount);
	SCOPED(free)
	char *rounded =
		xasprintf("the recording was so large that its times are rounded down by up to %s",
			  text_duration(resolution_ns).text);
	const char *note;

	for (size_t i = 0; (note = profile_note(whole, i)); i++) {
		SCOPED(free) char *marked = xasprintf(OF_THE_WHOLE "%s", note);

		profile_add_note(part, text_starts_with(note, OF_THE_WHOLE) ? note : marked);
	}
	if (untimed_value)
		profile_add_note(part, untimed);
	if (profile_info(whole)->gap_ns)
		profile_add_note(part, "the recording has gaps, so this part may lack some time");
	if (resolution_ns > profile_info(part)->duration_ns / NOTABLE_ROUNDING &&
	    resolution_ns > SAMPLE_LOG_FINEST_NS)
		profile_add_note(part, rounded);
	if (profile_totals(part).lost)
		profile_explain_loss(part, "the whole recording says why",
				     profile_totals(part).lost);
}

/* These have no times. */
static void share_totals(struct profile *part, const struct profile_info *whole)
{
	struct profile_info *info = profile_info(part);
	u64 span_ns = profile_span_ns(whole);
	SCOPED(free)
	char *outage = xasprintf(
		OF_THE_WHOLE
		"the probes were off for %s at unknown times; this part is given an even share",
		text_duration(whole->paused_ns + whole->stopped_ns).text);

	info->paused_ns = (unsigned __int128)whole->paused_ns * info->duration_ns / span_ns;
	info->stopped_ns = (unsigned __int128)whole->stopped_ns * info->duration_ns / span_ns;
	if (whole->paused_ns || whole->stopped_ns)
		profile_add_note(part, outage);
	if (whole->safepoints.count)
		profile_add_note(part, "the count of safepoints and their delays are those of the "
				       "whole recording");
}

/* Samples that are taken just as the capture starts or stops count with the first or last part. */
static struct profile *cut(const struct profile *whole, u64 from_ns, u64 to_ns)
{
	const struct sample_log *log = profile_log(whole);
	const struct profile_info *info = profile_info(whole);
	struct profile *part = profile_new(info->event);
	SCOPED(free) u32 *ids = xcalloc(profile_frame_count(whole), sizeof(*ids));
	u64 low_ns = from_ns == info->start_unix_ns ? 0 : from_ns;
	u64 high_ns = to_ns == info->start_unix_ns + profile_span_ns(info) ? UINT64_MAX : to_ns;
	u64 untimed_value = 0;

	for (size_t id = 0; id < profile_frame_count(whole); id++)
		ids[id] = profile_add_frame(part, profile_frame(whole, id));
	profile_start_log(part, log->limit, log->resolution_ns);
	vec_for_each(entry, &log->entries) {
		struct timed_sample inside = timed_sample_part(entry, low_ns, high_ns);

		if (entry->unix_ns == SAMPLE_TIME_UNKNOWN)
			untimed_value += entry->value;
		else if (inside.value || inside.count)
			add_entry(part, whole, ids, &inside);
	}
	profile_long_waits(part)->keeps_alike = true;
	vec_for_each(wait, &profile_long_waits(whole)->waits)
		if (long_wait_overlaps(wait, low_ns, high_ns))
			profile_copy_long_wait(part, whole, wait);
	profile_long_waits(part)->dropped_ns = profile_long_waits(whole)->dropped_ns;
	pauses_merge_range(profile_pauses(part), profile_pauses(whole), from_ns, to_ns);
	*profile_info(part) = *info;
	profile_info(part)->start_unix_ns = from_ns;
	profile_info(part)->duration_ns = to_ns - from_ns;
	profile_info(part)->gap_ns = 0;
	share_totals(part, info);
	add_notes(part, whole, untimed_value);
	note_cut_pools(part, whole, low_ns, high_ns);
	return part;
}

int time_range_cut(const struct profile *profile, struct time_range range, struct profile **out,
		   struct error *err)
{
	const struct profile_info *info = profile_info(profile);
	u64 start_ns = info->start_unix_ns, end_ns = start_ns + profile_span_ns(info);
	u64 from_ns = start_ns, to_ns = end_ns;

	if (!profile_log(profile))
		return error_set(err, -EINVAL,
				 "its samples have no times, which --from and --to need (only a "
				 "profile that `record` or `query` wrote as pprof has them)");
	if ((range.from && parse_bound("--from", range.from, info, &from_ns, err) < 0) ||
	    (range.to && parse_bound("--to", range.to, info, &to_ns, err) < 0))
		return err->code;
	if (range.from && range.to && to_ns <= from_ns)
		return error_set(err, -EINVAL, "--to is not later than --from");
	if (MIN(to_ns, end_ns) <= MAX(from_ns, start_ns))
		return error_set(err, -EINVAL,
				 "no part of it is in that range: it began at %s and lasted %s",
				 moment_text(start_ns).text, text_duration(end_ns - start_ns).text);
	*out = cut(profile, MAX(from_ns, start_ns), MIN(to_ns, end_ns));
	return 0;
}
