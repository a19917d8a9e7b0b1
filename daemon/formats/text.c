/* A report to read in a terminal or paste into a ticket: the heaviest frames and stacks only. */
#include "common/text.h"
#include "daemon/formats/heading.h"
#include "daemon/formats/writers.h"

#define SHOWN_FRAMES 20
#define SHOWN_STACKS 10

/* Recursion through up to this many frames is collapsed, once it repeats this often. */
#define MAX_CYCLE_FRAMES 16
#define MIN_REPEATS 3

/* A stack that is still long keeps this many lines at each end, and from its first Java frame. */
#define LEAF_LINES 24
#define ROOT_LINES 8
#define JAVA_LINES 8
#define MIN_HIDDEN_LINES 4

#define INDENT "        "

struct frame_weight {
	u32 name;
	u64 self;
	u64 total;
	const struct view_stack *last_stack;
};

/* @repeats times the same @length frames, from @level towards the root. */
struct run {
	u32 level;
	u32 length;
	u32 repeats;
	bool is_shown;
};

static double percent(const struct view *view, u64 weight)
{
	return 100.0 * (double)weight / (double)view->weight;
}

static void write_rest(FILE *out, const struct view *view, size_t count, const char *noun,
		       u64 weight)
{
	fprintf(out, "%s more %s%s left out, with %.1f%% of the total.", text_count(count).text,
		noun, count == 1 ? " is" : "s are", percent(view, weight));
}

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
		fprintf(out, "%7.1f%%  %*s  %5.1f%%  %s\n", percent(view, frames[i].self), width,
			text_count(frames[i].self).text, percent(view, frames[i].total),
			view->names[frames[i].name]);
		rest -= frames[i].self;
	}
	if (i > SHOWN_FRAMES) {
		fputc('\n', out);
		write_rest(out, view, i - SHOWN_FRAMES, "frame", rest);
		fputc('\n', out);
	}
}

/* The repetition that covers the most frames from @level on, or else that one frame. */
static struct run find_run(const struct view_stack *stack, u32 level)
{
	struct run best = { .level = level, .length = 1, .repeats = 1 };

	for (u32 length = 1; length <= MIN(level, MAX_CYCLE_FRAMES); length++) {
		u32 span = length;

		while (span <= level &&
		       stack->frames[level - span] == stack->frames[level - span + length])
			span++;

		u32 repeats = span / length;
		if (repeats >= MIN_REPEATS && repeats * length > best.repeats * best.length) {
			best.length = length;
			best.repeats = repeats;
		}
	}
	return best;
}

static bool starts_in_java(const struct view *view, const struct view_stack *stack,
			   const struct run *run)
{
	enum frame_kind kind = view_frame_kind(view, stack, stack->sources, run->level);

	return kind == FRAME_INTERPRETED || kind == FRAME_C1 || kind == FRAME_C2 ||
	       kind == FRAME_INLINED;
}

/* The Java caller of a deep native stack is what the reader is after, so it is never left out. */
static void choose_runs(const struct view *view, const struct view_stack *stack, struct run *runs,
			size_t count)
{
	u32 lines = 0, line = 0, java_end = 0, hidden = 0;

	for (size_t i = 0; i < count; i++)
		lines += runs[i].length;
	for (struct run *run = runs; run < runs + count; line += run->length, run++) {
		if (!java_end && starts_in_java(view, stack, run))
			java_end = line + JAVA_LINES;
		run->is_shown = line < LEAF_LINES || line < java_end ||
				line + run->length + ROOT_LINES > lines;
		hidden += run->is_shown ? 0 : run->length;
	}
	for (size_t i = 0; i < count && hidden < MIN_HIDDEN_LINES; i++)
		runs[i].is_shown = true;
}

static void write_run(FILE *out, const struct view *view, const struct view_stack *stack,
		      const struct run *run)
{
	for (u32 i = 0; i < run->length; i++)
		fprintf(out, INDENT "%s\n", view->names[stack->frames[run->level - i]]);
	if (run->repeats == 1)
		return;
	if (run->length == 1)
		fputs(INDENT "... the frame above", out);
	else
		fprintf(out, INDENT "... the %u frames above", run->length);
	fprintf(out, ", %s more times\n", text_count(run->repeats - 1).text);
}

static void write_stack(FILE *out, const struct view *view, const struct view_stack *stack)
{
	SCOPED(free) struct run *runs = xcalloc(stack->depth, sizeof(*runs));
	size_t count = 0;
	u32 hidden = 0;

	for (u32 left = stack->depth; left; count++) {
		runs[count] = find_run(stack, left - 1);
		left -= runs[count].length * runs[count].repeats;
	}
	choose_runs(view, stack, runs, count);
	for (const struct run *run = runs; run < runs + count; run++) {
		if (!run->is_shown) {
			hidden += run->length * run->repeats;
			continue;
		}
		if (hidden)
			fprintf(out, INDENT "... %s frame%s left out\n", text_count(hidden).text,
				hidden == 1 ? "" : "s");
		hidden = 0;
		write_run(out, view, stack, run);
	}
}

static int compare_stacks(const void *left, const void *right)
{
	const struct view_stack *const *a = left, *const *b = right;

	return COMPARE((*b)->weight, (*a)->weight) ?: COMPARE(*a, *b);
}

static void write_stacks(FILE *out, const struct view *view, const char *title)
{
	SCOPED(free) const struct view_stack **stacks = xcalloc(view->stack_count, sizeof(*stacks));
	size_t shown = MIN(view->stack_count, SHOWN_STACKS);
	u64 rest = view->weight;

	for (size_t i = 0; i < view->stack_count; i++)
		stacks[i] = &view->stacks[i];
	qsort(stacks, view->stack_count, sizeof(*stacks), compare_stacks);

	fprintf(out, "\n%s (each frame was called by the one below it)\n", title);
	for (size_t i = 0; i < shown; i++) {
		SCOPED(free)
		char *amount = heading_amount(view, stacks[i]->value, stacks[i]->count);

		fprintf(out, "\n%3zu. %.1f%%, %s\n", i + 1, percent(view, stacks[i]->weight),
			amount);
		write_stack(out, view, stacks[i]);
		rest -= stacks[i]->weight;
	}
	if (shown < view->stack_count) {
		fputc('\n', out);
		write_rest(out, view, view->stack_count - shown, "stack", rest);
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
		write_stacks(out, view,
			     view->by_count ? "Stacks with the most live blocks"
					    : "Largest stacks");
	} else {
		write_frames(out, view);
		write_stacks(out, view, "Hottest stacks");
	}
}
