/* A report to read in a terminal or paste into a ticket: the heaviest frames and stacks only. */
#include "common/text.h"
#include "daemon/formats/diff_text.h"
#include "daemon/formats/facts/heading.h"
#include "daemon/formats/leak_text.h"
#include "daemon/formats/pause_report.h"
#include "daemon/formats/process_report.h"
#include "daemon/formats/stack_text.h"
#include "daemon/formats/wait_report.h"
#include "daemon/formats/writers.h"
#include "daemon/profile/frame_weights.h"

#define SHOWN_FRAMES 20
#define SHOWN_STACKS 10
#define SHOWN_METHODS 8

static int compare_methods(const void *left, const void *right)
{
	const struct frame_weight *a = left, *b = right;

	return COMPARE(b->innermost, a->innermost) ?: COMPARE(a->name, b->name);
}

/* Nearly every wait ends in the same few frames of the kernel, which say nothing of its cause. */
static void write_waiting_methods(FILE *out, const struct view *view,
				  const struct frame_weight *frames)
{
	enum profile_event event = profile_info(view->profile)->event;

	if (event != EVENT_OFFCPU && event != EVENT_WALL)
		return;

	SCOPED(free)
	struct frame_weight *methods = xmemdup(frames, view->name_count * sizeof(*frames));

	qsort(methods, view->name_count, sizeof(*methods), compare_methods);
	if (methods->innermost)
		fputs("\nWhere the application was (its innermost method in each stack)\n\n", out);
	for (size_t i = 0; i < MIN(view->name_count, SHOWN_METHODS) && methods[i].innermost; i++)
		fprintf(out, "%7.1f%%  %10s  %s\n", view_percent(view, methods[i].innermost),
			view_brief(view, methods[i].innermost).text, view->names[methods[i].name]);
}

static void write_frames(FILE *out, const struct view *view, const struct frame_weight *frames)
{
	/* Nanoseconds are shown in whichever unit fits. */
	bool is_time = strcmp(view->measure.unit, "nanoseconds") == 0;
	SCOPED(free) char *unit = is_time ? xstrdup("time") : measure_plural(&view->measure);
	int width = (int)MAX(strlen(text_count(view->weight).text), strlen(unit));
	u64 rest = view->weight;
	size_t i;

	fputs("\nHottest frames (self: in the frame itself; total: with all that it calls)\n\n",
	      out);
	fprintf(out, "%8s  %*s  %6s  frame\n", "self", width, unit, "total");
	for (i = 0; i < view->name_count && (frames[i].self || view->by_total); i++) {
		if (i >= SHOWN_FRAMES)
			continue;
		fprintf(out, "%7.1f%%  %*s  %5.1f%%  %s\n", view_percent(view, frames[i].self),
			width, view_brief(view, frames[i].self).text,
			view_percent(view, frames[i].total), view->names[frames[i].name]);
		rest -= frames[i].self;
	}
	if (i > SHOWN_FRAMES) {
		fputc('\n', out);
		stack_text_write_rest(out, view, i - SHOWN_FRAMES, "frame", rest);
		fputc('\n', out);
	}
}

static int compare_stacks(const void *left, const void *right)
{
	const struct view_stack *const *a = left, *const *b = right;

	return COMPARE((*b)->weight, (*a)->weight) ?: COMPARE(*a, *b);
}

static void write_stacks(FILE *out, const struct view *view)
{
	SCOPED(free) const struct view_stack **stacks = xcalloc(view->stack_count, sizeof(*stacks));
	size_t shown = MIN(view->stack_count, SHOWN_STACKS);
	u64 rest = view->weight;

	for (size_t i = 0; i < view->stack_count; i++)
		stacks[i] = &view->stacks[i];
	qsort(stacks, view->stack_count, sizeof(*stacks), compare_stacks);

	fputs("\nHottest stacks (each frame was called by the one below it)\n", out);
	for (size_t i = 0; i < shown; i++) {
		SCOPED(free)
		char *amount = heading_amount(view, stacks[i]->value, stacks[i]->count);

		fprintf(out, "\n%3zu. %.1f%%, %s\n", i + 1, view_percent(view, stacks[i]->weight),
			amount);
		stack_text_write(out, view, stacks[i]);
		rest -= stacks[i]->weight;
	}
	if (shown < view->stack_count) {
		fputc('\n', out);
		stack_text_write_rest(out, view, view->stack_count - shown, "stack", rest);
		fputs(" The html and folded formats hold them all.\n", out);
	}
}

void text_write(FILE *out, const struct view *view)
{
	SCOPED(heading) struct heading *heading = heading_new(view);

	fprintf(out, "%s\n", heading->title);
	vec_for_each(fact, &heading->facts)
		fprintf(out, "  %-12s  %s\n", fact->label, fact->text);
	if (!view->before_profile && !view->has_findings)
		pause_report_write_text(out, view->profile);
	if (!view->has_findings)
		process_report_write(out, view);

	if (!view->stack_count && !view->emptied_count) {
		fprintf(out, "\n%s\n", heading->if_empty);
	} else if (view->before_profile) {
		diff_text_write(out, view);
	} else if (view->has_findings) {
		leak_text_write(out, view);
	} else {
		SCOPED(free) struct frame_weight *frames = frame_weights_of(view);
		bool has_stall = wait_report_has_stall(view);

		/* In a hang, all waits are as long as the recording, so their places tell more. */
		if (has_stall)
			wait_report_write(out, view);
		write_waiting_methods(out, view, frames);
		if (!has_stall)
			wait_report_write(out, view);
		write_frames(out, view, frames);
		write_stacks(out, view);
	}
}

void text_write_several(FILE *out, const struct view *const *views, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "\n\n" : "", out);
		text_write(out, views[i]);
	}
}
