#include "daemon/profile/ranking.h"

#include "common/hash.h"

#define NO_CALLER "(a thread's entry)"

struct tally {
	struct {
		const char *name, *thread; /* a thread has a row for each of its names */
		u32 pid, tid;
	} key;
	struct rank rank;
	const struct view_source *last_source;
	UT_hash_handle hh;
};

static struct profile_origin group_of(const struct view_source *source, enum grouping grouping)
{
	struct profile_origin origin = source->sample->origin;

	if (source->process)
		origin.process = source->process->service;
	if (grouping == BY_THREAD)
		return origin;
	return (struct profile_origin){ .process = grouping == BY_PROCESS ? origin.process : "",
					.thread = "",
					.pid = grouping == BY_PROCESS ? origin.pid : 0 };
}

static void count(struct tally **tallies, const struct view_source *source, struct rank rank)
{
	struct tally wanted = { .key = { rank.name, rank.origin.thread, rank.origin.pid,
					 rank.origin.tid } },
		     *tally;

	HASH_FIND(hh, *tallies, &wanted.key, sizeof(wanted.key), tally);
	if (!tally) {
		tally = xmemdup(&wanted, sizeof(wanted));
		tally->rank = (struct rank){ .origin = rank.origin, .name = rank.name };
		HASH_ADD(hh, *tallies, key, sizeof(tally->key), tally);
	}
	tally->rank.self += rank.self;
	/* A recursive frame counts once in each stack. */
	tally->rank.total += tally->last_source == source ? 0 : rank.total;
	tally->last_source = source;
}

static int compare_rest(const struct rank *a, const struct rank *b)
{
	return strcmp(a->name, b->name) ?: COMPARE(a->origin.pid, b->origin.pid)
						   ?: COMPARE(a->origin.tid, b->origin.tid) ?: strcmp(a->origin.thread, b->origin.thread);
}

static int compare_by_self(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: compare_rest(a, b);
}

static int compare_by_total(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: COMPARE(b->self, a->self) ?: compare_rest(a, b);
}

static ranking sort_tallies(struct tally *tallies, bool by_total)
{
	ranking ranks = { 0 };

	for (const struct tally *tally = tallies; tally; tally = tally->hh.next)
		vec_push(&ranks, tally->rank);
	hash_free(tallies, free);
	vec_sort(&ranks, by_total ? compare_by_total : compare_by_self);
	return ranks;
}

#define for_each_source(stack, source, view)                                          \
	for (const struct view_stack *(stack) = (view)->stacks;                       \
	     (stack) < (view)->stacks + (view)->stack_count; (stack)++)               \
		for (const struct view_source *(source) = (stack)->sources; (source); \
		     (source) = (source)->next)

ranking ranking_of(const struct view *view, struct rank_order order)
{
	struct tally *tallies = NULL;

	for_each_source(stack, source, view) {
		struct profile_origin group = group_of(source, order.grouping);
		u64 weight = view_sample_weight(view, source->sample);

		/* The names of processes and threads come first, and are no frames. */
		for (u32 level = stack->depth - source->sample->depth; level < stack->depth;
		     level++)
			count(&tallies, source,
			      (struct rank){ group, view->names[stack->frames[level]],
					     level + 1 == stack->depth ? weight : 0, weight });
	}
	return sort_tallies(tallies, order.by_total);
}

ranking ranking_of_callers(const struct view *view, struct rank_order order,
			   const struct rank *callee)
{
	struct tally *tallies = NULL;

	for_each_source(stack, source, view) {
		struct profile_origin group = group_of(source, order.grouping);
		u32 root = stack->depth - source->sample->depth, level = root;
		u64 weight = view_sample_weight(view, source->sample);
		bool is_leaf =
			strcmp(view->names[stack->frames[stack->depth - 1]], callee->name) == 0;

		while (level < stack->depth &&
		       strcmp(view->names[stack->frames[level]], callee->name) != 0)
			level++;
		if (level < stack->depth && group.pid == callee->origin.pid &&
		    group.tid == callee->origin.tid)
			count(&tallies, source,
			      (struct rank){ group,
					     level > root ? view->names[stack->frames[level - 1]]
							  : NO_CALLER,
					     is_leaf ? weight : 0, weight });
	}
	return sort_tallies(tallies, order.by_total);
}
