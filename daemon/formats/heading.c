#include "daemon/formats/heading.h"

#include "common/moment.h"
#include "daemon/formats/event_facts.h"
#include "daemon/formats/leak_facts.h"

char *heading_amount(const struct view *view, u64 value, u64 count)
{
	SCOPED(free) char *amount = measure_words(&view->event.value, value);

	if (!view->event.count.type)
		return MOVE(amount);

	SCOPED(free) char *number = measure_words(&view->event.count, count);
	return xasprintf("%s%s in %s",
			 profile_info(view->profile)->sample_bytes && value ? "about " : "", amount,
			 number);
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
}

static void add_leak_total(struct heading *heading, const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);

	add_fact(
		heading, "Allocator",
		xstrdup(*info->leaks.allocators ? info->leaks.allocators : "none was seen in use"));
	add_fact(heading, "Activity", leak_fact_cost(&info->leaks, info->duration_ns));
	add_fact(heading, "Still live", heading_amount(view, view->value, view->count));
	add_fact(heading, "Mappings", leak_fact_mappings(&info->leaks));
	add_fact(heading, "Resident", leak_fact_resident(&info->leaks));
	add_warning(heading, "Incomplete", leak_fact_pauses(&info->leaks, info->duration_ns));
	if (info->sample_bytes)
		add_fact(heading, "Tracked",
			 xasprintf("one block in every %s allocated, so each figure is an estimate "
				   "(--sample 0 is exact)",
				   text_bytes(info->sample_bytes).text));
	else
		add_fact(heading, "Tracked", xstrdup("every block"));
	if (info->older_ns)
		add_fact(heading, "Left out",
			 xasprintf("blocks younger than %s (--older 0 counts them)",
				   text_duration(info->older_ns).text));
}

static void add_quality(struct heading *heading, const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	bool is_leaks = view->has_findings;
	const struct profile_loss *loss;
	const char *note;

	/* Other tools don't mark their gaps, so a lack of marks proves nothing. */
	if (view->weight && (!info->has_stacks_only || view->whole_weight < view->weight)) {
		/* Rounded down, so that 100.0% means all of them. */
		unsigned int permille = (unsigned __int128)view->whole_weight * 1000 / view->weight;

		add_fact(heading, "Whole stacks",
			 xasprintf("%u.%u%%", permille / 10, permille % 10));
	}
	for (size_t i = 0; (loss = profile_loss(view->profile, i)); i++) {
		SCOPED(free)
		char *amount = measure_words(&view->event.value, loss->value);

		add_warning(heading, is_leaks ? "Incomplete" : "Lost",
			    xasprintf("%s%s: %s", amount, is_leaks ? " lost" : "", loss->reason));
	}
	if (!profile_totals(view->profile).lost && !info->leaks.paused_ns && !info->paused_ns &&
	    !info->has_stacks_only)
		add_fact(heading, "Lost", xstrdup("nothing"));
	for (size_t i = 0; (note = profile_note(view->profile, i)); i++)
		add_warning(heading, "Note", xstrdup(note));
}

static void add_filtered(struct heading *heading, const struct view *view)
{
	SCOPED(free) char *amount = measure_words(&view->measure, view->filtered_weight);
	double all = (double)(view->weight + view->filtered_weight);

	if (view->filtered_weight)
		add_fact(heading, "Filtered out",
			 xasprintf("%s, %.1f%% of all", amount,
				   100 * (double)view->filtered_weight / all));
}

static void add_side(struct heading *heading, const char *label, const struct profile *profile,
		     const struct view *view, u64 weight)
{
	const struct profile_info *info = profile_info(profile);
	struct event_type event = profile_event_type(profile);
	SCOPED(free)
	char *amount = measure_words(view->by_count ? &view->measure : &event.value, weight);
	char *text = xasprintf("%s%s%.*s", amount, *info->target ? " in " : "",
			       (int)sizeof(info->target), info->target);

	text_make_printable(text);
	add_fact(heading, label, text);
}

static void add_comparison(struct heading *heading, const struct view *view)
{
	add_side(heading, "Before", view->before_profile, view, view->before);
	add_side(heading, "After", view->profile, view, view->weight);
	add_fact(heading, "Compared",
		 view->is_normalized ? xasprintf("as shares: before is scaled by %.3g (--absolute "
						 "compares the values)",
						 (double)view->weight / (double)view->before)
				     : xstrdup("as they are, with no scaling"));
}

static const char *sentence_if_empty(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);

	if (view->filtered_weight || view->filtered_before)
		return "No stack is left by -I and -X.";
	if (!view->has_findings)
		return view->event.if_empty;
	if (!info->leaks.calls)
		return "Nothing is known: no allocation was seen. The target made none, or has an "
		       "allocator that can't be traced.";
	if (leak_fact_blind_spot(view->profile))
		return leak_fact_blind_spot(view->profile);
	if (info->sample_bytes || info->older_ns)
		return "No leak was found: none of the blocks that were tracked and old enough to "
		       "count is still live.";
	return view->event.if_empty;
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

	heading->title = title_of(view);
	text_make_printable(heading->title);
	heading->if_empty = sentence_if_empty(view);
	if (view->before_profile) {
		add_comparison(heading, view);
	} else {
		add_times(heading, profile_info(view->profile));
		(view->has_findings ? add_leak_total : add_total)(heading, view);
		add_event_facts(heading, profile_info(view->profile));
	}
	add_filtered(heading, view);
	add_quality(heading, view);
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
	free(heading);
}
