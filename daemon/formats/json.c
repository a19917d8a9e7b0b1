/* mixstack's own JSON, for scripts. docs/formats.md describes each key. */
#include "daemon/formats/facts/finding_facts.h"
#include "daemon/formats/facts/leak_conclusion.h"
#include "daemon/formats/facts/leak_facts.h"
#include "daemon/formats/json_stream.h"
#include "daemon/formats/pause_report.h"
#include "daemon/formats/process_report.h"
#include "daemon/formats/wait_report.h"
#include "daemon/formats/writers.h"
#include "daemon/profile/findings.h"
#include "daemon/profile/frame_name.h"
#include "daemon/profile/frame_weights.h"

/* It rises when a key goes or changes its meaning, but not when one is added. */
#define FORMAT_VERSION 1

static void put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value ?: json_null());
}

static void put_number(json_t *object, const char *key, u64 number)
{
	put(object, key, json_integer((json_int_t)number));
}

static void put_if_known(json_t *object, const char *key, u64 number)
{
	put(object, key, json_number_if_known(number));
}

static json_t *text_if_known(const char *text)
{
	return text && *text ? json_string(text) : NULL;
}

static json_t *describe_safepoints(const struct safepoint_info *safepoints)
{
	json_t *object = json_object(), *worst = json_array();

	for (size_t i = 0; i < MIN(safepoints->count, WORST_SAFEPOINTS); i++)
		json_array_append_new(worst, json_integer((json_int_t)safepoints->worst_ns[i]));
	put_number(object, "count", safepoints->count);
	put_number(object, "total_ns", safepoints->total_ns);
	put(object, "worst_ns", worst);
	return object;
}

static json_t *describe_loss(const struct profile_loss *loss)
{
	return json_pack("{ss sI}", "reason", loss->reason, "value", (json_int_t)loss->value);
}

static void put_capture(json_t *object, const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	json_t *losses = json_array(), *notes = json_array();
	struct profile_loss unexplained = profile_unexplained_loss(profile);
	const struct profile_loss *loss;
	char target[sizeof(info->target)];

	text_copy_printable(target, sizeof(target), info->target);
	for (size_t i = 0; (loss = profile_loss(profile, i)); i++)
		json_array_append_new(losses, describe_loss(loss));
	if (unexplained.value)
		json_array_append_new(losses, describe_loss(&unexplained));
	for (size_t i = 0; profile_note(profile, i); i++)
		json_array_append_new(notes, json_string(profile_note(profile, i)));
	put(object, "event", json_string(event_type(info->event)->name));
	put(object, "target", text_if_known(target));
	put_if_known(object, "start_unix_ns", info->start_unix_ns);
	put_if_known(object, "duration_ns", info->duration_ns);
	put_if_known(object, "period_ns", info->event == EVENT_LEAKS ? 0 : info->period_ns);
	put_if_known(object, "sample_bytes", info->sample_bytes);
	put_if_known(object, "min_wait_ns", info->min_wait_ns);
	put_if_known(object, "paused_ns", info->paused_ns);
	put_if_known(object, "stopped_ns", info->stopped_ns);
	if (info->event == EVENT_TTSP && !info->has_stacks_only)
		put(object, "safepoints", describe_safepoints(&info->safepoints));
	pause_report_put_json(object, profile);
	put(object, "losses", losses);
	put(object, "notes", notes);
}

static json_t *rate_if_known(double rate)
{
	return rate > 0 ? json_real(rate) : NULL;
}

static void put_measurement(json_t *object, const struct profile_info *info)
{
	const struct leak_info *leaks = &info->leaks;
	double seconds = leak_counted_seconds(leaks, profile_running_ns(info));
	bool has_growth = leak_info_has_heap_growth(leaks);

	put(object, "allocations_per_second",
	    seconds ? json_real((double)leaks->calls / seconds) : NULL);
	put(object, "allocations_are_at_least", json_boolean(leaks->calls_are_at_least));
	put(object, "allocated_bytes_per_second",
	    seconds ? json_real((double)leaks->allocated_bytes / seconds) : NULL);
	put(object, "budget", rate_if_known(leaks->budget));
	put_number(object, "probe_ns", leaks->probe_ns);
	put_if_known(object, "longest_stall_ns", leaks->longest_stall_ns);
	put_number(object, "bursts", leaks->bursts);
	put_number(object, "censuses", leaks->censuses);
	put(object, "in_use_growth_bytes",
	    has_growth ? json_integer(leaks->in_use_growth_bytes) : NULL);
	put(object, "retained_growth_bytes",
	    has_growth ? json_integer(leaks->retained_growth_bytes) : NULL);
	put(object, "smallest_bytes_per_second", rate_if_known(leaks->smallest_rate));
}

static json_t *describe_leaks(const struct view *view, const finding_list *findings)
{
	SCOPED(conclusion) struct leak_conclusion conclusion = leak_conclude(view, findings);
	const struct profile_info *info = profile_info(view->profile);
	const struct leak_info *leaks = &info->leaks;
	json_t *object = json_object(), *series = json_array();

	for (u32 i = 0; i < leaks->scale.points; i++) {
		json_t *point = json_object();

		put_number(point, "time_ns", i * leaks->scale.step_ns);
		put_number(point, "live_bytes", leaks->live_bytes[i]);
		put_if_known(point, "resident_bytes", leaks->resident_bytes[i]);
		json_array_append_new(series, point);
	}
	put(object, "conclusion", json_string(conclusion.text));
	put(object, "all_clear", json_boolean(conclusion.is_all_clear));
	put_if_known(object, "needed_ns", conclusion.needed_ns);
	put_measurement(object, info);
	put(object, "allocators", text_if_known(leaks->allocators));
	put_number(object, "older_ns", info->older_ns);
	put_number(object, "paused_ns", leaks->paused_ns);
	put_number(object, "traced_bytes", leaks->traced_bytes);
	put_if_known(object, "first_resident_bytes", leaks->first_resident_bytes);
	put_if_known(object, "last_resident_bytes", leaks->last_resident_bytes);
	put(object, "series", series);
	return object;
}

static json_t *describe_view(const struct view *view, const finding_list *findings)
{
	json_t *object =
		json_pack("{si ss}", "format_version", FORMAT_VERSION, "type", view->measure.type);

	put(object, "unit", text_if_known(view->measure.unit));
	put_number(object, "total", view->weight);
	put_number(object, "whole", view->whole_weight);
	put_number(object, "filtered_out", view->filtered_weight);
	put_capture(object, view->profile);
	process_report_put(object, view);
	wait_report_put(object, view);
	if (view->has_findings)
		put(object, "leaks", describe_leaks(view, findings));
	if (view->before_profile) {
		json_t *before = json_object();

		put_number(before, "total", view->before);
		put_number(before, "whole", view->whole_before);
		put_number(before, "filtered_out", view->filtered_before);
		put(before, "scale",
		    json_real((double)view->before_scale.numerator /
			      (double)view->before_scale.denominator));
		put_capture(before, view->before_profile);
		put(object, "before", before);
		put(object, "normalized", json_boolean(view->is_normalized));
	}
	return object;
}

static json_t *describe_frame(const struct view *view, const struct frame_weight *frame)
{
	json_t *object = json_pack("{ss ss}", "name", view->names[frame->name], "kind",
				   frame_kind_name(view->kinds[frame->name]));

	put_number(object, "self", frame->self);
	put_number(object, "total", frame->total);
	if (view->before_profile) {
		put_number(object, "self_before", frame->self_before);
		put_number(object, "total_before", frame->total_before);
		put(object, "self_change", json_real(frame->self_change));
		put(object, "total_change", json_real(frame->total_change));
	}
	return object;
}

static json_t *describe_place(const struct named_frame *frame)
{
	json_t *place = frame ? json_pack("{ss}", "name", frame->name) : NULL;

	if (place) {
		put(place, "file", text_if_known(frame->file));
		put_if_known(place, "line", frame->line);
	}
	return place;
}

static void put_judgement(json_t *object, const struct finding *finding)
{
	const struct judgement *judgement = &finding->judgement;
	const struct rate *rate = &judgement->rate;
	bool is_growing = judgement->verdict == VERDICT_GROWING;

	put(object, "verdict", json_string(verdict_name(judgement->verdict)));
	put(object, "bytes_per_second", json_real(judgement_proven_rate(judgement)));
	put(object, "bytes_per_second_range",
	    is_growing ? json_pack("[ff]", rate->low, rate->high) : NULL);
	put(object, "possible_bytes_per_second", is_growing ? NULL : rate_if_known(rate->high));
	put_if_known(object, "needed_ns", judgement->needed_ns);
	put(object, "replaces_older_blocks",
	    json_boolean(judgement->verdict == VERDICT_LEVEL &&
			 finding->trend.ruling == RULING_REPLACES));
	put(object, "mean_age_seconds", json_real(judgement->mean_age_seconds));
	put_if_known(object, "peak_bytes", finding->peak.bytes);
	put(object, "peak_time_ns",
	    finding->peak.bytes ? json_integer((json_int_t)finding->peak.time_ns) : NULL);
}

static json_t *describe_uncaught(struct uncaught parts)
{
	return json_pack("{ss? ss? ss? ss?}", "blocks", parts.blocks, "type", parts.type, "owner",
			 parts.owner, "held_by", parts.holder);
}

static json_t *describe_compilation(const struct largest_compilation *compilation)
{
	if (!compilation)
		return NULL;

	json_t *object = json_object();

	put(object, "method", text_if_known(compilation->method));
	put_number(object, "arena_bytes", compilation->bytes);
	return object;
}

static void put_finding(json_t *object, const struct view *view, const struct finding *finding)
{
	static const char *const owners[] = {
		[LEAK_OF_PROGRAM] = "program",
		[LEAK_OF_JVM] = "jvm",
		[LEAK_OF_JVM_POOL] = "jvm_pool",
		[LEAK_OF_COMPILER] = "compiler",
	};
	json_t *forks = json_array();

	for (u32 i = 0; i < finding->fork_count; i++)
		json_array_append_new(forks, describe_place(finding->forks[i]));
	put_judgement(object, finding);
	put(object, "process",
	    process_report_describe(
		    process_groups_find(&view->processes, &finding->sample->origin)));
	put(object, "is_estimate", json_boolean(finding_is_estimate(view, finding)));
	put(object, "backing", text_if_known(finding_backing(finding)));
	put_number(object, "file_bytes", finding->trend.file_bytes);
	put_number(object, "shared_bytes", finding->trend.shared_bytes);
	put_number(object, "collectable_bytes", finding->trend.collectable_bytes);
	put(object, "owner",
	    json_string(finding->is_uncaught ? "uncaught" : owners[finding->site.owner]));
	put(object, "uncaught",
	    finding->is_uncaught ? describe_uncaught(finding_uncaught(view, finding)) : NULL);
	put(object, "site", describe_place(finding->site.frame));
	put(object, "native_method", describe_place(finding->site.native_method));
	put(object, "native_function", describe_place(finding->site.native_function));
	put(object, "through", forks);
	put(object, "pool", text_if_known(jvm_pool_key(finding->site.use.pool)));
	put(object, "loader_growth", text_if_known(finding_loader_growth(view, finding)));
	put(object, "compilation", describe_compilation(finding->compilation));
	put(object, "advice", text_if_known(finding->site.advice));
}

/* All but its frames. */
static json_t *describe_stack(const struct view *view, const struct view_stack *stack)
{
	json_t *object = json_object();

	put_number(object, "value", stack->weight);
	if (view->before_profile) {
		put_number(object, "before", stack->before);
		put(object, "change", json_real(view_change(view, stack->before, stack->weight)));
	} else if (view->event.count.type) {
		put_number(object, view->event.value.unit, stack->value);
		put_number(object, "count", stack->count);
	}
	return object;
}

/* Takes @description over. */
static void write_stack(FILE *out, size_t index, const struct view *view,
			const struct view_stack *stack, json_t *description)
{
	json_stream_next(out, index);
	fputs("{\"frames\":[", out);
	for (u32 level = 0; level < stack->depth; level++) {
		if (level)
			putc_unlocked(',', out);
		json_stream_name(out, view->names[stack->frames[level]], false);
	}
	fputs("],", out);
	json_dumpf(description, out, JSON_COMPACT | JSON_EMBED);
	json_decref(description);
	putc_unlocked('}', out);
}

/* A finding's other stacks share its verdict. Its amounts are given once, so that they add up. */
static struct finding without_amounts(const struct finding *finding)
{
	struct finding rest = *finding;

	rest.judgement.rate = (struct rate){ 0 };
	rest.peak = (struct peak){ 0 };
	rest.trend = (struct trend){ .ruling = finding->trend.ruling,
				     .variance = finding->trend.variance };
	return rest;
}

/* Writes the part of @finding that @is_shown, or else all its others. */
static void write_parts(FILE *out, const struct view *view, const struct finding *finding,
			bool is_shown, size_t *count)
{
	struct finding rest = without_amounts(finding);

	vec_for_each(part, &finding->parts) {
		if (part->is_shown != is_shown)
			continue;

		json_t *object = describe_stack(view, &(struct view_stack){ .weight = part->weight,
									    .value = part->value,
									    .count = part->count });

		put_finding(object, view, is_shown ? finding : &rest);
		write_stack(out, (*count)++, view, part->stack, object);
	}
}

static void write_stacks(FILE *out, const struct view *view, const finding_list *findings)
{
	SCOPED(free)
	bool *is_written = xcalloc(view->stack_count + view->emptied_count, sizeof(*is_written));
	struct finding compilers = { 0 };
	size_t count = 0;

	vec_for_each(finding, findings) {
		vec_for_each(part, &finding->parts)
			is_written[part->stack - view->stacks] = true;
		if (finding->parts.count) {
			write_parts(out, view, finding, true, &count);
			continue;
		}

		struct view_stack lines = { .weight = finding->weight,
					    .value = finding->value,
					    .count = finding->count };
		json_t *object =
			describe_stack(view, finding->stack_count > 1 ? finding->stack : &lines);

		put_finding(object, view, finding);
		write_stack(out, count++, view, finding->stack, object);
		is_written[finding->stack - view->stacks] = true;
		if (finding->site.owner == LEAK_OF_COMPILER)
			compilers = without_amounts(finding);
	}
	vec_for_each(finding, findings)
		write_parts(out, view, finding, false, &count);
	for (size_t i = 0; i < view->stack_count; i++) {
		const struct view_stack *stack = &view->stacks[i];

		if (is_written[i])
			continue;

		json_t *object = describe_stack(view, stack);

		if (compilers.stack &&
		    strcmp(view->names[stack->frames[0]], PROFILE_LOST_NAME) != 0)
			put_finding(object, view, &compilers);
		write_stack(out, count++, view, stack, object);
	}
}

void json_write(FILE *out, const struct view *view)
{
	SCOPED(free) struct frame_weight *frames = frame_weights_of(view);
	SCOPED(findings)
	finding_list findings = view->has_findings ? findings_of(view) : (finding_list){ 0 };

	json_stream_open(out, describe_view(view, &findings), "frames");
	/* Those that only emptied stacks have weigh nothing. */
	for (size_t i = 0, count = 0; i < view->name_count; i++)
		if (frames[i].total || frames[i].total_before)
			json_stream_item(out, count++, describe_frame(view, &frames[i]));
	fputs("],\n\"stacks\":[", out);
	write_stacks(out, view, &findings);
	fputs("]}\n", out);
}

void json_write_several(FILE *out, const struct view *const *views, size_t count)
{
	json_stream_open(out, json_pack("{si}", "format_version", FORMAT_VERSION), "events");
	for (size_t i = 0; i < count; i++) {
		json_stream_next(out, i);
		json_write(out, views[i]);
	}
	fputs("]}\n", out);
}
