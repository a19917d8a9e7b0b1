#include "daemon/formats/heading.h"

#include <time.h>

#include "common/text.h"
#include "daemon/formats/leak_facts.h"

static char *counted(u64 count, const char *noun)
{
	return xasprintf("%s %s%s", text_count(count).text, noun, count == 1 ? "" : "s");
}

static char *describe_value(const struct profile_info *info, u64 value)
{
	if (info->event == EVENT_CPU)
		return counted(value, "sample");
	if (value < 1024)
		return counted(value, "byte");
	return xasprintf("%s (%s bytes)", text_bytes(value).text, text_count(value).text);
}

char *heading_amount(const struct view *view, u64 value, u64 count)
{
	const struct profile_info *info = profile_info(view->profile);
	SCOPED(free) char *amount = describe_value(info, value);

	if (info->event == EVENT_CPU)
		return MOVE(amount);

	SCOPED(free) char *blocks = counted(count, "block");
	return xasprintf("%s%s in %s", info->sample_bytes && value ? "about " : "", amount, blocks);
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
	time_t start = info->start_unix_ns / NS_PER_S;
	struct tm local;
	char date[64];

	if (start && localtime_r(&start, &local) &&
	    strftime(date, sizeof(date), "%F %T %Z", &local))
		add_fact(heading, "Started", xstrdup(date));
	if (info->duration_ns)
		add_fact(heading, "Duration", xstrdup(text_duration(info->duration_ns).text));
}

static void add_cpu_total(struct heading *heading, const struct view *view)
{
	u64 period_ns = profile_info(view->profile)->period_ns;
	SCOPED(free) char *amount = heading_amount(view, view->value, view->count);

	if (!period_ns || !view->value) {
		add_fact(heading, "Total", MOVE(amount));
		return;
	}
	add_fact(heading, "Total",
		 xasprintf("%s of %s each, %s of CPU time", amount, text_duration(period_ns).text,
			   text_duration(period_ns * view->value).text));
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
	bool is_leaks = info->event == EVENT_LEAKS;
	const struct profile_loss *loss;
	const char *note;

	if (view->weight) {
		/* Rounded down, so that 100.0% means all of them. */
		unsigned int permille = (unsigned __int128)view->whole_weight * 1000 / view->weight;

		add_fact(heading, "Whole stacks",
			 xasprintf("%u.%u%%", permille / 10, permille % 10));
	}
	for (size_t i = 0; (loss = profile_loss(view->profile, i)); i++) {
		SCOPED(free)
		char *amount = describe_value(info, loss->value);

		add_warning(heading, is_leaks ? "Incomplete" : "Lost",
			    xasprintf("%s%s: %s", amount, is_leaks ? " lost" : "", loss->reason));
	}
	if (!profile_totals(view->profile).lost && !info->leaks.paused_ns)
		add_fact(heading, "Lost", xstrdup("nothing"));
	for (size_t i = 0; (note = profile_note(view->profile, i)); i++)
		add_warning(heading, "Note", xstrdup(note));
}

static const char *sentence_if_empty(const struct profile_info *info)
{
	if (info->event == EVENT_CPU)
		return "No samples were taken: the target used little or no CPU time.";
	if (!info->leaks.calls)
		return "Nothing is known: no allocation was seen. The target made none, or has an "
		       "allocator that can't be traced.";
	if (info->leaks.paused_ns)
		return "None of the blocks that were tracked is still live, but the report is "
		       "incomplete.";
	if (info->sample_bytes || info->older_ns)
		return "No leak was found: none of the blocks that were tracked and old enough to "
		       "count is still live.";
	return "No leak was found: nothing that was allocated during the capture is still live.";
}

struct heading *heading_new(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	struct heading *heading = xcalloc(1, sizeof(*heading));

	heading->title = xasprintf(
		"%s%s%.*s", info->event == EVENT_CPU ? "CPU profile" : "Live native memory",
		*info->target ? " of " : "", (int)sizeof(info->target), info->target);
	text_make_printable(heading->title);
	heading->if_empty = sentence_if_empty(info);
	add_times(heading, info);
	if (info->event == EVENT_CPU)
		add_cpu_total(heading, view);
	else
		add_leak_total(heading, view);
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
