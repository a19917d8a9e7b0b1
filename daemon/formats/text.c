/* A report to read in a terminal or paste into a ticket: the heaviest frames and stacks only. */
#include "common/text.h"
#include "daemon/formats/diff_text.h"
#include "daemon/formats/heading.h"
#include "daemon/formats/leak_text.h"
#include "daemon/formats/stack_text.h"
#include "daemon/formats/writers.h"
#include "daemon/profile/frame_weights.h"

#define SHOWN_FRAMES 20
#define SHOWN_STACKS 10

static void write_frames(FILE *out, const struct view *view)
{
	SCOPED(free) struct frame_weight *frames = frame_weights_of(view);
	SCOPED(free) char *unit = measure_plural(&view->measure);
	int width = (int)MAX(strlen(text_count(view->weight).text), strlen(unit));
	u64 rest = view->weight;
	size_t i;

	fputs("\nHottest frames (self: in the frame itself; total: with all that it calls)\n\n",
	      out);
	fprintf(out, "%8s  %*s  %6s  frame\n", "self", width, unit, "total");
	for (i = 0; i < view->name_count && frames[i].self; i++) {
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

	if (!view->stack_count) {
		fprintf(out, "\n%s\n", heading->if_empty);
	} else if (view->before_profile) {
		diff_text_write(out, view);
	} else if (view->has_findings) {
		leak_text_write(out, view);
	} else {
		write_frames(out, view);
		write_stacks(out, view);
	}
}
