#include "daemon/formats/facts/pause_facts.h"

#include <time.h>

#include "common/text.h"
#include "daemon/profile/service_name.h"

/* A cgroup's period is 100 ms by default, so a reading within a spell can miss a period's end. */
#define SPELL_BREAK_NS (150 * NS_PER_MS)

static const char *const gap_words[] = {
	"a JVM's pauses can't be followed",
	"a JVM was found after the start, so its earlier pauses are missing",
	"some pauses were dropped for lack of room",
	"some pauses under 10 ms are missing, since they followed another at once",
	"VM operations have no names, since libjvm.so has no symbols (install its debug symbols)",
	"collections have no causes, since a JVM runs with -XX:-UsePerfData",
	("only collections are listed, with no causes and to within 10 ms, since a JVM has no "
	 "symbols and runs with -XX:-UsePerfData (install its debug symbols)"),
};

_Static_assert(1 << ARRAY_SIZE(gap_words) == PAUSE_GAP_ALL + 1, "each gap has its words");

struct short_text pause_fact_clock(u64 unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct short_text out;
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	snprintf(out.text, sizeof(out.text), "%02u:%02u:%02u.%03u", (u8)local.tm_hour,
		 (u8)local.tm_min, (u8)local.tm_sec, (u16)(unix_ns % NS_PER_S / NS_PER_MS));
	return out;
}

struct short_text pause_fact_length(u64 ns)
{
	struct short_text out = text_duration(ns);

	if (ns >= NS_PER_S && ns < 10 * NS_PER_S)
		snprintf(out.text, sizeof(out.text), "%.2f s", (double)ns / NS_PER_S);
	return out;
}

/* Whether the heading names this process alone, as in "java (pid 4242)". */
static bool is_only_target(const struct profile *profile, u32 pid)
{
	SCOPED(free) char *ending = xasprintf("(pid %u)", pid);

	return text_ends_with(profile_info(profile)->target, ending);
}

char *pause_fact_reason(const struct profile *profile, enum pause_kind kind,
			const struct pause_source *source)
{
	if (kind == PAUSE_THROTTLE)
		return xasprintf("cgroup %s", source->cgroup);

	const char *name = *source->cause ? source->cause : source->operation;
	SCOPED(free)
	char *what = *source->cause && *source->operation
			     ? xasprintf("%s (%s)", source->cause, source->operation)
			     : xstrdup(*name ? name : "an unnamed VM operation");

	if (!source->pid || is_only_target(profile, source->pid))
		return MOVE(what);

	SCOPED(free)
	char *service = service_name_of(
		&(struct profile_origin){ .process = source->process, .labels = source->labels });

	return xasprintf("%s in pid %u (%s)", what, source->pid, service);
}

static const struct pause *longest_of(const struct pause *entries, size_t count)
{
	const struct pause *longest = entries;

	for (size_t i = 1; i < count; i++)
		if (pauses_compare_by_length(&entries[i], longest) < 0)
			longest = &entries[i];
	return longest;
}

static char *describe_seen(const struct profile *profile)
{
	const struct pauses *pauses = profile_pauses(profile);
	__auto_type list = &pauses->lists[PAUSE_SAFEPOINT];

	if (!list->count)
		return !pauses->has_jvm ? NULL : xstrdup(pauses->gaps ? "none was seen" : "none");

	struct pause total = pauses_total(pauses, PAUSE_SAFEPOINT);
	const struct pause *longest = longest_of(list->items, list->count);
	SCOPED(free) char *reason = pause_fact_reason(profile, PAUSE_SAFEPOINT, longest->source);

	return xasprintf("%s, for %s in all; the longest %s %s at %s, for %s",
			 text_count(total.count).text, pause_fact_length(total.paused_ns).text,
			 longest->is_unfinished ? "had not ended after" : "took",
			 pause_fact_length(longest->longest_ns).text,
			 pause_fact_clock(longest->start_unix_ns).text, reason);
}

char *pause_fact_gaps(const struct profile *profile)
{
	u32 gaps = profile_pauses(profile)->gaps;
	char *text = NULL;

	for (size_t bit = 0; bit < ARRAY_SIZE(gap_words); bit++) {
		if (!(gaps >> bit & 1))
			continue;

		SCOPED(free) char *earlier = text;

		text = earlier ? xasprintf("%s; %s", earlier, gap_words[bit])
			       : xstrdup(gap_words[bit]);
	}
	return text;
}

char *pause_fact_summary(const struct profile *profile)
{
	SCOPED(free) char *seen = describe_seen(profile);
	SCOPED(free) char *gaps = pause_fact_gaps(profile);

	return seen && gaps ? xasprintf("%s; but %s", seen, gaps) : MOVE(seen);
}

pause_list pause_throttling_spells(const struct pauses *pauses)
{
	SCOPED(free)
	struct pause *sorted = pauses_sorted(pauses, PAUSE_THROTTLE, pauses_compare_by_source);
	pause_list spells = { 0 };

	for (size_t i = 0; i < pauses->lists[PAUSE_THROTTLE].count; i++) {
		struct pause *last = spells.count ? &spells.items[spells.count - 1] : NULL;

		if (last && last->source == sorted[i].source &&
		    sorted[i].start_unix_ns <= last->start_unix_ns + last->span_ns + SPELL_BREAK_NS)
			pause_add_up(last, &sorted[i]);
		else
			vec_push(&spells, sorted[i]);
	}
	vec_for_each(spell, &spells)
		spell->longest_ns = spell->paused_ns;
	return spells;
}

char *pause_fact_throttling(const struct profile *profile)
{
	pause_list spells = pause_throttling_spells(profile_pauses(profile));
	SCOPED(free) struct pause *entries = spells.items;

	if (!spells.count)
		return NULL;

	struct pause total = pauses_total(profile_pauses(profile), PAUSE_THROTTLE);
	const struct pause *worst = longest_of(entries, spells.count);

	return xasprintf("%s in %s period%s; the most from %s to %s, in cgroup %s",
			 text_duration(total.paused_ns).text, text_count(total.count).text,
			 total.count == 1 ? "" : "s", pause_fact_clock(worst->start_unix_ns).text,
			 pause_fact_clock(worst->start_unix_ns + worst->span_ns).text,
			 worst->source->cgroup);
}
