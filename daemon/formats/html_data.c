#include "daemon/formats/html_data.h"

#include "daemon/formats/facts/finding_facts.h"
#include "daemon/formats/facts/heading.h"
#include "daemon/formats/facts/leak_conclusion.h"
#include "daemon/formats/html_stacks.h"
#include "daemon/formats/json_stream.h"
#include "daemon/formats/facts/leak_facts.h"
#include "daemon/formats/wait_report.h"
#include "daemon/profile/frame_name.h"
#include "daemon/profile/frame_owner.h"

/* Nobody reads further, and the other stacks have their verdicts in the graph. */
#define LISTED_FINDINGS 200

static const char *const owner_words[] = {
	[LEAK_OF_PROGRAM] = "",
	[LEAK_OF_JVM] = "The JVM itself, with no Java method on the stack",
	[LEAK_OF_COMPILER] = "The JIT compiler",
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

static json_t *describe_place(const struct named_frame *frame)
{
	SCOPED(free) char *place = leak_fact_place(frame);

	return json_string(place);
}

static json_t *describe_site(const struct view *view, const struct finding *finding)
{
	const struct leak_site *site = &finding->site;

	if (finding->is_uncaught) {
		SCOPED(free) char *blocks = finding_fact_uncaught(view, finding);

		return json_string(blocks);
	}
	if (site->owner == LEAK_OF_JVM_POOL)
		return json_sprintf("In %s: the stack shows who grew it, not who holds it",
				    jvm_pool_name(site->use.pool));
	return site->frame ? describe_place(site->frame) : json_string(owner_words[site->owner]);
}

static json_t *describe_forks(const struct finding *finding)
{
	json_t *forks = json_array();

	for (u32 i = 0; i < finding->fork_count; i++)
		json_array_append_new(forks, describe_place(finding->forks[i]));
	return forks;
}

static json_t *describe_remarks(const struct view *view, const struct finding *finding)
{
	SCOPED(remarks) remark_list remarks = finding_remarks(view, finding);
	json_t *list = json_array();

	vec_for_each(remark, &remarks)
		json_array_append_new(list, json_string(*remark));
	return list;
}

/* The graph may have no box for the stack of a peak, so that brings its own names, the leaf first.
 */
static json_t *describe_peak(const struct finding *finding)
{
	SCOPED(free) char *text = finding_fact_peak(finding);

	if (!text)
		return NULL;

	json_t *names = json_array();

	for (u32 level = finding->stack->depth; level-- > 0;)
		json_array_append_new(names, json_integer(finding->stack->frames[level]));
	return json_pack("{ss so}", "text", text, "names", names);
}

static json_t *describe_history(const struct leak_info *leaks, const struct finding *finding)
{
	const struct trend *trend = &finding->trend;
	u64 points[TREND_POINTS];

	for (u32 i = 0; i < TREND_POINTS; i++)
		points[i] =
			MAX(trend->live_bytes[i], finding->peak.bytes ? trend->high_bytes[i] : 0);
	return describe_series(leaks, points, trend->final_bytes);
}

/* The stacks of the graph that it has a part in. */
static json_t *describe_stacks(const struct view *view, const struct finding *finding)
{
	const struct view_stack *end = view->stacks + view->stack_count;
	json_t *stacks = json_array();

	vec_for_each(part, &finding->parts)
		if (part->stack < end)
			json_array_append_new(stacks, json_integer(part->stack - view->stacks));
	if (!finding->parts.count && finding->stack < end)
		json_array_append_new(stacks, json_integer(finding->stack - view->stacks));
	return stacks;
}

static json_t *describe_finding(const struct view *view, const struct finding *finding)
{
	const struct trend *trend = &finding->trend;
	const struct judgement *judgement = &finding->judgement;
	size_t stack = finding->stack - view->stacks;
	bool has_paused = judgement->verdict == VERDICT_SUSPECT && trend->ruling == RULING_NONE;
	SCOPED(free) char *native = leak_fact_native(&finding->site);
	json_t *object = json_pack(
		"{so? sI ss sf s[ff] so? so? so}", "stack",
		stack < view->stack_count ? json_integer((json_int_t)stack) : NULL, "stackCount",
		(json_int_t)finding->stack_count, "verdict", verdict_name(judgement->verdict),
		"rate", judgement_proven_rate(judgement), "range", judgement->rate.low,
		judgement->rate.high, "keptShare",
		has_paused ? json_real(judgement->kept_share) : NULL, "peak",
		describe_peak(finding), "remarks", describe_remarks(view, finding));

	json_object_update_new(
		object,
		json_pack("{sf sf sb sf sf sf so ss? so ss? so}", "value", (double)finding->value,
			  "count", (double)finding->count, "isEstimate",
			  finding_is_estimate(view, finding), "mapped", (double)trend->mapped_bytes,
			  "resident", (double)trend->resident_bytes, "unproven",
			  (double)finding_doubted_bytes(finding), "site",
			  describe_site(view, finding), "native", native, "through",
			  describe_forks(finding), "advice", finding->site.advice, "live",
			  describe_history(&profile_info(view->profile)->leaks, finding)));
	json_object_set_new(object, "stacks", describe_stacks(view, finding));
	return object;
}

static json_t *describe_leaks(const struct view *view, const finding_list *findings)
{
	SCOPED(conclusion) struct leak_conclusion conclusion = leak_conclude(view, findings);
	const struct profile_info *info = profile_info(view->profile);
	const struct leak_info *leaks = &info->leaks;
	json_t *listed = json_array(), *seconds = json_array();
	size_t count = 0;

	for (enum section section = 0; section < SECTION_COUNT; section++)
		vec_for_each(finding, findings) {
			if (finding_section(finding) != section || count == LISTED_FINDINGS)
				continue;
			json_array_append_new(listed, describe_finding(view, finding));
			count++;
		}
	for (u32 i = 0; i <= leaks->scale.points; i++) {
		u64 time_ns =
			i < leaks->scale.points ? i * leaks->scale.step_ns : info->duration_ns;

		json_array_append_new(
			seconds, json_real((double)MIN(time_ns, info->duration_ns) / NS_PER_S));
	}
	return json_pack("{ss so sI so so so}", "conclusion", conclusion.text, "findings", listed,
			 "unlisted", (json_int_t)(findings->count - count), "seconds", seconds,
			 "live", describe_series(leaks, leaks->live_bytes, leaks->traced_bytes),
			 "resident",
			 describe_series(leaks, leaks->resident_bytes, leaks->last_resident_bytes));
}

/* A digit for each name, by which page/hot.js finds the application's methods. */
static json_t *describe_owners(const struct view *view)
{
	static const char digits[] = {
		[OWNED_BY_RUNTIME] = '0', [OWNED_BY_NATIVE_CODE] = '0', [OWNED_BY_JDK] = '1',
		[OWNED_BY_LIBRARY] = '2', [OWNED_BY_APPLICATION] = '3',
	};
	SCOPED(free) char *owners = xcalloc(view->name_count + 1, 1);

	for (size_t i = 0; i < view->name_count; i++) {
		struct named_frame frame = { view->names[i], "", 0, .kind = view->kinds[i] };

		/* The class that ends a stack of alloc or lock has no dot, and is no method. */
		owners[i] = strchr(frame.name, '.') ? digits[ownership_of_time(&frame)] : '0';
	}
	return json_string(owners);
}

/* All but the names. */
static json_t *describe(const struct view *view, const finding_list *findings)
{
	SCOPED(heading) struct heading *heading = heading_new(view);
	json_t *facts = json_array(), *kinds = json_array();
	bool is_diff = view->before_profile;

	vec_for_each(fact, &heading->facts)
		json_array_append_new(facts, json_pack("{ss ss sb}", "label", fact->label, "text",
						       fact->text, "isWarning", fact->is_warning));
	for (size_t i = 0; i < FRAME_KIND_COUNT; i++)
		json_array_append_new(kinds, json_string(frame_kind_name(i)));

	json_t *data = json_object();
	json_object_set_new(data, "title", json_string(heading->title));
	json_object_set_new(data, "ifEmpty", json_string(heading->if_empty));
	json_object_set_new(data, "facts", facts);
	json_object_set_new(data, "measures", describe_measures(view));
	json_object_set_new(data, "columns", html_stacks_columns(view, findings));
	json_object_set_new(data, "byCount", json_boolean(view->by_count && !is_diff));
	json_object_set_new(data, "isEstimate",
			    json_boolean(profile_has_estimates(profile_info(view->profile))));
	json_object_set_new(data, "isNormalized", json_boolean(view->is_normalized));
	json_object_set_new(data, "beforeScale",
			    json_pack("[ff]", (double)view->before_scale.numerator,
				      (double)view->before_scale.denominator));
	if (view->has_findings && !is_diff)
		json_object_set_new(data, "leaks", describe_leaks(view, findings));
	json_object_set_new(data, "waits", wait_report_for_page(view));
	json_object_set_new(data, "kinds", kinds);
	json_object_set_new(data, "owners", describe_owners(view));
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

void html_data_write(FILE *out, const struct view *view, const finding_list *findings,
		     const struct heat_map *heat)
{
	SCOPED(json) json_t *data = describe(view, findings);

	json_object_set_new(data, "heat", html_heat_describe(view, heat) ?: json_null());
	fputc('{', out);
	json_dump_callback(data, write_json_piece, out, JSON_COMPACT | JSON_EMBED);
	fputs(",\"names\":[", out);
	for (size_t i = 0; i < view->name_count; i++) {
		if (i)
			fputc(',', out);
		json_stream_name(out, view->names[i], true);
	}
	fputs("]}", out);
}
