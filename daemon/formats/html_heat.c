#include "daemon/formats/html_heat.h"

#include <time.h>

#include "common/text.h"
#include "daemon/formats/facts/pause_facts.h"
#include "daemon/formats/html_stacks.h"

#define ROWS 20
#define MAX_COLUMNS 240
/* A file can claim any times. These are far from overflowing, and exact enough in JavaScript. */
#define MAX_SPAN_NS (1ULL << 58)
#define MAX_START_NS (1ULL << 62)
#define NO_STACK (~0U)
/* In cells of this many steps of the log, one step more or less makes no visible stripes. */
#define SMOOTH_STEPS 16
/* Under this, columns of a second would be too few. */
#define SHORT_SPAN_NS (5 * NS_PER_S)

/* The next length for a cell that gives round columns, from 200 ms over 1 s and 1 min to 6 h. */
static u64 longer_cell(u64 cell_ns)
{
	static const u32 cells_ms[] = { 10,   50,    100,   250,   500,	   1000,   3000,
					6000, 15000, 30000, 60000, 180000, 360000, 1080000 };

	for (size_t i = 0; i < ARRAY_SIZE(cells_ms); i++)
		if (cells_ms[i] * NS_PER_MS > cell_ns)
			return cells_ms[i] * NS_PER_MS;
	return 2 * cell_ns;
}

static void set_grid(struct heat_map *heat, const struct profile *profile, u64 cell_ns)
{
	const struct profile_info *info = profile_info(profile);
	u64 step_ns = profile_log(profile)->resolution_ns;

	if (cell_ns / SMOOTH_STEPS < step_ns)
		cell_ns = (cell_ns + step_ns - 1) / step_ns * step_ns;
	heat->cell_ns = cell_ns;
	heat->origin_unix_ns = info->start_unix_ns - info->start_unix_ns % (ROWS * cell_ns);
	heat->cell_count =
		(info->start_unix_ns + profile_span_ns(info) - 1 - heat->origin_unix_ns) / cell_ns +
		1;
}

static u64 shortest_cell(const struct profile_info *info)
{
	u64 span_ns = profile_span_ns(info);
	u64 least_ns = MAX(span_ns / ROWS / MAX_COLUMNS, MIN(info->period_ns, span_ns));
	u64 cell_ns = longer_cell(span_ns < SHORT_SPAN_NS ? 0 : longer_cell(0));

	while (cell_ns < least_ns)
		cell_ns = longer_cell(cell_ns);
	return cell_ns;
}

/* As for --from and --to, what lies just outside the profile counts with its first or last cell. */
static u32 cell_of(const struct heat_map *heat, const struct profile_info *info, u64 unix_ns)
{
	u64 cell = (MAX(unix_ns, info->start_unix_ns) - heat->origin_unix_ns) / heat->cell_ns;

	return MIN(cell, heat->cell_count - 1);
}

static void add_piece(struct heat_map *heat, u32 stack, u32 first, u32 end,
		      struct timed_sample part)
{
	if (part.value || part.count)
		vec_push(&heat->pieces, { stack, first, end - first, part.value, part.count });
}

/* A span is at most three pieces: its first cell, those that it fills, and its last. */
static void add_entry(struct heat_map *heat, const struct profile_info *info, u32 stack,
		      const struct timed_sample *entry)
{
	u32 first = cell_of(heat, info, entry->unix_ns);
	u32 last = cell_of(heat, info, entry->unix_ns + entry->span_ns - (entry->span_ns != 0));

	if (last <= first) {
		add_piece(heat, stack, first, first + 1, *entry);
		return;
	}

	u64 filled_ns = heat->origin_unix_ns + (first + 1) * heat->cell_ns;
	u64 last_ns = heat->origin_unix_ns + last * heat->cell_ns;

	add_piece(heat, stack, first, first + 1, timed_sample_part(entry, 0, filled_ns));
	add_piece(heat, stack, first + 1, last, timed_sample_part(entry, filled_ns, last_ns));
	add_piece(heat, stack, last, last + 1, timed_sample_part(entry, last_ns, UINT64_MAX));
}

static int compare_pieces(const void *left, const void *right)
{
	const struct heat_piece *a = left, *b = right;

	return COMPARE(a->stack, b->stack) ?:
	       COMPARE(a->first_cell, b->first_cell) ?: COMPARE(a->cell_count, b->cell_count);
}

static void fill(struct heat_map *heat, const struct profile *profile, const u32 *stack_of_sample)
{
	size_t kept = 0;

	heat->pieces.count = 0;
	vec_for_each(entry, &profile_log(profile)->entries)
		if (entry->unix_ns != SAMPLE_TIME_UNKNOWN &&
		    stack_of_sample[entry->sample] != NO_STACK)
			add_entry(heat, profile_info(profile), stack_of_sample[entry->sample],
				  entry);
	vec_sort(&heat->pieces, compare_pieces);
	vec_for_each(piece, &heat->pieces) {
		struct heat_piece *last = kept ? &heat->pieces.items[kept - 1] : NULL;

		if (last && compare_pieces(last, piece) == 0) {
			last->value += piece->value;
			last->count += piece->count;
		} else {
			heat->pieces.items[kept++] = *piece;
		}
	}
	heat->pieces.count = kept;
}

static bool can_have_heat_map(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	const struct sample_log *log = profile_log(view->profile);

	return log && !view->before_profile && !view->has_findings && info->start_unix_ns &&
	       info->start_unix_ns < MAX_START_NS && profile_span_ns(info) < MAX_SPAN_NS &&
	       log->resolution_ns < profile_span_ns(info);
}

struct heat_map html_heat_of(const struct view *view)
{
	struct heat_map heat = { 0 };

	if (!can_have_heat_map(view))
		return heat;

	const struct profile_info *info = profile_info(view->profile);
	size_t sample_count = profile_sample_count(view->profile);
	SCOPED(free) u32 *stack_of_sample = xcalloc(sample_count, sizeof(u32));

	for (size_t i = 0; i < sample_count; i++)
		stack_of_sample[i] = NO_STACK;
	for (size_t i = 0; i < view->stack_count; i++)
		for (const struct view_source *from = view->stacks[i].sources; from;
		     from = from->next)
			stack_of_sample[view_source_index(view, from)] = i;
	/* A cell that is as long as the profile leaves it in two cells at most, so this ends. */
	for (u64 cell_ns = shortest_cell(info);; cell_ns = longer_cell(heat.cell_ns)) {
		set_grid(&heat, view->profile, cell_ns);
		fill(&heat, view->profile, stack_of_sample);
		if (heat.pieces.count <= MAX(HEAT_MAX_PIECES, 3 * view->stack_count))
			return heat;
	}
}

/* The page counts microseconds from the origin. */
static json_t *time_of(const struct heat_map *heat, u64 unix_ns)
{
	return json_integer((s64)(unix_ns - heat->origin_unix_ns) / (s64)NS_PER_US);
}

static void append_number(json_t *list, u64 number)
{
	json_array_append_new(list, json_integer((json_int_t)number));
}

/* For each entry: its start, span, time paused, count and reason, and 1 if it had not ended. */
static json_t *describe_marks(const struct profile *profile, const struct heat_map *heat,
			      enum pause_kind kind)
{
	const struct pauses *pauses = profile_pauses(profile);
	SCOPED(free) struct pause *entries = pauses_sorted(pauses, kind, pauses_compare_by_source);
	json_t *numbers = json_array(), *reasons = json_array();

	for (size_t i = 0; i < pauses->lists[kind].count; i++) {
		if (!i || entries[i].source != entries[i - 1].source) {
			SCOPED(free)
			char *reason = pause_fact_reason(profile, kind, entries[i].source);

			json_array_append_new(reasons, json_string(reason));
		}
		json_array_append_new(numbers, time_of(heat, entries[i].start_unix_ns));
		append_number(numbers, entries[i].span_ns / NS_PER_US);
		append_number(numbers, entries[i].paused_ns / NS_PER_US);
		append_number(numbers, entries[i].count);
		append_number(numbers, json_array_size(reasons) - 1);
		append_number(numbers, entries[i].is_unfinished);
	}
	return json_pack("{so so}", "numbers", numbers, "reasons", reasons);
}

json_t *html_heat_describe(const struct view *view, const struct heat_map *heat)
{
	if (!heat->cell_count)
		return NULL;

	const struct profile_info *info = profile_info(view->profile);
	time_t start = (time_t)(info->start_unix_ns / NS_PER_S);
	u64 origin_us = heat->origin_unix_ns / NS_PER_US;
	struct tm local = { 0 };

	/* The page gives times of day as the heading does, wherever it is opened. */
	localtime_r(&start, &local);
	return json_pack("{sf sf sf si si so so so so}", "originUnixUs", (double)origin_us,
			 "localOriginMs", (double)origin_us / 1e3 + 1e3 * (double)local.tm_gmtoff,
			 "cell", (double)heat->cell_ns / NS_PER_US, "cellCount", heat->cell_count,
			 "rows", ROWS, "start", time_of(heat, info->start_unix_ns), "end",
			 time_of(heat, info->start_unix_ns + profile_span_ns(info)), "pauses",
			 describe_marks(view->profile, heat, PAUSE_SAFEPOINT), "throttling",
			 describe_marks(view->profile, heat, PAUSE_THROTTLE));
}

/*
 * A piece is: how many stacks on from the one before, its first cell (within one stack, counted
 * from that of the one before), its count of cells, its value and its count.
 */
void html_heat_write(FILE *out, const struct heat_map *heat)
{
	struct heat_piece last = { 0 };

	vec_for_each(piece, &heat->pieces) {
		html_write_number(out, piece->stack - last.stack);
		html_write_number(out, piece->first_cell -
					       (piece->stack == last.stack ? last.first_cell : 0));
		html_write_number(out, piece->cell_count);
		html_write_number(out, piece->value);
		html_write_number(out, piece->count);
		last = *piece;
	}
}
