#include "daemon/formats/stack_text.h"

#include "common/text.h"

/* Recursion through up to this many frames is collapsed, once it repeats this often. */
#define MAX_CYCLE_FRAMES 16
#define MIN_REPEATS 3

/* A stack that is still long keeps this many lines at each end, and from its first Java frame. */
#define LEAF_LINES 24
#define ROOT_LINES 8
#define JAVA_LINES 8
#define MIN_HIDDEN_LINES 4

#define INDENT "        "

/* @repeats times the same @length frames, from @level towards the root. */
struct run {
	u32 level;
	u32 length;
	u32 repeats;
	bool is_shown;
};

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
	return frame_kind_is_java(view_frame_kind(view, stack, stack->sources, run->level));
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

void stack_text_write(FILE *out, const struct view *view, const struct view_stack *stack)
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

void stack_text_write_rest(FILE *out, const struct view *view, size_t count, const char *noun,
			   u64 weight)
{
	fprintf(out, "%s more %s%s left out, with %.1f%% of the total.", text_count(count).text,
		noun, count == 1 ? " is" : "s are", view_percent(view, weight));
}
