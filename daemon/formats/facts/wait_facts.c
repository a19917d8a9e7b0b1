#include "daemon/formats/facts/wait_facts.h"

#include <time.h>

#include "common/text.h"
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

static struct short_text clock_text(u64 unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct short_text out;
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	snprintf(out.text, sizeof(out.text), "%02u:%02u:%02u.%03llu", (u8)local.tm_hour,
		 (u8)local.tm_min, (u8)local.tm_sec, unix_ns % NS_PER_S / NS_PER_MS);
	return out;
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

	return xasprintf(
		"%s%s from %s%s%s%s", wait->began_earlier || wait->goes_on ? "at least " : "",
		text_duration(wait->duration_ns).text, wait->began_earlier ? "before " : "",
		clock_text(wait->unix_ns).text, offset, wait->goes_on ? ", and not over" : "");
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

char *wait_fact_others(const struct wait_group *group)
{
	const struct long_wait *told[OTHER_MOMENTS + 1] = { group->waits.items[0]->wait };
	size_t count = group->waits.count - 1, told_count = 1, size;
	char *text;

	if (!count)
		return NULL;

	FILE *out = xopen_memstream(&text, &size);

	fprintf(out, "%zu more like it", count);
	for (size_t i = 1; i <= count && told_count <= OTHER_MOMENTS; i++) {
		const struct long_wait *wait = group->waits.items[i]->wait;
		bool is_news = true;

		for (size_t k = 0; k < told_count; k++)
			is_news &= !long_wait_overlaps(wait, told[k]->unix_ns,
						       long_wait_end_ns(told[k]));
		if (!is_news)
			continue;
		fprintf(out, "%s %s from %s",
			told_count > 1 ? ","
			: count > 1    ? ", such as"
				       : ":",
			text_duration(wait->duration_ns).text, clock_text(wait->unix_ns).text);
		told[told_count++] = wait;
	}
	if (told_count == 1)
		fputs(", at the same time", out);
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
