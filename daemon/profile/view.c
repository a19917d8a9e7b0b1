#include "daemon/profile/view.h"

#include <assert.h>
#include <stdint.h>
#include <strings.h>

#include "common/id_table.h"
#include "common/vec.h"
#include "daemon/profile/frame_name.h"
#include "daemon/profile/idle.h"
#include "daemon/profile/java_stacks.h"
#include "daemon/profile/pattern.h"
#include "symbolizer/hotspot/descriptors.h"

/* What a name says about each stack that has it. */
enum {
	MARK_INCLUDED = 1,
	MARK_EXCLUDED = 2,
	MARK_GAP = 4,
};

struct name_entry {
	const char *text;
	u32 index; /* in the order of first sight */
	u8 kind;
	u8 marks;
};

/* What a frame is shown as. These are read for every frame of every stack, so they are small. */
struct shown_frame {
	u32 name;
	u8 marks;
};

struct builder {
	struct view *view;
	const struct view_options *options;
	struct pattern *patterns[VIEW_MAX_FILTERS];
	u8 needed_marks;
	bool shows_processes;
	VEC(struct name_entry) names;
	VEC(struct view_stack) stacks;
	struct id_table name_table, stack_table;
	VEC(struct shown_frame) frames; /* by id, of the profile being merged */
	u8 *idle_signs;			/* likewise, or NULL if idle stacks stay */
	VEC(u32) path;			/* the stack being named */
	u8 path_marks;
	struct process_group *process; /* of that stack, or NULL */
};

static u8 filter_marks(const struct builder *builder, const char *name)
{
	const struct view_options *options = builder->options;
	struct error *err = &builder->view->filter_error;
	u8 marks = 0;

	for (size_t i = 0; i < options->filter_count && !err->code; i++)
		if (pattern_match(builder->patterns[i], name, err) > 0)
			marks |= options->filters[i].excludes ? MARK_EXCLUDED : MARK_INCLUDED;
	return marks;
}

/* If @is_lasting, @text lasts as long as the view does, and is not copied. */
static struct shown_frame intern_name(struct builder *builder, const char *text, bool is_lasting,
				      enum frame_kind kind)
{
	size_t length = strlen(text);
	u32 hash = id_hash(text, length);
	u32 index = id_table_find(&builder->name_table, hash, id,
				  strcmp(builder->names.items[id].text, text) == 0);

	if (index == ID_NONE) {
		if (!is_lasting)
			text = memcpy(arena_take(&builder->view->name_pool, length + 1), text,
				      length + 1);
		index = builder->names.count;
		id_table_add(&builder->name_table, hash, index);
		vec_push(&builder->names, { text, index, kind, filter_marks(builder, text) });
	}

	struct name_entry *entry = &builder->names.items[index];

	if (kind != entry->kind && frame_kind_is_java(kind))
		entry->kind = FRAME_JAVA;
	return (struct shown_frame){ index, entry->marks };
}

/* NULL if it is the frame's own name. */
static char *written_name(const struct named_frame *frame, const struct view_options *options)
{
	/* In a folded file, a thread is a frame like any other. */
	size_t thread_length = options->pools ? frame_name_thread_length(frame->name) : 0;
	const char *suffix = "";

	if (thread_length)
		return frame_name_of_pool(frame->name + 1, thread_length);
	if (options->annotate || frame->kind == FRAME_KERNEL)
		suffix = frame_kind_suffix(frame->kind);

	SCOPED(free)
	char *parameters = options->signatures ? descriptor_parameters(frame->signature) : NULL;

	if (options->lines && frame->line)
		return xasprintf("%s%s:%u%s", frame->name, parameters ?: "", frame->line, suffix);
	return *suffix || parameters ? xasprintf("%s%s%s", frame->name, parameters ?: "", suffix)
				     : NULL;
}

/* In a folded file, parameters are part of the name. A class, as a leaf, has no dot. */
static bool lacks_signatures(const struct profile *profile)
{
	const struct named_frame *frame;
	bool has_methods = false;

	for (size_t id = 0; profile && (frame = profile_frame(profile, id)); id++) {
		if (!frame_kind_is_java(frame->kind) || !strchr(frame->name, '.'))
			continue;
		if (frame->signature || strchr(frame->name, '('))
			return false;
		has_methods = true;
	}
	return has_methods;
}

static void name_frames(struct builder *builder, const struct profile *profile)
{
	const struct named_frame *frame;

	free(builder->idle_signs);
	builder->idle_signs = builder->options->no_idle ? idle_signs_of(profile) : NULL;
	builder->frames.count = 0;
	for (size_t id = 0; (frame = profile_frame(profile, id)); id++) {
		SCOPED(free) char *name = written_name(frame, builder->options);
		struct shown_frame shown =
			intern_name(builder, name ?: frame->name, !name, frame->kind);

		/* A pattern that is anchored at the end need not allow for a line or a suffix. */
		shown.marks |= filter_marks(builder, frame->name);
		shown.marks |= frame->kind == FRAME_MARKER ? MARK_GAP : 0;
		vec_push(&builder->frames, shown);
	}
}

static struct shown_frame frame_at(const struct builder *builder, u32 id)
{
	assert(id < builder->frames.count && builder->frames.items && builder->names.items);
	return builder->frames.items[id];
}

static void extend_path(struct builder *builder, struct shown_frame frame)
{
	vec_push(&builder->path, frame.name);
	builder->path_marks |= frame.marks;
}

/* Takes @text over. */
static void add_root(struct builder *builder, char *text)
{
	extend_path(builder, intern_name(builder, text, false, FRAME_LABEL));
	free(text);
}

/* Filters go by the process's name whatever the roots are, so that all formats keep the same. */
static void add_process_roots(struct builder *builder, const struct profile_origin *origin)
{
	const struct process_group *group = builder->process;

	if (!group || !builder->options->by_service) {
		extend_path(builder, intern_name(builder, origin->process, true, FRAME_LABEL));
		return;
	}
	if (builder->options->filter_count)
		builder->path_marks |=
			intern_name(builder, origin->process, true, FRAME_LABEL).marks;
	vec_push(&builder->path, intern_name(builder, group->service, true, FRAME_LABEL).name);
	if (group->name)
		vec_push(&builder->path, intern_name(builder, group->name, true, FRAME_LABEL).name);
}

static void name_path(struct builder *builder, const struct profile_sample *sample)
{
	const struct profile_origin *origin = &sample->origin;

	builder->path.count = 0;
	builder->path_marks = 0;
	builder->process = process_groups_find(&builder->view->processes, origin);
	if (origin->pid && builder->shows_processes)
		add_process_roots(builder, origin);
	if (origin->tid && builder->options->pools)
		add_root(builder, frame_name_of_pool(origin->thread, strlen(origin->thread)));
	if (origin->tid && builder->options->threads)
		add_root(builder, xasprintf("[%s tid=%u]", origin->thread, origin->tid));
	for (u32 i = 0; i < sample->depth; i++)
		extend_path(builder, frame_at(builder, sample->frames[i]));
}

static bool is_path(const struct builder *builder, const struct view_stack *stack)
{
	return stack->depth == builder->path.count &&
	       memcmp(stack->frames, builder->path.items, stack->depth * sizeof(u32)) == 0;
}

/* Names @sample. Returns false if it is filtered out. */
static bool passes_filters(struct builder *builder, const struct profile *profile,
			   const struct profile_sample *sample)
{
	if (builder->idle_signs && sample_is_idle(profile, builder->idle_signs, sample))
		return false;
	name_path(builder, sample);
	return (builder->path_marks & (MARK_INCLUDED | MARK_EXCLUDED)) == builder->needed_marks;
}

/* The stack of @sample, or NULL if it is filtered out. It lasts until the next call. */
static struct view_stack *stack_of(struct builder *builder, const struct profile *profile,
				   const struct profile_sample *sample)
{
	if (!passes_filters(builder, profile, sample))
		return NULL;

	size_t size = builder->path.count * sizeof(u32);
	u32 hash = id_hash(builder->path.items, size);
	u32 index = id_table_find(&builder->stack_table, hash, id,
				  is_path(builder, &builder->stacks.items[id]));

	if (index == ID_NONE) {
		u32 *frames = arena_take(&builder->view->frame_pool, size);

		index = builder->stacks.count;
		id_table_add(&builder->stack_table, hash, index);
		vec_push(&builder->stacks, { .frames = memcpy(frames, builder->path.items, size),
					     .depth = builder->path.count });
	}
	return &builder->stacks.items[index];
}

/* For the sample that was named last. */
static bool is_whole(const struct builder *builder, const struct profile *profile,
		     const struct profile_sample *sample)
{
	return !(builder->path_marks & MARK_GAP) || profile_is_uncaught(profile, sample);
}

static void merge_source(struct builder *builder, struct view_source *source)
{
	const struct profile_sample *sample = source->sample;
	struct view *view = builder->view;
	struct view_stack *stack = stack_of(builder, view->profile, sample);
	u64 weight = view_sample_weight(view, sample);

	if (!stack) {
		view->filtered_weight += weight;
		return;
	}
	if (builder->process)
		builder->process->weight += weight;
	source->process = builder->process;
	source->next = stack->sources;
	stack->sources = source;
	stack->weight += weight;
	stack->value += sample->value;
	stack->count += sample->count;
	view->whole_weight += is_whole(builder, view->profile, sample) ? weight : 0;
}

static void merge_samples(struct builder *builder)
{
	struct view *view = builder->view;
	size_t count = builder->options->only_waits ? 0 : profile_sample_count(view->profile);

	name_frames(builder, view->profile);
	view->source_pool = xcalloc(count, sizeof(*view->source_pool));
	for (size_t i = 0; i < count; i++) {
		view->source_pool[i].sample = profile_sample(view->profile, i);
		merge_source(builder, &view->source_pool[i]);
	}
}

static struct view_trace trace_of(struct builder *builder, const struct profile_sample *sample)
{
	const char **names =
		arena_array(&builder->view->name_pool, const char *, sample->depth + 1);

	for (u32 i = 0; i < sample->depth; i++)
		names[i] = builder->names.items[frame_at(builder, sample->frames[i]).name].text;
	return (struct view_trace){ names, sample };
}

static int compare_waits(const void *left, const void *right)
{
	const struct view_wait *a = left, *b = right;

	return long_waits_compare(a->wait, b->wait);
}

static void choose_waits(struct builder *builder)
{
	struct view *view = builder->view;
	VEC(struct view_wait) waits = { 0 };

	vec_for_each(wait, &profile_long_waits(view->profile)->waits)
		if (passes_filters(builder, view->profile, &wait->waiter))
			vec_push(&waits, { wait, trace_of(builder, &wait->waiter),
					   trace_of(builder, &wait->holder) });
	vec_sort(&waits, compare_waits);
	view->waits = waits.items;
	view->wait_count = waits.count;
}

static void merge_before(struct builder *builder)
{
	struct view *view = builder->view;
	const struct profile_sample *sample;

	name_frames(builder, view->before_profile);
	for (size_t i = 0; (sample = profile_sample(view->before_profile, i)); i++) {
		struct view_stack *stack = stack_of(builder, view->before_profile, sample);
		u64 weight = view_sample_weight(view, sample);

		*(stack ? &stack->before : &view->filtered_before) += weight;
		if (stack && builder->process)
			builder->process->before += weight;
		view->whole_before +=
			stack && is_whole(builder, view->before_profile, sample) ? weight : 0;
	}
}

static bool once_held_much(const struct view_stack *stack)
{
	u64 bytes = 0;

	for (const struct view_source *source = stack->sources; source; source = source->next)
		bytes += source->sample->trend ? trend_highest_bytes(source->sample->trend) : 0;
	return bytes >= VIEW_MIN_EMPTIED_BYTES;
}

/* Moves the stacks that weigh something into the view, and after them those that once did. */
static void collect_stacks(struct builder *builder, bool *is_name_used)
{
	struct view *view = builder->view;
	VEC(struct view_stack) emptied = { 0 };

	view->stacks = builder->stacks.items;
	vec_for_each(stack, &builder->stacks) {
		if (stack->weight || stack->before) {
			view->stacks[view->stack_count++] = *stack;
			view->weight += stack->weight;
			view->before += stack->before;
			view->value += stack->value;
			view->count += stack->count;
		} else if (view->has_findings && once_held_much(stack)) {
			vec_push(&emptied, *stack);
		} else {
			continue;
		}
		for (u32 i = 0; i < stack->depth; i++)
			is_name_used[stack->frames[i]] = true;
	}
	vec_for_each(stack, &emptied)
		view->stacks[view->stack_count + view->emptied_count++] = *stack;
	vec_free(&emptied);
}

static int compare_names(const void *left, const void *right)
{
	const struct name_entry *a = left, *b = right;

	return strcmp(a->text, b->text);
}

/* Moves the used names into the view, sorted, so that comparing indexes compares names. */
static void collect_names(struct builder *builder, const bool *is_used)
{
	struct view *view = builder->view;
	size_t count = builder->names.count;
	SCOPED(free) u32 *sorted_index = xcalloc(count, sizeof(*sorted_index));

	view->names = xcalloc(count, sizeof(*view->names));
	view->kinds = xcalloc(count, sizeof(*view->kinds));
	vec_sort(&builder->names, compare_names);
	vec_for_each(entry, &builder->names) {
		if (!is_used[entry->index])
			continue;
		sorted_index[entry->index] = view->name_count;
		view->kinds[view->name_count] = entry->kind;
		view->names[view->name_count++] = entry->text;
	}
	for (size_t i = 0; i < view->stack_count + view->emptied_count; i++) {
		u32 *frames = (u32 *)view->stacks[i].frames;

		for (u32 level = 0; level < view->stacks[i].depth; level++)
			/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has a name. */
			frames[level] = sorted_index[frames[level]];
	}
	vec_free(&builder->names);
}

/* Small, so that qsort moves it in place. */
struct sort_key {
	const u32 *frames;
	u32 depth;
	u32 index;
};

static u32 common_depth(const struct sort_key *a, const struct sort_key *b)
{
	u32 depth = 0, end = MIN(a->depth, b->depth);

	while (depth < end && a->frames[depth] == b->frames[depth])
		depth++;
	return depth;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct sort_key *a = left, *b = right;
	u32 level = common_depth(a, b);

	return level < MIN(a->depth, b->depth) ? COMPARE(a->frames[level], b->frames[level])
					       : COMPARE(a->depth, b->depth);
}

/* Puts the stack that each key names in that key's place, one cycle of places at a time. */
static void follow_keys(struct view_stack *stacks, struct sort_key *keys, size_t count)
{
	for (u32 start = 0; start < count; start++) {
		struct view_stack displaced = stacks[start];

		for (u32 to = start, from; (from = keys[to].index) != to; to = from) {
			stacks[to] = from == start ? displaced : stacks[from];
			keys[to].index = to;
		}
	}
}

static void sort_stacks(struct view *view)
{
	SCOPED(free) struct sort_key *keys = xcalloc(view->stack_count, sizeof(*keys));

	for (size_t i = 0; i < view->stack_count; i++)
		keys[i] = (struct sort_key){ view->stacks[i].frames, view->stacks[i].depth, i };
	qsort(keys, view->stack_count, sizeof(*keys), compare_stacks);
	follow_keys(view->stacks, keys, view->stack_count);
	for (size_t i = 1; i < view->stack_count; i++)
		view->stacks[i].shared_depth = common_depth(&keys[i - 1], &keys[i]);
}

/* In a folded file, a process is a frame with its name, which the other side then has to match. */
static bool knows_processes(const struct profile *profile)
{
	struct profile_totals totals = profile_totals(profile);

	return totals.processes || totals.value == totals.lost;
}

static void fill(struct view *view, const struct view_options *options)
{
	struct builder builder = { .view = view, .options = options };
	const struct profile *before = view->before_profile;

	builder.shows_processes = profile_totals(view->profile).processes > 1 ||
				  (before && profile_totals(before).processes > 1);
	if (builder.shows_processes && knows_processes(view->profile) &&
	    (!before || knows_processes(before)))
		process_groups_fill(&view->processes, before, view->profile);
	for (size_t i = 0; i < options->filter_count; i++) {
		builder.patterns[i] = pattern_new(options->filters[i].pattern);
		builder.needed_marks |= options->filters[i].excludes ? 0 : MARK_INCLUDED;
	}
	merge_samples(&builder);
	if (before)
		merge_before(&builder);
	else
		choose_waits(&builder);
	id_table_free(&builder.name_table);
	id_table_free(&builder.stack_table);
	vec_free(&builder.frames);
	free(builder.idle_signs);

	SCOPED(free) bool *is_name_used = xcalloc(builder.names.count, sizeof(bool));

	collect_stacks(&builder, is_name_used);
	collect_names(&builder, is_name_used);
	sort_stacks(view);

	for (size_t i = 0; i < options->filter_count; i++)
		pattern_free(builder.patterns[i]);
	vec_free(&builder.path);
}

u64 view_weight_ns(const struct view *view, const struct profile *profile)
{
	struct event_type event = profile_event_type(profile);
	const struct measure *measure =
		view->by_count && event.count.type ? &event.count : &event.value;

	return strcmp(measure->type, "samples") == 0 ? profile_info(profile)->period_ns
						     : measure_unit_ns(measure);
}

static struct view_ratio scale_of_before(const struct view *view)
{
	if (view->is_normalized)
		return (struct view_ratio){ view->weight, view->before };

	u64 before_ns = view->before_profile ? view_weight_ns(view, view->before_profile) : 0;
	u64 after_ns = view_weight_ns(view, view->profile);

	return before_ns && after_ns ? (struct view_ratio){ before_ns, after_ns }
				     : (struct view_ratio){ 1, 1 };
}

int view_parse_sort(const char *column, bool *by_total, struct error *err)
{
	*by_total = strcasecmp(column, "total") == 0;
	if (!*by_total && strcasecmp(column, "self") != 0)
		return error_set(err, -EINVAL, "there is no '%.100s' (give self or total)", column);
	return 0;
}

struct view *view_new_diff(const struct profile *before, const struct profile *after,
			   const struct view_options *options)
{
	const struct profile_info *info = profile_info(after);
	struct view *view = xcalloc(1, sizeof(*view));

	if (options->java) {
		after = view->java_profiles[0] = java_stacks_of(after);
		before = view->java_profiles[1] = before ? java_stacks_of(before) : NULL;
	}
	view->by_total = options->by_total;
	view->shows_signatures = options->signatures;
	view->lacks_signatures =
		options->signatures && (lacks_signatures(after) || lacks_signatures(before));
	view->filter_flags = !options->no_idle	     ? "-I and -X"
			     : options->filter_count ? "-I, -X and --no-idle"
						     : "--no-idle";
	view->profile = after;
	view->before_profile = before;
	view->event = profile_event_type(after);
	view->by_count = options->count && view->event.count.type;
	view->measure = view->by_count ? view->event.count : view->event.value;
	view->has_findings = info->event == EVENT_LEAKS && !info->has_stacks_only && !before;
	fill(view, options);
	view->is_normalized = view->before && view->weight && !options->absolute;
	view->before_scale = scale_of_before(view);
	return view;
}

struct view *view_new(const struct profile *profile, const struct view_options *options)
{
	return view_new_diff(NULL, profile, options);
}

int view_check(const struct view *view, struct error *err)
{
	if (view->filter_error.code)
		*err = view->filter_error;
	return view->filter_error.code;
}

void view_free(struct view *view)
{
	if (!view)
		return;
	arena_free(&view->name_pool);
	arena_free(&view->frame_pool);
	free(view->names);
	free(view->kinds);
	free(view->stacks);
	free(view->waits);
	free(view->source_pool);
	process_groups_clear(&view->processes);
	for (size_t i = 0; i < ARRAY_SIZE(view->java_profiles); i++)
		profile_free(view->java_profiles[i]);
	free(view);
}

u64 view_scale_before(const struct view *view, u64 before)
{
	struct view_ratio scale = view->before_scale;
	unsigned __int128 scaled =
		((unsigned __int128)before * scale.numerator + scale.denominator / 2) /
		scale.denominator;

	return MIN(scaled, UINT64_MAX);
}

double view_change(const struct view *view, u64 before, u64 weight)
{
	struct view_ratio scale = view->before_scale;
	unsigned __int128 now = (unsigned __int128)weight * scale.denominator;
	unsigned __int128 then = (unsigned __int128)before * scale.numerator;

	return (now >= then ? (double)(now - then) : -(double)(then - now)) /
	       (double)scale.denominator;
}

enum frame_kind view_frame_kind(const struct view *view, const struct view_stack *stack,
				const struct view_source *source, u32 level)
{
	u32 labels = stack->depth - source->sample->depth;

	if (level < labels)
		return FRAME_LABEL;
	return profile_frame_kind(view->profile, source->sample->frames[level - labels]);
}
