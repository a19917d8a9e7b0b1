/* mixstack's own JSON, for scripts. docs/formats.md describes each key. */
#include "daemon/formats/json_stream.h"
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
	put(object, key, number ? json_integer((json_int_t)number) : NULL);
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

static void put_capture(json_t *object, const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	json_t *losses = json_array(), *notes = json_array();
	const struct profile_loss *loss;
	char target[sizeof(info->target)];

	text_copy_printable(target, sizeof(target), info->target);
	for (size_t i = 0; (loss = profile_loss(profile, i)); i++)
		json_array_append_new(losses, json_pack("{ss sI}", "reason", loss->reason, "value",
							(json_int_t)loss->value));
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
	if (info->event == EVENT_TTSP && !info->has_stacks_only)
		put(object, "safepoints", describe_safepoints(&info->safepoints));
	put(object, "losses", losses);
	put(object, "notes", notes);
}

static json_t *describe_leaks(const struct profile_info *info)
{
	const struct leak_info *leaks = &info->leaks;
	json_t *object = json_object(), *series = json_array();

	for (u32 i = 0; i < leaks->scale.points; i++) {
		json_t *point = json_object();

		put_number(point, "time_ns", i * leaks->scale.step_ns);
		put_number(point, "live_bytes", leaks->live_bytes[i]);
		put_if_known(point, "resident_bytes", leaks->resident_bytes[i]);
		json_array_append_new(series, point);
	}
	put(object, "allocators", text_if_known(leaks->allocators));
	put_number(object, "older_ns", info->older_ns);
	put_number(object, "paused_ns", leaks->paused_ns);
	put_number(object, "traced_bytes", leaks->traced_bytes);
	put_if_known(object, "first_resident_bytes", leaks->first_resident_bytes);
	put_if_known(object, "last_resident_bytes", leaks->last_resident_bytes);
	put(object, "series", series);
	return object;
}

static json_t *describe_view(const struct view *view)
{
	json_t *object =
		json_pack("{si ss}", "format_version", FORMAT_VERSION, "type", view->measure.type);

	put(object, "unit", text_if_known(view->measure.unit));
	put_number(object, "total", view->weight);
	put_number(object, "whole", view->whole_weight);
	put_number(object, "filtered_out", view->filtered_weight);
	put_capture(object, view->profile);
	if (view->has_findings)
		put(object, "leaks", describe_leaks(profile_info(view->profile)));
	if (view->before_profile) {
		json_t *before = json_object();

		put_number(before, "total", view->before);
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

static void put_finding(json_t *object, const struct finding *finding)
{
	static const char *const owners[] = {
		[FINDING_OF_PROGRAM] = "program",
		[FINDING_OF_JVM] = "jvm",
		[FINDING_OF_JVM_POOL] = "jvm_pool",
		[FINDING_OF_COMPILER] = "compiler",
	};
	const struct named_frame *frame = finding->site;
	json_t *site = frame ? json_pack("{ss}", "name", frame->name) : NULL;

	if (site) {
		put(site, "file", text_if_known(frame->file));
		put_if_known(site, "line", frame->line);
	}
	put(object, "verdict", json_string(verdict_name(finding->judgement.verdict)));
	put(object, "bytes_per_second", json_real(finding->judgement.bytes_per_second));
	put(object, "mean_age_seconds", json_real(finding->judgement.mean_age_seconds));
	put(object, "owner", json_string(owners[finding->owner]));
	put(object, "site", site);
	put(object, "advice", text_if_known(finding->advice));
}

static json_t *describe_stack(const struct view *view, const struct view_stack *stack,
			      json_t *names)
{
	json_t *object = json_object(), *frames = json_array();

	for (u32 level = 0; level < stack->depth; level++)
		json_array_append(frames, json_array_get(names, stack->frames[level]));
	put(object, "frames", frames);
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

static void write_stacks(FILE *out, const struct view *view)
{
	SCOPED(findings) finding_list findings = { 0 };
	SCOPED(free) bool *is_written = xcalloc(view->stack_count, sizeof(*is_written));
	SCOPED(json) json_t *names = json_array();
	struct finding compilers = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < view->name_count; i++)
		json_array_append_new(names, json_string(view->names[i]));
	if (view->has_findings)
		findings = findings_of(view);
	vec_for_each(finding, &findings) {
		json_t *object = describe_stack(view, finding->stack, names);

		put_finding(object, finding);
		json_stream_item(out, count++, object);
		is_written[finding->stack - view->stacks] = true;
		if (finding->owner == FINDING_OF_COMPILER)
			compilers = *finding;
	}
	/* The compiler's other stacks share its verdict. Its rate is given once, so rates add up.
	 */
	compilers.judgement.bytes_per_second = 0;
	for (size_t i = 0; i < view->stack_count; i++) {
		const struct view_stack *stack = &view->stacks[i];

		if (is_written[i])
			continue;

		json_t *object = describe_stack(view, stack, names);

		if (compilers.stack &&
		    strcmp(view->names[stack->frames[0]], PROFILE_LOST_NAME) != 0)
			put_finding(object, &compilers);
		json_stream_item(out, count++, object);
	}
}

void json_write(FILE *out, const struct view *view)
{
	SCOPED(free) struct frame_weight *frames = frame_weights_of(view);

	json_stream_open(out, describe_view(view), "frames");
	for (size_t i = 0; i < view->name_count; i++)
		json_stream_item(out, i, describe_frame(view, &frames[i]));
	fputs("],\n\"stacks\":[", out);
	write_stacks(out, view);
	fputs("]}\n", out);
}
