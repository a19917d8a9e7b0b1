#include "daemon/formats/wait_report.h"

#include "daemon/formats/facts/wait_facts.h"

#define SHOWN_GROUPS 5
#define SHOWN_ROUTINE_GROUPS 3
#define PAGE_GROUPS 30

static bool is_routine(const struct wait_group *group)
{
	return group->waits.items[0]->wait->is_routine;
}

static void write_place(FILE *out, const struct wait_place *place)
{
	for (u32 i = 0; i < place->count; i++)
		fprintf(out, "        %s\n", place->names[i]);
}

static void write_group(FILE *out, const struct view *view, const struct wait_group *group,
			size_t rank)
{
	SCOPED(free) char *time = wait_fact_time(view, group);
	SCOPED(free) char *waiter = wait_fact_waiter(view, group);
	SCOPED(free) char *holder = wait_fact_holder(group);
	SCOPED(free) char *others = wait_fact_others(view, group);

	fprintf(out, "\n%3zu. %s\n     %s in\n", rank, time, waiter);
	write_place(out, &group->place);
	if (holder)
		fprintf(out, "     %s\n", holder);
	write_place(out, &group->holder_place);
	if (others)
		fprintf(out, "     %s\n", others);
}

static void write_call(FILE *out, const struct wait_place *place)
{
	for (u32 i = 0; i < MIN(place->count, 2); i++)
		fprintf(out, "%s %s", i ? ", from" : "", place->names[i]);
}

static void write_in_line(FILE *out, const struct view *view, const struct wait_group *group)
{
	SCOPED(free) char *time = wait_fact_time(view, group);
	SCOPED(free) char *waiter = wait_fact_waiter(view, group);
	SCOPED(free) char *holder = wait_fact_holder(group);

	fprintf(out, "%s: %s in", time, waiter);
	write_call(out, &group->place);
	if (holder)
		fprintf(out, ". %s", holder);
	write_call(out, &group->holder_place);
}

char *wait_report_longest(const struct profile *profile, struct view_options options)
{
	if (!profile_long_waits(profile)->waits.count)
		return NULL;
	options.only_waits = true;

	SCOPED(view) struct view *view = view_new(profile, &options);
	struct error ignored;

	if (view_check(view, &ignored) < 0 || !view->wait_count || view->waits->wait->is_routine)
		return NULL;

	SCOPED(wait_groups) wait_group_list groups = wait_groups_of(view);
	char *text;
	size_t size;
	FILE *out = xopen_memstream(&text, &size);

	write_in_line(out, view, groups.items);
	fclose(out);
	return text;
}

bool wait_report_has_stall(const struct view *view)
{
	for (size_t i = 0; i < view->wait_count; i++) {
		const struct long_wait *wait = view->waits[i].wait;

		if (!wait->is_routine && !(wait->began_earlier && wait->goes_on))
			return true;
	}
	return false;
}

void wait_report_write(FILE *out, const struct view *view)
{
	SCOPED(wait_groups) wait_group_list groups = wait_groups_of(view);
	SCOPED(free) char *dropped = wait_fact_dropped(view);
	size_t stalls = 0, routines = 0, left_out = 0;

	if (groups.count || dropped)
		fputs("\nLongest single waits (those of idle threads are left out)\n", out);
	vec_for_each(group, &groups) {
		if (!is_routine(group) && stalls < SHOWN_GROUPS) {
			write_group(out, view, group, ++stalls);
		} else if (is_routine(group) && routines < SHOWN_ROUTINE_GROUPS) {
			if (!routines++)
				fputs("\n  Of threads that waited most of the time, or since "
				      "before the start:\n",
				      out);
			fputs("     ", out);
			write_in_line(out, view, group);
			fputc('\n', out);
		} else {
			left_out += group->waits.count;
		}
	}
	if (left_out)
		fprintf(out, "\nThe json format lists %zu more.", left_out);
	if (dropped)
		fprintf(out, "%s%s", left_out ? " " : "\n", dropped);
	if (left_out || dropped)
		fputc('\n', out);
}

static json_t *describe_frames(const struct view_trace *trace)
{
	json_t *frames = json_array();

	for (u32 level = 0; level < trace->sample->depth; level++)
		json_array_append_new(frames, json_string(trace->names[level]));
	return frames;
}

static json_t *describe_holder(const struct view_wait *shown)
{
	const struct long_wait *wait = shown->wait;

	if (!wait->holder.origin.tid)
		return NULL;
	return json_pack("{ss sI sI sb so?}", "thread", wait->holder.origin.thread, "tid",
			 (json_int_t)wait->holder.origin.tid, "held_ns", (json_int_t)wait->held_ns,
			 "among_others", wait->has_other_holders, "frames",
			 wait->holder.depth ? describe_frames(&shown->holder) : NULL);
}

static json_t *describe_wait(const struct view_wait *shown)
{
	const struct long_wait *wait = shown->wait;
	const struct profile_origin *origin = &wait->waiter.origin;

	return json_pack("{sI sI sb sb sb sb sI sI ss so so?}", "start_unix_ns",
			 (json_int_t)wait->unix_ns, "duration_ns", (json_int_t)wait->duration_ns,
			 "began_earlier", wait->began_earlier, "goes_on", wait->goes_on,
			 "is_routine", wait->is_routine, "is_for_lock", wait->is_for_lock, "pid",
			 (json_int_t)origin->pid, "tid", (json_int_t)origin->tid, "thread",
			 origin->thread, "frames", describe_frames(&shown->waiter), "holder",
			 describe_holder(shown));
}

void wait_report_put(json_t *object, const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	u64 dropped_ns = profile_long_waits(view->profile)->dropped_ns;

	if (!event_has_long_waits(info->event) || info->has_stacks_only || view->before_profile)
		return;

	json_t *waits = json_array();

	for (size_t i = 0; i < view->wait_count; i++)
		json_array_append_new(waits, describe_wait(&view->waits[i]));
	json_object_set_new(object, "longest_waits", waits);
	json_object_set_new(object, "unlisted_wait_ns",
			    dropped_ns ? json_integer((json_int_t)dropped_ns) : json_null());
}

static json_t *describe_place(const struct wait_place *place)
{
	json_t *names = json_array();

	for (u32 i = 0; i < place->count; i++)
		json_array_append_new(names, json_string(place->names[i]));
	return names;
}

json_t *wait_report_for_page(const struct view *view)
{
	SCOPED(wait_groups) wait_group_list groups = wait_groups_of(view);
	SCOPED(free) char *dropped = wait_fact_dropped(view);
	json_t *list = json_array();

	for (size_t i = 0; i < MIN(groups.count, PAGE_GROUPS); i++) {
		const struct wait_group *group = &groups.items[i];
		SCOPED(free) char *time = wait_fact_time(view, group);
		SCOPED(free) char *waiter = wait_fact_waiter(view, group);
		SCOPED(free) char *holder = wait_fact_holder(group);
		SCOPED(free) char *others = wait_fact_others(view, group);

		json_array_append_new(
			list, json_pack("{ss ss so ss? so ss? sb}", "time", time, "waiter", waiter,
					"place", describe_place(&group->place), "holder", holder,
					"holderPlace", describe_place(&group->holder_place),
					"others", others, "isRoutine", is_routine(group)));
	}
	return json_pack("{so ss?}", "groups", list, "dropped", dropped);
}
