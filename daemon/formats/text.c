/* A report to read in a terminal or paste into a ticket: the heaviest frames and stacks only. */
#include "common/text.h"
#include "daemon/formats/heading.h"
#include "daemon/formats/leak_text.h"
#include "daemon/formats/stack_text.h"
#include "daemon/formats/writers.h"

#define SHOWN_FRAMES 20
#define SHOWN_STACKS 10

struct frame_weight {
	u32 name;
	u64 self;
	u64 total;
	const struct view_stack *last_stack;
};

static int compare_frames(const void *left, const void *right)
{
	const struct frame_weight *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: COMPARE(a->name, b->name);
}

static struct frame_weight *weigh_frames(const struct view *view)
{
	struct frame_weight *frames = xcalloc(view->name_count, sizeof(*frames));

	for (size_t i = 0; i < view->stack_count; i++) {
		const struct view_stack *stack = &view->stacks[i];

		for (u32 level = 0; level < stack->depth; level++) {
			struct frame_weight *frame = &frames[stack->frames[level]];

			frame->name = stack->frames[level];
			/* A recursive frame counts once in each stack. */
			if (frame->last_stack != stack)
				frame->total += stack->weight;
			frame->last_stack = stack;
		}
		frames[stack->frames[stack->depth - 1]].self += stack->weight;
	}
	qsort(frames, view->name_count, sizeof(*frames), compare_frames);
	return frames;
}

static void write_frames(FILE *out, const struct view *view)
{
	SCOPED(free) struct frame_weight *frames = weigh_frames(view);
	int width = MAX((int)strlen(text_count(view->weight).text), (int)strlen("samples"));
	u64 rest = view->weight;
	size_t i;

	fputs("\nHottest frames (self: in the frame itself; total: with all that it calls)\n\n",
	      out);
	fprintf(out, "%8s  %*s  %6s  frame\n", "self", width, "samples", "total");
	for (i = 0; i < view->name_count && frames[i].self; i++) {
		if (i >= SHOWN_FRAMES)
			continue;
		fprintf(out, "%7.1f%%  %*s  %5.1f%%  %s\n", view_percent(view, frames[i].self),
			width, text_count(frames[i].self).text, view_percent(view, frames[i].total),
			view->names[frames[i].name]);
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
	} else if (profile_info(view->profile)->event == EVENT_LEAKS) {
		leak_text_write(out, view);
	} else {
		write_frames(out, view);
		write_stacks(out, view);
	}
}
