#include "daemon/store/timeline.h"

#include <stdint.h>

#include "daemon/profile/service_name.h"
#include "daemon/store/filter.h"
#include "daemon/store/indexed_files.h"

/* A window opens a moment after the last one closed, and names are in whole milliseconds. */
#define SEAM_NS (50 * NS_PER_MS)
#define NO_POINT SIZE_MAX

/* One second of the file at hand, or all of it if it has no times. */
struct slot {
	struct timeline_point own;
	size_t point; /* NO_POINT if it is outside the range */
};

struct builder {
	struct timeline *timeline;
	const struct query *query;
	struct filter *filter; /* NULL if the query has none */
	u64 step_ns;	       /* points are joined within each multiple of this */
	VEC(struct slot) slots;
	struct timeline_point second; /* the last one, to which the next window may add */
};

void scoped_timeline(struct timeline *timeline)
{
	vec_for_each(band, &timeline->bands) {
		vec_for_each(member, &band->members) {
			free(member->name);
			free(member->main_class);
		}
		vec_free(&band->members);
		vec_free(&band->amounts);
		free(band->service);
	}
	vec_free(&timeline->bands);
	vec_free(&timeline->points);
	name_tally_clear(&timeline->ranking);
	for (int kind = 0; kind < NAMES_KIND_COUNT; kind++)
		name_tally_clear(&timeline->names[kind]);
}

static void raise_peak(struct timeline_point *point, double rate, u64 unix_ns)
{
	if (rate > point->peak_rate) {
		point->peak_rate = rate;
		point->peak_unix_ns = unix_ns;
	}
}

static void join(struct timeline_point *sum, const struct timeline_point *more)
{
	sum->start_unix_ns = sum->start_unix_ns ?: more->start_unix_ns;
	sum->end_unix_ns = MAX(sum->end_unix_ns, more->end_unix_ns);
	sum->sampled_ns += more->sampled_ns;
	sum->amount += more->amount;
	raise_peak(sum, more->peak_rate, more->peak_unix_ns);
}

struct timeline_point timeline_total(const struct timeline *timeline)
{
	struct timeline_point total = { 0 };

	vec_for_each(point, &timeline->points)
		join(&total, point);
	return total;
}

/* Steps go by the clock and not by the files, so that a merge changes no point. */
static bool can_join(const struct builder *builder, const struct timeline_point *last,
		     const struct timeline_point *next)
{
	return next->start_unix_ns <= last->end_unix_ns + SEAM_NS &&
	       last->start_unix_ns / builder->step_ns == (next->end_unix_ns - 1) / builder->step_ns;
}

static size_t add_to_points(struct builder *builder, const struct timeline_point *next)
{
	__auto_type points = &builder->timeline->points;

	if (points->count && can_join(builder, &points->items[points->count - 1], next))
		join(&points->items[points->count - 1], next);
	else
		vec_push(points, *next);
	return points->count - 1;
}

static void add_slot(struct builder *builder, u64 start_unix_ns, u64 end_unix_ns, u64 sampled_ns)
{
	struct slot slot = { { start_unix_ns, end_unix_ns, .sampled_ns = sampled_ns }, NO_POINT };

	if (sampled_ns && start_unix_ns < end_unix_ns &&
	    end_unix_ns > builder->query->since_unix_ns &&
	    start_unix_ns < builder->query->until_unix_ns)
		slot.point = add_to_points(builder, &slot.own);
	vec_push(&builder->slots, slot);
}

static void lay_out_slots(struct builder *builder, const struct indexed_file *file)
{
	const struct store_entry *entry = file->entry;

	builder->slots.count = 0;
	vec_for_each(row, &file->seconds.rows)
		add_slot(builder, MAX(row->unix_s * NS_PER_S, entry->start_unix_ns),
			 MIN((row->unix_s + 1) * NS_PER_S, entry->end_unix_ns), row->recorded_ns);
	if (!file->seconds.rows.count)
		add_slot(builder, entry->start_unix_ns, entry->end_unix_ns,
			 file->summary.duration_ns);
}

/* One sample in a sliver of a second is no peak, so a second counts as whole. */
static void add_slots_to_points(struct builder *builder)
{
	struct timeline_point *second = &builder->second;

	vec_for_each(slot, &builder->slots) {
		if (slot->point == NO_POINT)
			continue;

		struct timeline_point *point = &builder->timeline->points.items[slot->point];

		if (second->start_unix_ns / NS_PER_S != (slot->own.end_unix_ns - 1) / NS_PER_S)
			*second = (struct timeline_point){ 0 };
		join(second, &slot->own);
		point->amount += slot->own.amount;
		raise_peak(point, second->amount / (double)MAX(second->sampled_ns, NS_PER_S),
			   second->start_unix_ns);
	}
}

static void tally_names(struct name_tally *names, const struct profile_origin *origin,
			const char *service, double amount)
{
	const char *main_class = label_value(origin->labels, LABEL_MAIN_CLASS);
	SCOPED(free)
	char *jvm = *main_class ? xasprintf("%s (pid %u)", main_class, origin->pid) : NULL;

	name_tally_add(&names[NAMES_OF_SERVICES], service, amount);
	name_tally_add(&names[NAMES_OF_JVMS], jvm ?: "", amount);
	name_tally_add(&names[NAMES_OF_PROCESSES], origin->process, amount);
	name_tally_add(&names[NAMES_OF_PROCESSES], main_class, amount);
	name_tally_add(&names[NAMES_OF_UNITS], label_value(origin->labels, LABEL_UNIT), amount);
	name_tally_add(&names[NAMES_OF_CONTAINERS], label_value(origin->labels, LABEL_CONTAINER),
		       amount);
}

static int by_amount(const void *left, const void *right)
{
	const struct timeline_member *a = left, *b = right;

	return COMPARE(b->amount, a->amount) ?: COMPARE(a->pid, b->pid);
}

/* When there is no room, a process takes the place of the least busy one if it is busier. */
static struct timeline_member *find_member(struct timeline_band *band, u32 pid, double amount)
{
	vec_for_each(member, &band->members)
		if (member->pid == pid)
			return member;
	if (band->members.count < TIMELINE_MAX_MEMBERS) {
		vec_push(&band->members, { .pid = pid });
		return &band->members.items[band->members.count - 1];
	}

	struct timeline_member *least = &band->members.items[band->members.count - 1];

	band->has_more_members = true;
	if (least->amount >= amount)
		return NULL;
	free(least->name);
	free(least->main_class);
	*least = (struct timeline_member){ .pid = pid };
	return least;
}

static void add_member(struct timeline_band *band, const struct profile_origin *origin,
		       double amount)
{
	struct timeline_member *member = find_member(band, origin->pid, amount);

	if (!member)
		return;
	/* A JVM's first samples come before its main class is known. */
	if (!member->main_class || !*member->main_class) {
		free(member->name);
		free(member->main_class);
		member->name = xstrdup(origin->process);
		member->main_class = xstrdup(label_value(origin->labels, LABEL_MAIN_CLASS));
	}
	member->amount += amount;
	vec_sort(&band->members, by_amount);
}

/* NULL if there is no room for another. */
static struct timeline_band *add_to_band(struct timeline *timeline,
					 const struct profile_origin *origin, const char *service,
					 double amount)
{
	SCOPED(free)
	char *key = xasprintf("%s %u", service, timeline->is_by_process ? origin->pid : 0);
	u32 id = name_tally_add(&timeline->ranking, key, amount);

	if (id == ID_NONE)
		return NULL;
	if (id == timeline->bands.count)
		vec_push(&timeline->bands, { .service = xstrdup(service) });
	if (origin->pid)
		add_member(&timeline->bands.items[id], origin, amount);
	return &timeline->bands.items[id];
}

static void add_amount(struct timeline_band *band, size_t point, double amount)
{
	if (!band->amounts.count || band->amounts.items[band->amounts.count - 1].point != point)
		vec_push(&band->amounts, { .point = point });
	band->amounts.items[band->amounts.count - 1].amount += amount;
}

/* @scale is the amount that a value of 1 stands for. */
static void add_process(struct builder *builder, const struct process_index *process, double scale)
{
	const struct profile_origin *origin = &process->origin;
	double amount = 0;

	vec_for_each(cell, &process->values)
		if (builder->slots.items[cell->row].point != NO_POINT)
			amount += (double)cell->value * scale;
	if (amount == 0)
		return;

	SCOPED(free)
	char *service = origin->pid ? service_name_of(origin) : xstrdup(PROFILE_LOST_NAME);

	if (origin->pid)
		tally_names(builder->timeline->names, origin, service, amount);
	if (builder->filter && !filter_passes(builder->filter, origin))
		return;

	struct timeline_band *band = add_to_band(builder->timeline, origin, service, amount);

	vec_for_each(cell, &process->values) {
		struct slot *slot = &builder->slots.items[cell->row];

		slot->own.amount += (double)cell->value * scale;
		if (band && slot->point != NO_POINT)
			add_amount(band, slot->point, (double)cell->value * scale);
	}
}

static void add_file(struct indexed_file *file, void *context)
{
	struct builder *builder = context;
	double scale = file->entry->event == EVENT_CPU ? (double)file->summary.period_ns : 1;

	lay_out_slots(builder, file);
	while (process_index_next(&file->processes))
		add_process(builder, &file->processes, scale);
	add_slots_to_points(builder);
}

int timeline_read(struct timeline *timeline, const struct store *store,
		  const struct store_listing *listing, const struct query *query, struct error *err)
{
	struct query whole_seconds = *query;
	u64 step_s =
		(query->until_unix_ns - query->since_unix_ns) / TIMELINE_POINTS_ACROSS / NS_PER_S;
	SCOPED(filter) struct filter *filter = query_has_filter(query) ? filter_new(query) : NULL;
	struct builder builder = { timeline, &whole_seconds, filter,
				   .step_ns = MAX(step_s, 1) * NS_PER_S };

	query_widen_to_seconds(&whole_seconds);

	int result = indexed_files_visit(store, listing, &whole_seconds, add_file, &builder, err);

	vec_free(&builder.slots);
	if (result < 0 || (filter && filter_check(filter, err) < 0))
		return err->code;
	timeline->unreadable_files = result;
	name_tally_rank(&timeline->ranking);
	for (int kind = 0; kind < NAMES_KIND_COUNT; kind++)
		name_tally_rank(&timeline->names[kind]);
	return 0;
}
