#include "daemon/formats/facts/wait_facts.h"

#include "common/text.h"
#include "daemon/formats/facts/pause_facts.h"
#include "daemon/profile/frame_owner.h"
#include "daemon/profile/service_name.h"

#define OTHER_MOMENTS 3

static const struct named_frame *frame_at(const struct view *view, const struct view_trace *trace,
					  u32 level)
{
	return profile_frame(view->profile, trace->sample->frames[level]);
}

static bool is_java(const struct view *view, const struct view_trace *trace, u32 level)
{
	return frame_kind_is_java(frame_at(view, trace, level)->kind);
}

/*
 * Takes the frames below @end. A Java stack is told from the program's call into the JDK on, since
 * that is ReentrantLock.lock or Socket.read, and all that it calls is the same for every caller.
 */
static struct wait_place place_of(const struct view *view, const struct view_trace *trace, u32 end)
{
	struct wait_place place = { 0 };
	u32 java_end = 0, own_end = 0;

	for (u32 level = 0; level < end; level++) {
		if (!is_java(view, trace, level))
			continue;
		if (ownership_of(frame_at(view, trace, level)) > OWNED_BY_JDK)
			own_end = level + 1;
		if (!own_end || java_end <= own_end)
			java_end = level + 1;
		if (own_end == level + 1)
			java_end = own_end;
	}
	for (u32 level = java_end ?: end; level-- > 0 && place.count < WAIT_PLACE_FRAMES;) {
		enum frame_kind kind = frame_at(view, trace, level)->kind;

		if (java_end ? frame_kind_is_java(kind) || kind == FRAME_MARKER
			     : kind != FRAME_KERNEL)
			place.names[place.count++] = trace->names[level];
	}
	return place;
}

static struct wait_group group_of(const struct view *view, const struct view_wait *wait)
{
	u32 depth = wait->waiter.sample->depth;
	const char *leaf = depth ? wait->waiter.names[depth - 1] : "";
	bool is_awaited = depth && (profile_info(view->profile)->event == EVENT_LOCK ||
				    strcmp(leaf, PROFILE_RUN_QUEUE_NAME) == 0);

	return (struct wait_group){
		.awaited = is_awaited ? leaf : NULL,
		.place = place_of(view, &wait->waiter, depth - is_awaited),
		.holder_place = place_of(view, &wait->holder, wait->holder.sample->depth),
	};
}

/* A view stores each name once. */
static bool is_same_place(const struct wait_place *a, const struct wait_place *b)
{
	return memcmp(a->names, b->names, sizeof(a->names)) == 0;
}

static bool belongs(const struct wait_group *group, const struct wait_group *own,
		    const struct long_wait *wait)
{
	const struct long_wait *first = group->waits.items[0]->wait;

	return group->awaited == own->awaited && is_same_place(&group->place, &own->place) &&
	       is_same_place(&group->holder_place, &own->holder_place) &&
	       first->is_routine == wait->is_routine && first->is_for_lock == wait->is_for_lock &&
	       first->waiter.origin.pid == wait->waiter.origin.pid &&
	       (first->holder.depth || first->holder.origin.tid == wait->holder.origin.tid);
}

wait_group_list wait_groups_of(const struct view *view)
{
	wait_group_list groups = { 0 };

	for (size_t i = 0; i < view->wait_count; i++) {
		struct wait_group own = group_of(view, &view->waits[i]);
		size_t index = 0;

		while (index < groups.count &&
		       !belongs(&groups.items[index], &own, view->waits[i].wait))
			index++;
		if (index == groups.count)
			vec_push(&groups, own);
		vec_push(&groups.items[index].waits, &view->waits[i]);
	}
	return groups;
}

void scoped_wait_groups(wait_group_list *groups)
{
	vec_for_each(group, groups)
		vec_free(&group->waits);
	vec_free(groups);
}

char *wait_fact_time(const struct view *view, const struct wait_group *group)
{
	const struct long_wait *wait = group->waits.items[0]->wait;
	u64 start_ns = profile_info(view->profile)->start_unix_ns;
	SCOPED(free)
	char *offset =
		wait->began_earlier || wait->unix_ns < start_ns
			? xstrdup("")
			: xasprintf(" (%.1f s in)", (double)(wait->unix_ns - start_ns) / NS_PER_S);

	return xasprintf("%s%s from %s%s%s%s",
			 wait->began_earlier || wait->goes_on ? "at least " : "",
			 text_duration(wait->duration_ns).text,
			 wait->began_earlier ? "before " : "", pause_fact_clock(wait->unix_ns).text,
			 offset, wait->goes_on ? ", and not over" : "");
}

char *wait_fact_waiter(const struct view *view, const struct wait_group *group)
{
	const struct long_wait *wait = group->waits.items[0]->wait;
	const struct profile_origin *origin = &wait->waiter.origin;
	SCOPED(free) char *service = service_name_of(origin);
	SCOPED(free)
	char *process = profile_totals(view->profile).processes > 1
				? xasprintf("%s, pid %u, ", service, origin->pid)
				: xstrdup("");
	bool has_class = wait->is_for_lock && group->awaited;

	return xasprintf("\"%s\" (%stid %u) waited%s%s%s", origin->thread, process, origin->tid,
			 wait->is_for_lock ? " for a lock"
			 : group->awaited  ? " for a CPU"
					   : "",
			 has_class ? " of class " : "", has_class ? group->awaited : "");
}

char *wait_fact_holder(const struct wait_group *group)
{
	const struct long_wait *wait = group->waits.items[0]->wait;
	const struct profile_origin *origin = &wait->holder.origin;

	if (!wait->is_for_lock)
		return NULL;
	if (!origin->tid)
		return xstrdup("The holder is not known");

	/* The holder of a lock that is still held is looked up only now and then. */
	bool is_partial = wait->held_ns < wait->duration_ns / 2 && !wait->goes_on;
	SCOPED(free)
	char *extent = wait->has_other_holders ? xstrdup(" among others")
		       : is_partial	       ? xstrdup(" for at least a part of that time")
					       : xstrdup("");

	return xasprintf("Held by \"%s\" (tid %u)%s, %s", origin->thread, origin->tid, extent,
			 group->holder_place.count ? "which was in" : "whose stack is not known");
}

/* Waits that overlap are one stall. It is told by the longest of them. */
struct stall {
	const struct long_wait *longest;
	size_t wait_count;
};

typedef VEC(struct stall) stall_list;

static stall_list stalls_of(const struct wait_group *group)
{
	stall_list stalls = { 0 };

	vec_for_each(shown, &group->waits) {
		const struct long_wait *wait = (*shown)->wait;
		size_t index = 0;

		while (index < stalls.count &&
		       !long_wait_overlaps(stalls.items[index].longest, wait->unix_ns,
					   long_wait_end_ns(wait)))
			index++;
		if (index == stalls.count)
			vec_push(&stalls, { .longest = wait });
		stalls.items[index].wait_count++;
	}
	return stalls;
}

static void write_other_stalls(FILE *out, const stall_list *stalls, bool may_be_more)
{
	size_t count = stalls->count - 1;

	fprintf(out, "%s%zu more stall%s like it%s", may_be_more ? "At least " : "", count,
		count == 1 ? "" : "s", count > OTHER_MOMENTS ? ", such as" : ":");
	for (size_t i = 1; i <= MIN(count, OTHER_MOMENTS); i++) {
		const struct long_wait *wait = stalls->items[i].longest;

		fprintf(out, "%s %s%s from %s", i > 1 ? "," : "",
			wait->began_earlier || wait->goes_on ? "at least " : "",
			text_duration(wait->duration_ns).text,
			pause_fact_clock(wait->unix_ns).text);
	}
}

char *wait_fact_others(const struct view *view, const struct wait_group *group)
{
	stall_list stalls = stalls_of(group);
	SCOPED(free) struct stall *first = stalls.items;

	if (!first || group->waits.count == 1)
		return NULL;

	size_t fellows = first->wait_count - 1, size;
	bool may_be_more = profile_long_waits(view->profile)->dropped_ns;
	char *text;
	FILE *out = xopen_memstream(&text, &size);

	if (fellows)
		fprintf(out, "%s%zu more wait%s at the same time%s", may_be_more ? "At least " : "",
			fellows, fellows == 1 ? "" : "s", stalls.count > 1 ? ". " : "");
	if (stalls.count > 1)
		write_other_stalls(out, &stalls, may_be_more);
	fclose(out);
	return text;
}

char *wait_fact_dropped(const struct view *view)
{
	u64 dropped_ns = view->before_profile ? 0 : profile_long_waits(view->profile)->dropped_ns;

	return dropped_ns ? xasprintf("The list had no room for some waits of up to %s.",
				      text_duration(dropped_ns).text)
			  : NULL;
}
