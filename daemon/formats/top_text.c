#include "daemon/formats/top_text.h"

#include <time.h>

#define ROW_FORMAT "%7s %7s  %s%s"
#define GROUP_FORMAT "%7s %-15s  "

char *top_text_status(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	struct profile_totals totals = profile_totals(view->profile);
	time_t end = (time_t)((info->start_unix_ns + info->duration_ns) / NS_PER_S);
	double cores = (double)(view->weight * info->period_ns) / (double)MAX(info->duration_ns, 1);
	SCOPED(free) char *samples = measure_words(&view->measure, view->weight);
	char clock[16];

	strftime(clock, sizeof(clock), "%T", localtime(&end));

	char *line = xasprintf("%s  %s  last %s: %s, %.0f%% CPU, %llu%% whole, %s lost", clock,
			       info->target, text_duration(info->duration_ns).text, samples,
			       100 * cores, totals.value ? 100 * totals.whole / totals.value : 100,
			       totals.lost ? text_count(totals.lost).text : "none");

	text_make_printable(line);
	return line;
}

char *top_text_columns(enum grouping grouping)
{
	bool is_thread = grouping == BY_THREAD;
	SCOPED(free)
	char *group = xasprintf(GROUP_FORMAT, is_thread ? "TID" : "PID",
				is_thread ? "THREAD" : "PROCESS");

	return xasprintf(ROW_FORMAT, "SELF", "TOTAL", grouping == BY_FRAME ? "" : group, "FRAME");
}

char *top_text_row(const struct view *view, enum grouping grouping, const struct rank *rank)
{
	bool is_thread = grouping == BY_THREAD;
	SCOPED(free) char *self = xasprintf("%.1f%%", view_percent(view, rank->self));
	SCOPED(free) char *total = xasprintf("%.1f%%", view_percent(view, rank->total));
	SCOPED(free) char *id = xasprintf("%u", is_thread ? rank->origin.tid : rank->origin.pid);
	SCOPED(free)
	char *group =
		xasprintf(GROUP_FORMAT, id, is_thread ? rank->origin.thread : rank->origin.process);

	return xasprintf(ROW_FORMAT, self, total, grouping == BY_FRAME ? "" : group, rank->name);
}
