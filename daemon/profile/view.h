/*
 * A profile as the user asked to see it: frames have their written names, and stacks that read the
 * same are one. Every format is written from a view, so that names and totals agree between them.
 */
#pragma once

#include "daemon/profile/profile.h"

struct view_options {
	bool threads;  /* -t: a root for each thread */
	bool annotate; /* -a: suffixes that say how a Java frame ran */
	bool lines;    /* --lines */
	bool count;    /* --count: weigh leaks by blocks, not bytes */
};

/* One of the samples that were merged into a stack, with what its names leave out. */
struct view_source {
	const struct profile_sample *sample;
	const struct view_source *next;
};

struct view_stack {
	const u32 *frames; /* indexes into the view's names, the root first */
	u32 depth;	   /* never 0 */
	u64 weight;	   /* value or count, as the options chose; never 0 */
	u64 value;
	u64 count;
	const struct view_source *sources;
};

/* Read-only. The profile must outlive it, and must not change meanwhile. */
struct view {
	const struct profile *profile;
	bool by_count; /* weights are counts, not values */

	char **names; /* those that a stack uses, in the order of strcmp */
	size_t name_count;
	/* In the order of their frames, so stacks with the same callers are neighbours. */
	struct view_stack *stacks;
	size_t stack_count;

	/* Sums over the stacks. */
	u64 weight;
	u64 whole_weight;
	u64 value;
	u64 count;

	struct view_source *source_pool;
};

struct view *view_new(const struct profile *profile, const struct view_options *options);
void view_free(struct view *view);
DEFINE_SCOPED(view, struct view *, view_free)

static inline u64 view_sample_weight(const struct view *view, const struct profile_sample *sample)
{
	return view->by_count ? sample->count : sample->value;
}

static inline double view_percent(const struct view *view, u64 weight)
{
	return 100.0 * (double)weight / (double)view->weight;
}

/* The sum of the trends of a stack's sources. */
struct trend view_trend(const struct view_stack *stack);

/*
 * What the frame at @level of @stack (0 is the root) was in @source. Sources may differ: without
 * annotation, a method has one name whether it was interpreted, compiled or inlined.
 */
enum frame_kind view_frame_kind(const struct view *view, const struct view_stack *stack,
				const struct view_source *source, u32 level);
