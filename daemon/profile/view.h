/*
 * A profile as the user asked to see it: frames have their written names, and stacks that read the
 * same are one. Every format is written from a view, so that names and totals agree between them.
 */
#pragma once

#include "common/arena.h"
#include "daemon/profile/process_groups.h"

#define VIEW_MAX_FILTERS 64
/* A stack that never held this much adds little to any peak. */
#define VIEW_MIN_EMPTIED_BYTES (256 << 10)

struct view_filter {
	const char *pattern; /* see pattern.h */
	bool excludes;
};

struct view_options {
	bool threads;	 /* -t: a root for each thread */
	bool pools;	 /* --pools: a root for each thread pool, above that of -t */
	bool annotate;	 /* -a: suffixes that say how a Java frame ran */
	bool lines;	 /* --lines */
	bool signatures; /* --signatures */
	bool java;	 /* --java: without the JVM's frames below and between Java frames */
	bool no_idle;	 /* --no-idle */
	bool by_total;	 /* --sort total */
	bool count;	 /* --count: weigh leaks by blocks, not bytes */
	bool absolute;	 /* --absolute: a diff is not normalized */
	bool only_waits; /* it has no stacks, which can take long to merge */
	bool by_service; /* several processes have their groups as roots, and not their names */
	/* A stack stays if a frame matches some -I, or there is none, and no frame matches a -X. */
	struct view_filter filters[VIEW_MAX_FILTERS];
	size_t filter_count;
};

/* One of the samples that were merged into a stack, with what its names leave out. */
struct view_source {
	const struct profile_sample *sample;
	const struct process_group *process; /* NULL unless there are several processes */
	const struct view_source *next;
};

struct view_stack {
	const u32 *frames; /* indexes into the view's names, the root first */
	u32 depth;	   /* never 0 */
	u32 shared_depth;  /* see view_shared_depth() */
	u64 weight;	   /* value or count, as the options chose; 0 in a diff, or if emptied */
	u64 before;	   /* in a diff, its weight in the earlier profile, not scaled */
	u64 value;
	u64 count;
	const struct view_source *sources; /* in a diff, the later profile's, so maybe none */
};

/* A stack that need not be among the view's, so it has names of its own. The root is first. */
struct view_trace {
	const char **names;
	const struct profile_sample *sample; /* which has each name's frame, and the depth */
};

struct view_wait {
	const struct long_wait *wait;
	struct view_trace waiter, holder;
};

/* Read-only. The profile must outlive it, and must not change meanwhile. */
struct view {
	const struct profile *profile;
	struct event_type event;
	bool by_count;		/* weights are counts, not values */
	struct measure measure; /* of the weights */
	bool by_total;		/* tables of frames are in the order of totals, not of self */
	bool shows_signatures;
	bool lacks_signatures; /* they were asked for, and a profile was recorded without them */
	bool has_findings;     /* it is of leaks, with the trends that verdicts need */

	/* A diff has the stacks of both profiles. What is not named `before` is the later one's. */
	const struct profile *before_profile; /* NULL unless it is a diff */
	bool is_normalized;		      /* `before` counts as scaled to the same total */
	/* What `before` is multiplied by: for the same total, or else for the same interval. */
	struct view_ratio {
		u64 numerator, denominator;
	} before_scale;

	const char **names; /* those that a stack uses, in the order of strcmp */
	u8 *kinds; /* an enum frame_kind for each name; FRAME_JAVA if it ran in several ways */
	size_t name_count;
	/* In the order of their frames, so stacks with the same callers are neighbours. */
	struct view_stack *stacks;
	size_t stack_count;
	/* So many more follow them, in no order: a leak report's stacks that weigh nothing by now.
	 */
	size_t emptied_count;

	/* The long waits whose own stacks pass the filters, by rank. A diff has none. */
	struct view_wait *waits;
	size_t wait_count;

	struct process_groups processes; /* empty unless there are several */

	/* Sums over the stacks. */
	u64 weight;
	u64 before;
	u64 whole_weight, whole_before;
	u64 value;
	u64 count;

	u64 filtered_weight, filtered_before; /* what -I, -X and --no-idle left out */
	const char *filter_flags;	      /* which of those were given, for a message */
	struct error filter_error;	      /* see view_check() */

	struct profile *java_profiles[2]; /* what the profiles above point to, with --java */
	struct view_source *source_pool;
	struct arena frame_pool, name_pool;
};

/* Reads "self" or "total". Fails with -EINVAL. */
int view_parse_sort(const char *column, bool *by_total, struct error *err);

struct view *view_new(const struct profile *profile, const struct view_options *options);
struct view *view_new_diff(const struct profile *before, const struct profile *after,
			   const struct view_options *options);
/* Fails with -EINVAL if a pattern of -I or -X hit its limit. Such a view must not be shown. */
int view_check(const struct view *view, struct error *err);
void view_free(struct view *view);
DEFINE_SCOPED(view, struct view *, view_free)

static inline u64 view_sample_weight(const struct view *view, const struct profile_sample *sample)
{
	return view->by_count ? sample->count : sample->value;
}

/* The index of its sample in the profile. */
static inline u32 view_source_index(const struct view *view, const struct view_source *source)
{
	return source - view->source_pool;
}

static inline double view_percent(const struct view *view, u64 weight)
{
	return view->weight ? 100.0 * (double)weight / (double)view->weight : 0;
}

static inline struct short_text view_brief(const struct view *view, u64 weight)
{
	return measure_brief(&view->measure, weight);
}

/* The time that a weight of 1 stands for in @profile, or 0 if it is no time or is not known. */
u64 view_weight_ns(const struct view *view, const struct profile *profile);
/* An earlier weight in the later profile's terms, rounded. */
u64 view_scale_before(const struct view *view, u64 before);
/* @weight less the scaled @before, not rounded. It is exactly 0 if nothing changed. */
double view_change(const struct view *view, u64 before, u64 weight);

/* How many frames the stack at @index has in common with the one before it. */
static inline u32 view_shared_depth(const struct view *view, size_t index)
{
	return view->stacks[index].shared_depth;
}

/*
 * What the frame at @level of @stack (0 is the root) was in @source. Sources may differ: without
 * annotation, a method has one name whether it was interpreted, compiled or inlined.
 */
enum frame_kind view_frame_kind(const struct view *view, const struct view_stack *stack,
				const struct view_source *source, u32 level);
