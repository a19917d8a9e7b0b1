#include "daemon/profile/frame_weights.h"

#include <math.h>

#include "common/vec.h"
#include "daemon/profile/frame_owner.h"

static int compare_by_self(const void *left, const void *right)
{
	const struct frame_weight *a = left, *b = right;
	int by_change = COMPARE(fabs(b->self_change), fabs(a->self_change))
				?: COMPARE(fabs(b->total_change), fabs(a->total_change));
	int by_weight = COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total);

	return by_change ?: by_weight ?: COMPARE(a->name, b->name);
}

static int compare_by_total(const void *left, const void *right)
{
	const struct frame_weight *a = left, *b = right;

	return COMPARE(fabs(b->total_change), fabs(a->total_change))
		       ?: COMPARE(fabs(b->self_change), fabs(a->self_change))
		       ?: COMPARE(b->total, a->total) ?: compare_by_self(left, right);
}

/* NULL if the stack has none. */
static struct frame_weight *innermost_method(struct frame_weight *frames,
					     const struct view_stack *stack)
{
	for (u32 level = stack->depth; level-- > 0;)
		if (frames[stack->frames[level]].is_applications)
			return &frames[stack->frames[level]];
	return NULL;
}

struct frame_weight *frame_weights_of(const struct view *view)
{
	struct frame_weight *frames = xcalloc(view->name_count, sizeof(*frames));
	SCOPED(free)
	const struct view_stack **seen_in = xcalloc(view->name_count, sizeof(*seen_in));

	for (size_t i = 0; i < view->name_count; i++)
		frames[i].is_applications =
			ownership_of_time(&(struct named_frame){ view->names[i], "", 0,
								 .kind = view->kinds[i] }) ==
			OWNED_BY_APPLICATION;
	for (size_t i = 0; i < view->stack_count; i++) {
		const struct view_stack *stack = &view->stacks[i];
		struct frame_weight *method = innermost_method(frames, stack);
		struct frame_weight *leaf = &frames[stack->frames[stack->depth - 1]];

		for (const u32 *name = stack->frames; name < stack->frames + stack->depth; name++) {
			if (seen_in[*name] == stack)
				continue;
			seen_in[*name] = stack;
			frames[*name].total += stack->weight;
			frames[*name].total_before += stack->before;
		}
		leaf->self += stack->weight;
		leaf->self_before += stack->before;
		if (method)
			method->innermost += stack->weight;
	}
	for (struct frame_weight *frame = frames; frame < frames + view->name_count; frame++) {
		frame->name = frame - frames;
		if (!view->before_profile)
			continue;
		frame->self_change = view_change(view, frame->self_before, frame->self);
		frame->total_change = view_change(view, frame->total_before, frame->total);
	}
	qsort(frames, view->name_count, sizeof(*frames),
	      view->by_total ? compare_by_total : compare_by_self);
	return frames;
}
