#include "daemon/profile/process_groups.h"

#include "daemon/profile/service_name.h"

/* Of a program with more processes than this, only those with one part in so many stand alone. */
#define FEW_PROCESSES 8
#define HEAVY_PARTS 20

enum {
	SIDE_AFTER = 1,
	SIDE_BEFORE = 2,
	BOTH_SIDES = SIDE_AFTER | SIDE_BEFORE,
};

/* A member under the names by which it is sorted and grouped. */
struct entry {
	struct process_member *member;
	const char *service, *program;
};

typedef VEC(struct entry) entry_list;

/* A profile stores each name and set of labels once. */
static u32 hash_of(const struct profile_origin *origin)
{
	u64 key[] = { (uintptr_t)origin->process, (uintptr_t)origin->labels, origin->pid };

	return id_hash(key, sizeof(key));
}

static bool is_same_member(const struct profile_origin *a, const struct profile_origin *b)
{
	return a->pid == b->pid && a->process == b->process && a->labels == b->labels;
}

static u32 find_member(const struct process_groups *groups, const struct profile_origin *origin)
{
	return id_table_find(&groups->member_table, hash_of(origin), id,
			     is_same_member(&groups->members.items[id].origin, origin));
}

static void add_members(struct process_groups *groups, const struct profile *profile, u8 side)
{
	const struct profile_sample *sample;

	for (size_t i = 0; (sample = profile_sample(profile, i)); i++) {
		if (!sample->origin.pid)
			continue;

		u32 index = find_member(groups, &sample->origin);

		if (index == ID_NONE) {
			index = groups->members.count;
			id_table_add(&groups->member_table, hash_of(&sample->origin), index);
			vec_push(&groups->members,
				 { sample->origin, .labels = sample->origin.labels });
		}
		groups->members.items[index].value += sample->value;
		groups->members.items[index].sides |= side;
	}
}

static const char *main_class_of(const struct process_member *member)
{
	return label_value(member->labels, LABEL_MAIN_CLASS);
}

static int compare_processes(const struct process_member *a, const struct process_member *b)
{
	return COMPARE(a->sides, b->sides) ?: COMPARE(a->origin.pid, b->origin.pid)
		       ?: strcmp(a->origin.process, b->origin.process);
}

static int compare_fullest_first(const void *left, const void *right)
{
	const struct process_member *a = ((const struct entry *)left)->member;
	const struct process_member *b = ((const struct entry *)right)->member;

	return compare_processes(a, b) ?: strcmp(main_class_of(b), main_class_of(a));
}

/* A JVM has no main class in its first samples, which come before it has loaded libjvm. */
static void name_members(entry_list *entries)
{
	const struct process_member *last = NULL;

	vec_sort(entries, compare_fullest_first);
	vec_for_each(entry, entries) {
		struct process_member *member = entry->member;
		struct profile_origin origin = member->origin;

		if (last && !compare_processes(last, member) && !*main_class_of(member) &&
		    *main_class_of(last))
			origin.labels = member->labels = last->labels;
		entry->service = member->service = service_name_of(&origin);
		entry->program = member->program = service_program_of(&origin);
		last = member;
	}
}

static int compare_names(const struct entry *a, const struct entry *b)
{
	return strcmp(a->service, b->service) ?: strcmp(a->program, b->program);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return compare_names(a, b) ?: COMPARE(a->member->origin.pid, b->member->origin.pid);
}

/* The first entry from @first on, and before @end, that has other names. */
static struct entry *end_of_names(struct entry *first, const struct entry *end)
{
	struct entry *entry = first;

	while (entry < end && !compare_names(entry, first))
		entry++;
	return entry;
}

/* The same for another pid. Sets @value to the process's. */
static struct entry *end_of_process(struct entry *first, const struct entry *end, u64 *value)
{
	struct entry *entry = first;

	for (*value = 0; entry < end && entry->member->origin.pid == first->member->origin.pid;
	     entry++)
		*value += entry->member->value;
	return entry;
}

static u32 add_group(struct process_groups *groups, const struct entry *entry)
{
	vec_push(&groups->list,
		 { .service = xstrdup(entry->service), .program = xstrdup(entry->program) });
	return groups->list.count - 1;
}

/* Makes the groups of one program of one service. */
static void group_by_pid(struct process_groups *groups, struct entry *first, struct entry *end)
{
	u32 light = ID_NONE, count = 0;
	u64 total = 0, value;

	for (struct entry *entry = first; entry < end; count++, total += value)
		entry = end_of_process(entry, end, &value);
	while (first < end) {
		struct entry *next = end_of_process(first, end, &value);
		bool is_light = count > FEW_PROCESSES && value <= total / HEAVY_PARTS;
		u32 index = is_light && light != ID_NONE ? light : add_group(groups, first);
		struct process_group *group = &groups->list.items[index];

		light = is_light ? index : light;
		group->pid = group->process_count++ ? 0 : first->member->origin.pid;
		for (; first < next; first++)
			first->member->group = index;
	}
}

static void group_one_profile(struct process_groups *groups, entry_list *entries)
{
	struct entry *end = entries->items + entries->count;

	vec_sort(entries, compare_entries);
	for (struct entry *first = entries->items, *next; first < end; first = next) {
		next = end_of_names(first, end);
		group_by_pid(groups, first, next);
	}
	vec_for_each(group, &groups->list)
		group->name = group->pid ? xasprintf("[%s pid=%u]", group->program, group->pid)
					 : xasprintf("[%s, %s processes]", group->program,
						     text_count(group->process_count).text);
}

/* The names by which the sides of a diff are paired, from the most telling to the least. */
enum pairing {
	BY_SERVICE_AND_PROGRAM,
	BY_SERVICE,	 /* the jar has a version in its name */
	BY_PROGRAM,	 /* it runs in another container, or as another instance of its unit */
	BY_PROCESS_NAME, /* the service is named after such a jar */
	PAIRING_COUNT,
};

static void rename_entries(struct entry *first, const struct entry *end, enum pairing pairing)
{
	for (struct entry *entry = first; entry < end; entry++) {
		const struct process_member *member = entry->member;

		entry->program = pairing == BY_SERVICE_AND_PROGRAM || pairing == BY_PROGRAM
					 ? member->program
					 : member->origin.process;
		entry->service = pairing <= BY_SERVICE ? member->service : entry->program;
	}
}

/* Moves the entries whose names are on both sides to the front, and returns the first other. */
static struct entry *take_pairs(struct entry *first, struct entry *end)
{
	struct entry *unpaired = first;

	qsort(first, end - first, sizeof(*first), compare_entries);
	for (struct entry *next; first < end; first = next) {
		u8 sides = 0;

		next = end_of_names(first, end);
		for (const struct entry *entry = first; entry < next; entry++)
			sides |= entry->member->sides;
		for (; sides == BOTH_SIDES && first < next; first++, unpaired++) {
			struct entry paired = *first;

			*first = *unpaired;
			*unpaired = paired;
		}
	}
	return unpaired;
}

static void group_two_profiles(struct process_groups *groups, entry_list *entries)
{
	struct entry *unpaired = entries->items, *end = entries->items + entries->count;

	for (enum pairing pairing = 0; pairing < PAIRING_COUNT; pairing++) {
		rename_entries(unpaired, end, pairing);
		unpaired = take_pairs(unpaired, end);
	}
	rename_entries(unpaired, end, BY_SERVICE_AND_PROGRAM);
	vec_sort(entries, compare_entries);
	vec_for_each(entry, entries)
		entry->member->group = entry == entries->items || compare_names(entry - 1, entry)
					       ? add_group(groups, entry)
					       : groups->list.count - 1;
	vec_for_each(group, &groups->list)
		if (strcmp(group->service, group->program) != 0)
			group->name = xasprintf("[%s]", group->program);
}

void process_groups_fill(struct process_groups *groups, const struct profile *before,
			 const struct profile *after)
{
	entry_list entries = { 0 };

	add_members(groups, after, SIDE_AFTER);
	if (before)
		add_members(groups, before, SIDE_BEFORE);
	vec_for_each(member, &groups->members)
		vec_push(&entries, { .member = member });
	if (!entries.count)
		return;
	name_members(&entries);
	(before ? group_two_profiles : group_one_profile)(groups, &entries);
	vec_free(&entries);
}

void process_groups_clear(struct process_groups *groups)
{
	vec_for_each(group, &groups->list) {
		free(group->service);
		free(group->program);
		free(group->name);
	}
	vec_for_each(member, &groups->members) {
		free(member->service);
		free(member->program);
	}
	vec_free(&groups->list);
	vec_free(&groups->members);
	id_table_free(&groups->member_table);
}

struct process_group *process_groups_find(const struct process_groups *groups,
					  const struct profile_origin *origin)
{
	u32 index = find_member(groups, origin);

	return index == ID_NONE ? NULL : &groups->list.items[groups->members.items[index].group];
}
