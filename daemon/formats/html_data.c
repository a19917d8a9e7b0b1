#include "daemon/formats/html_data.h"

#include "daemon/formats/heading.h"
#include "daemon/formats/html_stacks.h"
#include "daemon/formats/json_stream.h"
#include "daemon/profile/frame_name.h"

/* Nobody reads further, and the other stacks have their verdicts in the graph. */
#define LISTED_FINDINGS 200

static const char *const owner_words[] = {
	[FINDING_OF_PROGRAM] = "",
	[FINDING_OF_JVM] = "The JVM itself, for no Java method",
	[FINDING_OF_JVM_POOL] = "A pool of the JVM's: this is who grew it, not who holds it",
	[FINDING_OF_COMPILER] = "The JIT compiler",
};

static json_t *describe_measure(const struct measure *measure)
{
	SCOPED(free) char *plural = measure_plural(measure);

	return json_pack("{ss ss ss}", "unit", measure->unit, "one", measure->noun ?: plural,
			 "many", plural);
}

static json_t *describe_measures(const struct view *view)
{
	if (view->before_profile)
		return json_pack("{so}", "value", describe_measure(&view->measure));
	return json_pack("{so so*}", "value", describe_measure(&view->event.value), "count",
			 view->event.count.type ? describe_measure(&view->event.count) : NULL);
}

/* The points that were taken during the capture, and then the one at its end. */
static json_t *describe_series(const struct leak_info *leaks, const u64 *points, u64 last)
{
	json_t *series = json_array();

	for (u32 i = 0; i < leaks->scale.points; i++)
		json_array_append_new(series, json_real((double)points[i]));
	json_array_append_new(series, json_real((double)last));
	return series;
}

static json_t *describe_site(const struct finding *finding)
{
	const struct named_frame *site = finding->site;

	if (!site)
		return json_string(owner_words[finding->owner]);
	if (!site->line)
		return json_string(site->name);
	return json_sprintf("%s (%s:%u)", site->name, *site->file ? site->file : "line",
			    site->line);
}

static json_t *describe_finding(const struct view *view, const struct finding *finding)
{
	const struct trend *trend = &finding->trend;

	return json_pack("{sI sI ss sf sf sf sf sf sf sf so ss? so}", "stack",
			 (json_int_t)(finding->stack - view->stacks), "stackCount",
			 (json_int_t)finding->stack_count, "verdict",
			 verdict_name(finding->judgement.verdict), "rate",
			 finding->judgement.bytes_per_second, "keptShare",
			 finding->judgement.kept_share, "value", (double)finding->value, "count",
			 (double)finding->count, "mapped", (double)trend->mapped_bytes, "resident",
			 (double)trend->resident_bytes, "unproven", (double)trend->unproven_bytes,
			 "site", describe_site(finding), "advice", finding->advice, "live",
			 describe_series(&profile_info(view->profile)->leaks, trend->live_bytes,
					 trend->final_bytes));
}

static json_t *describe_leaks(const struct view *view, const finding_list *findings)
{
	const struct profile_info *info = profile_info(view->profile);
	const struct leak_info *leaks = &info->leaks;
	size_t count = MIN(findings->count, LISTED_FINDINGS);
	json_t *listed = json_array(), *seconds = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(listed, describe_finding(view, &findings->items[i]));
	for (u32 i = 0; i <= leaks->scale.points; i++) {
		u64 time_ns =
			i < leaks->scale.points ? i * leaks->scale.step_ns : info->duration_ns;

		json_array_append_new(
			seconds, json_real((double)MIN(time_ns, info->duration_ns) / NS_PER_S));
	}
	return json_pack("{so sI so so so}", "findings", listed, "unlisted",
			 (json_int_t)(findings->count - count), "seconds", seconds, "live",
			 describe_series(leaks, leaks->live_bytes, leaks->traced_bytes), "resident",
			 describe_series(leaks, leaks->resident_bytes, leaks->last_resident_bytes));
}

static json_t *describe(const struct view *view, const finding_list *findings)
{
	SCOPED(heading) struct heading *heading = heading_new(view);
	json_t *facts = json_array(), *kinds = json_array(), *names = json_array();
	bool is_diff = view->before_profile;

	vec_for_each(fact, &heading->facts)
		json_array_append_new(facts, json_pack("{ss ss sb}", "label", fact->label, "text",
						       fact->text, "isWarning", fact->is_warning));
	for (size_t i = 0; i < FRAME_KIND_COUNT; i++)
		json_array_append_new(kinds, json_string(frame_kind_name(i)));
	for (size_t i = 0; i < view->name_count; i++)
		json_array_append_new(names, json_string(view->names[i]));

	json_t *data = json_object();
	json_object_set_new(data, "title", json_string(heading->title));
	json_object_set_new(data, "ifEmpty", json_string(heading->if_empty));
	json_object_set_new(data, "facts", facts);
	json_object_set_new(data, "measures", describe_measures(view));
	json_object_set_new(data, "columns", html_stacks_columns(view, findings));
	json_object_set_new(data, "byCount", json_boolean(view->by_count && !is_diff));
	json_object_set_new(data, "isEstimate",
			    json_boolean(profile_info(view->profile)->sample_bytes));
	json_object_set_new(data, "isNormalized", json_boolean(view->is_normalized));
	if (view->has_findings && !is_diff)
		json_object_set_new(data, "leaks", describe_leaks(view, findings));
	json_object_set_new(data, "kinds", kinds);
	json_object_set_new(data, "names", names);
	return data;
}

/* Only '<' can end a script element or open a comment in one, and JSON has it in strings only. */
static int write_json_piece(const char *piece, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (piece[i] == '<')
			fputs_unlocked("\\u003c", out);
		else
			putc_unlocked(piece[i], (FILE *)out);
	}
	return 0;
}

void html_data_write(FILE *out, const struct view *view, const finding_list *findings)
{
	SCOPED(json) json_t *data = describe(view, findings);

	json_dump_callback(data, write_json_piece, out, JSON_COMPACT);
}
