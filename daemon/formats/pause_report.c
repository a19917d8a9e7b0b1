#include "daemon/formats/pause_report.h"

#include "common/text.h"
#include "daemon/formats/facts/pause_facts.h"
#include "daemon/formats/json_stream.h"

#define SHOWN_PAUSES 10
#define SHOWN_SPELLS 5
#define NOTABLE_NS (10 * NS_PER_MS)

/* As --from takes it. A pause may have begun before the recording. */
static struct short_text offset_text(const struct profile *profile, const struct pause *pause)
{
	s64 offset_ns = (s64)(pause->start_unix_ns - profile_info(profile)->start_unix_ns);
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%.3fs", (double)offset_ns / NS_PER_S);
	return out;
}

/* Puts up to @limit of the notable entries first, the longest, by time. Returns how many. */
static size_t choose(struct pause *entries, size_t count, size_t limit, size_t *notable)
{
	qsort(entries, count, sizeof(*entries), pauses_compare_by_length);
	for (*notable = 0; *notable < count && entries[*notable].longest_ns >= NOTABLE_NS;)
		++*notable;
	qsort(entries, MIN(*notable, limit), sizeof(*entries), pauses_compare_by_time);
	return MIN(*notable, limit);
}

static void write_rest(FILE *out, size_t shown, size_t notable)
{
	if (shown < notable)
		fprintf(out, "\n  These are the longest. The json format has the other %s.\n",
			text_count(notable - shown).text);
}

static void write_pauses(FILE *out, const struct profile *profile)
{
	const struct pauses *pauses = profile_pauses(profile);
	SCOPED(free)
	struct pause *entries = pauses_sorted(pauses, PAUSE_SAFEPOINT, pauses_compare_by_time);
	size_t notable, shown = choose(entries, pauses->lists[PAUSE_SAFEPOINT].count, SHOWN_PAUSES,
				       &notable);

	if (!shown)
		return;
	fprintf(out,
		"\nPauses of %s or more (to stop: the part until all threads had stopped)\n\n"
		"  %-12s  %10s  %8s  %8s  cause (VM operation)\n",
		text_duration(NOTABLE_NS).text, "time", "from start", "length", "to stop");
	for (const struct pause *pause = entries; pause < entries + shown; pause++) {
		SCOPED(free)
		char *reason = pause_fact_reason(profile, PAUSE_SAFEPOINT, pause->source);

		fprintf(out, "  %-12s  %10s  %8s  %8s  %s",
			pause_fact_clock(pause->start_unix_ns).text,
			offset_text(profile, pause).text, pause_fact_length(pause->paused_ns).text,
			pause->reach_ns ? pause_fact_length(pause->reach_ns).text : "", reason);
		if (pause->count > 1)
			fprintf(out, ", %s times", text_count(pause->count).text);
		fputs(pause->is_unfinished ? ", which had not ended\n" : "\n", out);
	}
	write_rest(out, shown, notable);
}

static void write_throttling(FILE *out, const struct profile *profile)
{
	pause_list spells = pause_throttling_spells(profile_pauses(profile));
	SCOPED(free) struct pause *entries = spells.items;
	size_t notable, shown = entries ? choose(entries, spells.count, SHOWN_SPELLS, &notable) : 0;

	if (!shown)
		return;
	fprintf(out,
		"\nThrottling by a CPU limit (throttled: added up over all CPUs)\n\n"
		"  %-12s  %10s  %8s  %9s  cgroup\n",
		"time", "from start", "length", "throttled");
	for (const struct pause *spell = entries; spell < entries + shown; spell++)
		fprintf(out, "  %-12s  %10s  %8s  %9s  %s\n",
			pause_fact_clock(spell->start_unix_ns).text,
			offset_text(profile, spell).text, text_duration(spell->span_ns).text,
			text_duration(spell->paused_ns).text, spell->source->cgroup);
	write_rest(out, shown, notable);
}

void pause_report_write_text(FILE *out, const struct profile *profile)
{
	write_pauses(out, profile);
	write_throttling(out, profile);
}

static const char *if_known(const char *text)
{
	return *text ? text : NULL;
}

static json_t *describe_pause(const struct pause *pause)
{
	const struct pause_source *source = pause->source;

	return json_pack(
		"{sI sI so? ss? ss? so? sI sI sb}", "start_unix_ns",
		(json_int_t)pause->start_unix_ns, "duration_ns", (json_int_t)pause->paused_ns,
		"time_to_safepoint_ns", json_number_if_known(pause->reach_ns), "cause",
		if_known(source->cause), "operation", if_known(source->operation), "pid",
		json_number_if_known(source->pid), "count", (json_int_t)pause->count, "span_ns",
		(json_int_t)pause->span_ns, "is_unfinished", pause->is_unfinished);
}

static json_t *describe_throttle(const struct pause *pause)
{
	return json_pack("{sI sI sI sI ss}", "start_unix_ns", (json_int_t)pause->start_unix_ns,
			 "span_ns", (json_int_t)pause->span_ns, "throttled_ns",
			 (json_int_t)pause->paused_ns, "periods", (json_int_t)pause->count,
			 "cgroup", pause->source->cgroup);
}

static json_t *describe_list(const struct pauses *pauses, enum pause_kind kind,
			     json_t *(*describe)(const struct pause *))
{
	SCOPED(free) struct pause *entries = pauses_sorted(pauses, kind, pauses_compare_by_time);
	json_t *list = json_array();

	for (size_t i = 0; i < pauses->lists[kind].count; i++)
		json_array_append_new(list, describe(&entries[i]));
	return list;
}

void pause_report_put_json(json_t *object, const struct profile *profile)
{
	const struct pauses *pauses = profile_pauses(profile);
	struct pause total = pauses_total(pauses, PAUSE_SAFEPOINT);
	SCOPED(free) char *gaps = pause_fact_gaps(profile);

	json_object_set_new(
		object, "pauses",
		!pauses->has_jvm && !total.count
			? json_null()
			: json_pack("{sI sI ss? so}", "count", (json_int_t)total.count, "total_ns",
				    (json_int_t)total.paused_ns, "missing", gaps, "list",
				    describe_list(pauses, PAUSE_SAFEPOINT, describe_pause)));
	json_object_set_new(object, "throttling",
			    describe_list(pauses, PAUSE_THROTTLE, describe_throttle));
}
