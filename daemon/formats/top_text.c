#include "daemon/formats/top_text.h"

#include <time.h>
#include <uniwidth.h>

#define ROW_FORMAT "%7s %7s  %s%s"
#define GROUP_FORMAT "%7s %s%*s  "
/* As wide as the kernel's names. A name past the most is still whole, and pushes its frame along.
 */
#define MIN_GROUP_WIDTH 15
#define MAX_GROUP_WIDTH 48

char *top_text_status(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	struct profile_totals totals = profile_totals(view->profile);
	time_t end = (time_t)((info->start_unix_ns + info->duration_ns) / NS_PER_S);
	double cores = (double)(view->weight * info->period_ns) / (double)MAX(info->duration_ns, 1);
	SCOPED(free) char *samples = measure_words(&view->measure, view->weight);
	SCOPED(free)
	char *whole =
		totals.value ? xasprintf(", %llu%% whole stacks", 100 * totals.whole / totals.value)
			     : NULL;
	char clock[16];

	strftime(clock, sizeof(clock), "%T", localtime(&end));

	char *line = xasprintf("%s  %s  last %s: %s, %.0f%% CPU%s, %s lost", clock, info->target,
			       text_duration(info->duration_ns).text, samples, 100 * cores,
			       whole ?: "", totals.lost ? text_count(totals.lost).text : "none");

	text_make_printable(line);
	return line;
}

static int width_of(const char *text)
{
	return u8_strwidth((const u8 *)text, "UTF-8");
}

int top_text_group_width(const struct rank *ranks, size_t count)
{
	int width = MIN_GROUP_WIDTH;

	for (size_t i = 0; i < count; i++)
		width = MAX(width, width_of(ranks[i].origin.tid ? ranks[i].origin.thread
								: ranks[i].origin.process));
	return MIN(width, MAX_GROUP_WIDTH);
}

static char *group_text(const char *id, const char *name, int width)
{
	return xasprintf(GROUP_FORMAT, id, name, MAX(width - width_of(name), 0), "");
}

char *top_text_columns(enum grouping grouping, int group_width)
{
	bool is_thread = grouping == BY_THREAD;
	SCOPED(free)
	char *group = group_text(is_thread ? "TID" : "PID", is_thread ? "THREAD" : "PROCESS",
				 group_width);

	return xasprintf(ROW_FORMAT, "SELF", "TOTAL", grouping == BY_FRAME ? "" : group, "FRAME");
}

char *top_text_row(const struct view *view, enum grouping grouping, int group_width,
		   const struct rank *rank)
{
	bool is_thread = grouping == BY_THREAD;
	SCOPED(free) char *self = xasprintf("%.1f%%", view_percent(view, rank->self));
	SCOPED(free) char *total = xasprintf("%.1f%%", view_percent(view, rank->total));
	SCOPED(free) char *id = xasprintf("%u", is_thread ? rank->origin.tid : rank->origin.pid);
	SCOPED(free)
	char *group =
		group_text(id, is_thread ? rank->origin.thread : rank->origin.process, group_width);

	return xasprintf(ROW_FORMAT, self, total, grouping == BY_FRAME ? "" : group, rank->name);
}
