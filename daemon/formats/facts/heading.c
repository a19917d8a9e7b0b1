#include "daemon/formats/facts/heading.h"

#include "common/moment.h"
#include "daemon/formats/facts/event_facts.h"
#include "daemon/formats/facts/leak_conclusion.h"
#include "daemon/formats/facts/leak_facts.h"
#include "daemon/formats/facts/pause_facts.h"

char *heading_amount_as(const struct view *view, u64 value, u64 count, bool is_estimate)
{
	SCOPED(free) char *amount = measure_words(&view->event.value, value);

	if (!view->event.count.type)
		return MOVE(amount);
	if (!value && !count)
		return xstrdup("nothing");

	SCOPED(free) char *number = measure_words(&view->event.count, count);
	return xasprintf("%s%s in %s", is_estimate && value ? "about " : "", amount, number);
}

char *heading_amount(const struct view *view, u64 value, u64 count)
{
	return heading_amount_as(view, value, count,
				 profile_has_estimates(profile_info(view->profile)));
}

/* These two take @text over, and do nothing if it is NULL. */
static void add_fact(struct heading *heading, const char *label, char *text)
{
	if (text)
		vec_push(&heading->facts, { .label = label, .text = text });
}

static void add_warning(struct heading *heading, const char *label, char *text)
{
	if (text)
		vec_push(&heading->facts, { .label = label, .text = text, .is_warning = true });
}

static void add_times(struct heading *heading, const struct profile_info *info)
{
	if (info->start_unix_ns)
		add_fact(heading, "Started", xstrdup(moment_text(info->start_unix_ns).text));
	if (info->duration_ns)
		add_fact(heading, "Duration", xstrdup(text_duration(info->duration_ns).text));
}

static void add_total(struct heading *heading, const struct view *view)
{
	u64 period_ns = profile_info(view->profile)->period_ns;
	SCOPED(free) char *amount = heading_amount(view, view->value, view->count);

	if (profile_info(view->profile)->event != EVENT_CPU || !period_ns || !view->value) {
		add_fact(heading, "Total", MOVE(amount));
		return;
	}
	add_fact(heading, "Total",
		 xasprintf("%s of %s each, %s of CPU time", amount, text_duration(period_ns).text,
			   text_duration(period_ns * view->value).text));
}

static void add_event_facts(struct heading *heading, const struct profile_info *info)
{
	add_fact(heading, "Safepoints", event_fact_safepoints(info));
	if (info->min_wait_ns)
		add_fact(heading, "Left out",
			 xasprintf("waits shorter than %s", text_duration(info->min_wait_ns).text));
	add_warning(heading, "Incomplete", event_fact_pauses(info));
	add_warning(heading, "Incomplete", event_fact_stops(info));
}

/* What is under [lost] may have been freed, and has a line of its own. */
static char *describe_live(const struct view *view)
{
	u64 value = view->value, count = view->count;

	for (const struct view_stack *stack = view->stacks;
	     stack < view->stacks + view->stack_count; stack++) {
		if (strcmp(view->names[stack->frames[0]], PROFILE_LOST_NAME) != 0)
			continue;
		value -= stack->value;
		count -= stack->count;
	}
	return heading_amount(view, value, count);
}

static void add_leak_pauses(struct heading *heading, const struct profile_info *info)
{
	u64 running_ns = profile_running_ns(info);

	add_warning(heading, "Incomplete", leak_fact_pauses(&info->leaks, running_ns));
	add_warning(heading, "Incomplete", leak_fact_unseen_frees(&info->leaks, running_ns));
	add_warning(heading, "Incomplete", leak_fact_unlimited_cost(&info->leaks, running_ns));
	add_fact(heading, "Left out", leak_fact_vanished(&info->leaks));
}

static void add_leak_total(struct heading *heading, const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);

	add_fact(
		heading, "Allocator",
		xstrdup(*info->leaks.allocators ? info->leaks.allocators : "none was seen in use"));
	add_fact(heading, "Activity", leak_fact_cost(&info->leaks, profile_running_ns(info)));
	add_fact(heading, "Still live", describe_live(view));
	add_fact(heading, "Mappings", leak_fact_mappings(&info->leaks));
	add_fact(heading, "Resident", leak_fact_resident(view->profile));
	add_leak_pauses(heading, info);
	if (info->leaks.bursts)
		add_fact(heading, "Measured",
			 leak_fact_bursts(&info->leaks, profile_running_ns(info)));
	else if (info->sample_bytes)
		add_fact(heading, "Tracked",
			 xasprintf("at least one block in every %s allocated, so \"about\" marks "
				   "an estimate (--sample 0 is exact)",
				   text_bytes(info->sample_bytes).text));
	else
		add_fact(heading, "Tracked", xstrdup("every block"));
	if (info->older_ns)
		add_fact(heading, "Left out",
			 xasprintf("blocks younger than %s (--older 0 counts them)",
				   text_duration(info->older_ns).text));
}

/* One profile of a result. A diff has two. */
struct side {
	const struct profile *profile;
	u64 weight, whole_weight, filtered_weight;
	const char *name; /* "before" or "after", or NULL if it is no diff */
};

/* Says which side the facts from @first on are about. */
static void name_side(struct heading *heading, size_t first, const struct side *side)
{
	for (size_t i = first; side->name && i < heading->facts.count; i++) {
		SCOPED(free) char *text = heading->facts.items[i].text;

		heading->facts.items[i].text = xasprintf("%s: %s", side->name, text);
	}
}

static struct measure measure_of_side(const struct view *view, const struct side *side)
{
	return view->by_count ? view->measure : profile_event_type(side->profile).value;
}

static void add_loss(struct heading *heading, const struct view *view, const struct side *side,
		     const struct profile_loss *loss)
{
	struct measure measure = profile_event_type(side->profile).value;
	SCOPED(free) char *amount = measure_words(&measure, loss->value);
	bool is_leaks = view->has_findings;

	add_warning(heading, is_leaks ? "Incomplete" : "Lost",
		    xasprintf("%s%s: %s", amount, is_leaks ? " lost" : "", loss->reason));
}

static void add_quality(struct heading *heading, const struct view *view, const struct side *side)
{
	const struct profile_info *info = profile_info(side->profile);
	u64 lost = profile_totals(side->profile).lost;
	struct profile_loss unexplained = profile_unexplained_loss(side->profile);
	const struct profile_loss *loss;
	const char *note;

	/* Other tools don't mark their gaps, so a lack of marks proves nothing. */
	if (side->weight && (!info->has_stacks_only || side->whole_weight < side->weight)) {
		/* Rounded down, so that 100.0% means all of them. */
		unsigned int permille = (unsigned __int128)side->whole_weight * 1000 / side->weight;

		add_fact(heading, "Whole stacks",
			 xasprintf("%u.%u%%", permille / 10, permille % 10));
	}
	for (size_t i = 0; (loss = profile_loss(side->profile, i)); i++)
		add_loss(heading, view, side, loss);
	if (unexplained.value)
		add_loss(heading, view, side, &unexplained);
	if (!lost && !leak_has_gaps(&info->leaks) && !info->paused_ns && !info->stopped_ns &&
	    !info->has_stacks_only)
		add_fact(heading, "Lost", xstrdup("nothing"));
	for (size_t i = 0; (note = profile_note(side->profile, i)); i++)
		add_warning(heading, "Note", xstrdup(note));
}

static void add_filtered(struct heading *heading, const struct view *view, const struct side *side)
{
	struct measure measure = measure_of_side(view, side);
	SCOPED(free) char *amount = measure_words(&measure, side->filtered_weight);
	double all = (double)(side->weight + side->filtered_weight);

	if (side->filtered_weight)
		add_fact(heading, "Filtered out",
			 xasprintf("%s, %.1f%% of all", amount,
				   100 * (double)side->filtered_weight / all));
}

static void add_what_is_missing(struct heading *heading, const struct view *view,
				const struct side *side)
{
	const struct profile_info *info = profile_info(side->profile);
	size_t first = heading->facts.count;

	add_fact(heading, "Pauses", pause_fact_summary(side->profile));
	add_fact(heading, "Throttled", pause_fact_throttling(side->profile));
	add_event_facts(heading, info);
	/* A leak report has this among its totals. */
	if (side->name)
		add_leak_pauses(heading, info);
	add_filtered(heading, view, side);
	add_quality(heading, view, side);
	name_side(heading, first, side);
}

/* ", from 2026-03-01 14:05:09 CET, for 30.0 s", or as much of it as is known. */
static char *describe_time(const struct profile_info *info)
{
	SCOPED(free) char *start = xasprintf(", from %s", moment_text(info->start_unix_ns).text);
	SCOPED(free) char *length = xasprintf(", for %s", text_duration(info->duration_ns).text);

	return xasprintf("%s%s", info->start_unix_ns ? start : "", info->duration_ns ? length : "");
}

static void add_side_total(struct heading *heading, const char *label, const struct view *view,
			   const struct side *side)
{
	const struct profile_info *info = profile_info(side->profile);
	struct measure measure = measure_of_side(view, side);
	u64 interval_ns = measure_unit_ns(&measure) ? 0 : view_weight_ns(view, side->profile);
	SCOPED(free) char *amount = measure_words(&measure, side->weight);
	SCOPED(free) char *interval = xasprintf(" of %s each", text_duration(interval_ns).text);
	SCOPED(free) char *time = describe_time(info);
	/* A file that names no target has its own name as that. */
	bool has_target = *info->target && !text_ends_with(info->file, info->target);
	char *text = xasprintf("%s%s%s%s%s%.*s%s", info->file, *info->file ? ": " : "", amount,
			       interval_ns ? interval : "", has_target ? " in " : "",
			       has_target ? (int)sizeof(info->target) : 0, info->target, time);

	text_make_printable(text);
	add_fact(heading, label, text);
}

static char *describe_scale(const struct view *view)
{
	struct view_ratio scale = view->before_scale;
	double factor = (double)scale.numerator / (double)scale.denominator;

	if (view->is_normalized)
		return xasprintf("as percentages of each total: before is scaled by %.3g "
				 "(--absolute compares the values)",
				 factor);
	if (scale.numerator == scale.denominator)
		return xstrdup("as they are, with no scaling");
	return xasprintf("as time: before counts steps of %s and after steps of %s, so before is "
			 "scaled by %.3g",
			 text_duration(scale.numerator).text, text_duration(scale.denominator).text,
			 factor);
}

/* Why the two sides of a diff may not be in the same unit, or NULL. */
static const char *unit_doubt(const struct view *view)
{
	const struct profile_info *before = profile_info(view->before_profile);
	const struct profile_info *after = profile_info(view->profile);

	if (view->is_normalized || !view->weight || !view->before)
		return NULL;
	if (view->by_count && after->event == EVENT_ALLOC &&
	    before->sample_bytes != after->sample_bytes)
		return "the two sides were sampled at different rates, so their counts can't be "
		       "compared (leave out --count)";
	if ((view_weight_ns(view, view->before_profile) && view_weight_ns(view, view->profile)) ||
	    strcmp(view->measure.unit, "bytes") == 0)
		return NULL;
	if (view_weight_ns(view, view->before_profile) || view_weight_ns(view, view->profile) ||
	    after->event == EVENT_CPU || !*view->measure.unit)
		return "a side does not give its unit or sampling interval, so the values are "
		       "taken to have the same one (pprof files give both)";
	return NULL;
}

static void add_comparison(struct heading *heading, const struct view *view, struct side after)
{
	struct side before = { view->before_profile, view->before, view->whole_before,
			       view->filtered_before, "before" };
	const char *doubt = unit_doubt(view);

	after.name = "after";
	add_side_total(heading, "Before", view, &before);
	add_side_total(heading, "After", view, &after);
	add_fact(heading, "Compared", describe_scale(view));
	add_warning(heading, "Note", doubt ? xstrdup(doubt) : NULL);
	add_what_is_missing(heading, view, &before);
	add_what_is_missing(heading, view, &after);
}

static char *sentence_if_empty(const struct view *view)
{
	if (view->filtered_weight || view->filtered_before)
		return xasprintf("No stack is left by %s.", view->filter_flags);
	if (!view->has_findings || view->stack_count)
		return xstrdup(view->event.if_empty);

	SCOPED(findings) finding_list findings = findings_of(view);

	return leak_conclude(view, &findings).text;
}

static char *title_of(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	bool is_foreign = info->event == EVENT_OTHER && *info->value_type;
	SCOPED(free)
	char *what = is_foreign ? xasprintf("%s (%s)", view->event.title, view->event.value.type)
				: xstrdup(view->event.title);

	if (view->before_profile)
		return xasprintf("%s, before and after", what);
	return xasprintf("%s%s%.*s", what, *info->target ? " of " : "", (int)sizeof(info->target),
			 info->target);
}

struct heading *heading_new(const struct view *view)
{
	struct heading *heading = xcalloc(1, sizeof(*heading));
	struct side side = { view->profile, view->weight, view->whole_weight, view->filtered_weight,
			     NULL };

	heading->title = title_of(view);
	text_make_printable(heading->title);
	heading->if_empty = sentence_if_empty(view);
	if (view->before_profile) {
		add_comparison(heading, view, side);
	} else {
		add_times(heading, profile_info(view->profile));
		(view->has_findings ? add_leak_total : add_total)(heading, view);
		add_what_is_missing(heading, view, &side);
	}
	return heading;
}

void heading_free(struct heading *heading)
{
	if (!heading)
		return;
	vec_for_each(fact, &heading->facts)
		free(fact->text);
	vec_free(&heading->facts);
	free(heading->title);
	free(heading->if_empty);
	free(heading);
}
