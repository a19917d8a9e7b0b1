#include "daemon/profile/view.h"

#include "common/hash.h"
#include "common/vec.h"
#include "daemon/profile/frame_name.h"
#include "daemon/profile/pattern.h"

/* What a name says about each stack that has it. */
enum {
	MARK_INCLUDED = 1,
	MARK_EXCLUDED = 2,
	MARK_GAP = 4,
};

struct name_entry {
	UT_hash_handle hh;
	char *text;
	u32 index; /* in the order of first sight */
	enum frame_kind kind;
	u8 marks;
};

/* What a frame is shown as. These are read for every frame of every stack, so they are small. */
struct shown_frame {
	u32 name;
	u8 marks;
};

struct stack_entry {
	UT_hash_handle hh;
	struct view_stack stack;
};

struct builder {
	struct view *view;
	const struct view_options *options;
	struct pattern *patterns[VIEW_MAX_FILTERS];
	u8 needed_marks;
	bool shows_processes;
	struct name_entry *name_table;
	struct stack_entry *stack_table;
	struct arena stack_arena;
	VEC(struct shown_frame) frames; /* by id, of the profile being merged */
	VEC(u32) path;			/* the stack being named */
	u8 path_marks;
};

static u8 filter_marks(const struct builder *builder, const char *name)
{
	const struct view_options *options = builder->options;
	u8 marks = 0;

	for (size_t i = 0; i < options->filter_count; i++)
		if (pattern_matches(builder->patterns[i], name))
			marks |= options->filters[i].excludes ? MARK_EXCLUDED : MARK_INCLUDED;
	return marks;
}

/* Takes @text over. */
static struct shown_frame intern_name(struct builder *builder, char *text, enum frame_kind kind)
{
	struct name_entry *entry;

	HASH_FIND_STR(builder->name_table, text, entry);
	if (entry) {
		free(text);
		if (kind != entry->kind && frame_kind_is_java(kind))
			entry->kind = FRAME_JAVA;
	} else {
		entry = xcalloc(1, sizeof(*entry));
		entry->text = text;
		entry->index = HASH_COUNT(builder->name_table);
		entry->kind = kind;
		entry->marks = filter_marks(builder, text);
		HASH_ADD_KEYPTR(hh, builder->name_table, text, strlen(text), entry);
	}
	return (struct shown_frame){ entry->index, entry->marks };
}

static char *written_name(const struct named_frame *frame, const struct view_options *options)
{
	/* In a folded file, a thread is a frame like any other. */
	size_t thread_length = options->pools ? frame_name_thread_length(frame->name) : 0;
	const char *suffix = "";

	if (thread_length)
		return frame_name_of_pool(frame->name + 1, thread_length);
	if (options->annotate || frame->kind == FRAME_KERNEL)
		suffix = frame_kind_suffix(frame->kind);
	if (options->lines && frame->line)
		return xasprintf("%s:%u%s", frame->name, frame->line, suffix);
	return xasprintf("%s%s", frame->name, suffix);
}

static void name_frames(struct builder *builder, const struct profile *profile)
{
	const struct named_frame *frame;

	builder->frames.count = 0;
	for (size_t id = 0; (frame = profile_frame(profile, id)); id++) {
		struct shown_frame shown =
			intern_name(builder, written_name(frame, builder->options), frame->kind);

		/* A pattern that is anchored at the end need not allow for a line or a suffix. */
		shown.marks |= filter_marks(builder, frame->name);
		shown.marks |= frame->kind == FRAME_MARKER ? MARK_GAP : 0;
		vec_push(&builder->frames, shown);
	}
}

static void extend_path(struct builder *builder, struct shown_frame frame)
{
	vec_push(&builder->path, frame.name);
	builder->path_marks |= frame.marks;
}

static void add_root(struct builder *builder, char *text)
{
	extend_path(builder, intern_name(builder, text, FRAME_LABEL));
}

static void name_path(struct builder *builder, const struct profile_sample *sample)
{
	const struct profile_origin *origin = &sample->origin;

	builder->path.count = 0;
	builder->path_marks = 0;
	if (origin->pid && builder->shows_processes)
		add_root(builder, xstrdup(origin->process));
	if (origin->tid && builder->options->pools)
		add_root(builder, frame_name_of_pool(origin->thread, strlen(origin->thread)));
	if (origin->tid && builder->options->threads)
		add_root(builder, xasprintf("[%s tid=%u]", origin->thread, origin->tid));
	for (u32 i = 0; i < sample->depth; i++)
		extend_path(builder, builder->frames.items[sample->frames[i]]);
}

/* The stack that @sample belongs to, or NULL if it is filtered out. */
static struct view_stack *stack_of(struct builder *builder, const struct profile_sample *sample)
{
	struct stack_entry *entry;

	name_path(builder, sample);
	if ((builder->path_marks & (MARK_INCLUDED | MARK_EXCLUDED)) != builder->needed_marks)
		return NULL;

	size_t size = builder->path.count * sizeof(u32);
	HASH_FIND(hh, builder->stack_table, builder->path.items, size, entry);
	if (!entry) {
		entry = arena_array(&builder->stack_arena, struct stack_entry, 1);
		entry->stack.frames = memcpy(arena_take(&builder->view->frame_pool, size),
					     builder->path.items, size);
		entry->stack.depth = builder->path.count;
		HASH_ADD_KEYPTR(hh, builder->stack_table, entry->stack.frames, size, entry);
	}
	return &entry->stack;
}

static void merge_source(struct builder *builder, struct view_source *source)
{
	const struct profile_sample *sample = source->sample;
	struct view *view = builder->view;
	struct view_stack *stack = stack_of(builder, sample);
	u64 weight = view_sample_weight(view, sample);

	if (!stack) {
		view->filtered_weight += weight;
		return;
	}
	source->next = stack->sources;
	stack->sources = source;
	stack->weight += weight;
	stack->value += sample->value;
	stack->count += sample->count;
	view->whole_weight += builder->path_marks & MARK_GAP ? 0 : weight;
}

static void merge_samples(struct builder *builder)
{
	struct view *view = builder->view;
	size_t count = 0;

	name_frames(builder, view->profile);
	while (profile_sample(view->profile, count))
		count++;
	view->source_pool = xcalloc(count, sizeof(*view->source_pool));
	for (size_t i = 0; i < count; i++) {
		view->source_pool[i].sample = profile_sample(view->profile, i);
		merge_source(builder, &view->source_pool[i]);
	}
}

static void merge_before(struct builder *builder)
{
	struct view *view = builder->view;
	const struct profile_sample *sample;

	name_frames(builder, view->before_profile);
	for (size_t i = 0; (sample = profile_sample(view->before_profile, i)); i++) {
		struct view_stack *stack = stack_of(builder, sample);

		*(stack ? &stack->before : &view->filtered_before) +=
			view_sample_weight(view, sample);
	}
}

/* Moves the stacks that weigh something into the view. */
static void collect_stacks(struct builder *builder, bool *is_name_used)
{
	struct view *view = builder->view;

	view->stacks = xcalloc(HASH_COUNT(builder->stack_table), sizeof(*view->stacks));
	for (struct stack_entry *entry = builder->stack_table; entry; entry = entry->hh.next) {
		const struct view_stack *stack = &entry->stack;

		if (!stack->weight && !stack->before)
			continue;
		view->stacks[view->stack_count++] = *stack;
		view->weight += stack->weight;
		view->before += stack->before;
		view->value += stack->value;
		view->count += stack->count;
		for (u32 i = 0; i < stack->depth; i++)
			is_name_used[stack->frames[i]] = true;
	}
	HASH_CLEAR(hh, builder->stack_table);
	arena_free(&builder->stack_arena);
}

static int compare_names(const struct name_entry *a, const struct name_entry *b)
{
	return strcmp(a->text, b->text);
}

/* Moves the used names into the view, sorted, so that comparing indexes compares names. */
static void collect_names(struct builder *builder, const bool *is_used)
{
	struct view *view = builder->view;
	size_t count = HASH_COUNT(builder->name_table);
	SCOPED(free) u32 *sorted_index = xcalloc(count, sizeof(*sorted_index));

	view->names = xcalloc(count, sizeof(*view->names));
	view->kinds = xcalloc(count, sizeof(*view->kinds));
	HASH_SORT(builder->name_table, compare_names);
	for (struct name_entry *entry = builder->name_table; entry; entry = entry->hh.next) {
		if (!is_used[entry->index]) {
			free(entry->text);
			continue;
		}
		sorted_index[entry->index] = view->name_count;
		view->kinds[view->name_count] = entry->kind;
		view->names[view->name_count++] = entry->text;
	}
	for (size_t i = 0; i < view->stack_count; i++) {
		u32 *frames = (u32 *)view->stacks[i].frames;

		for (u32 level = 0; level < view->stacks[i].depth; level++)
			/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has a name. */
			frames[level] = sorted_index[frames[level]];
	}
	hash_free(builder->name_table, free);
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

static void sort_stacks(struct view *view)
{
	SCOPED(free) struct view_stack *unsorted = view->stacks;
	SCOPED(free) struct sort_key *keys = xcalloc(view->stack_count, sizeof(*keys));

	for (size_t i = 0; i < view->stack_count; i++)
		keys[i] = (struct sort_key){ unsorted[i].frames, unsorted[i].depth, i };
	qsort(keys, view->stack_count, sizeof(*keys), compare_stacks);
	view->stacks = xcalloc(view->stack_count, sizeof(*view->stacks));
	for (size_t i = 0; i < view->stack_count; i++) {
		view->stacks[i] = unsorted[keys[i].index];
		view->stacks[i].shared_depth = i ? common_depth(&keys[i - 1], &keys[i]) : 0;
	}
}

static void fill(struct view *view, const struct view_options *options)
{
	struct builder builder = { .view = view, .options = options };
	const struct profile *before = view->before_profile;

	builder.shows_processes = profile_totals(view->profile).processes > 1 ||
				  (before && profile_totals(before).processes > 1);
	for (size_t i = 0; i < options->filter_count; i++) {
		builder.patterns[i] = pattern_new(options->filters[i].pattern);
		builder.needed_marks |= options->filters[i].excludes ? 0 : MARK_INCLUDED;
	}
	merge_samples(&builder);
	if (before)
		merge_before(&builder);

	SCOPED(free) bool *is_name_used = xcalloc(HASH_COUNT(builder.name_table), sizeof(bool));

	collect_stacks(&builder, is_name_used);
	collect_names(&builder, is_name_used);
	sort_stacks(view);

	for (size_t i = 0; i < options->filter_count; i++)
		pattern_free(builder.patterns[i]);
	vec_free(&builder.frames);
	vec_free(&builder.path);
}

struct view *view_new_diff(const struct profile *before, const struct profile *after,
			   const struct view_options *options)
{
	const struct profile_info *info = profile_info(after);
	struct view *view = xcalloc(1, sizeof(*view));

	view->profile = after;
	view->before_profile = before;
	view->event = profile_event_type(after);
	view->by_count = options->count && view->event.count.type;
	view->measure = view->by_count ? view->event.count : view->event.value;
	view->has_findings = info->event == EVENT_LEAKS && !info->has_stacks_only && !before;
	fill(view, options);
	view->is_normalized = view->before && view->weight && !options->absolute;
	return view;
}

struct view *view_new(const struct profile *profile, const struct view_options *options)
{
	return view_new_diff(NULL, profile, options);
}

void view_free(struct view *view)
{
	if (!view)
		return;
	for (size_t i = 0; i < view->name_count; i++)
		free(view->names[i]);
	arena_free(&view->frame_pool);
	free(view->names);
	free(view->kinds);
	free(view->stacks);
	free(view->source_pool);
	free(view);
}

u64 view_scale_before(const struct view *view, u64 before)
{
	if (!view->is_normalized)
		return before;
	return ((unsigned __int128)before * view->weight + view->before / 2) / view->before;
}

double view_change(const struct view *view, u64 before, u64 weight)
{
	if (!view->is_normalized)
		return (double)((__int128)weight - before);
	return (double)((__int128)weight * view->before - (__int128)before * view->weight) /
	       (double)view->before;
}

const struct profile_sample *view_heaviest_source(const struct view_stack *stack)
{
	const struct profile_sample *heaviest = stack->sources->sample;

	for (const struct view_source *source = stack->sources; source; source = source->next)
		heaviest = source->sample->value > heaviest->value ? source->sample : heaviest;
	return heaviest;
}

struct trend view_trend(const struct view_stack *stack)
{
	struct trend sum = { 0 };

	for (const struct view_source *source = stack->sources; source; source = source->next)
		if (source->sample->trend)
			trend_add(&sum, source->sample->trend);
	return sum;
}

enum frame_kind view_frame_kind(const struct view *view, const struct view_stack *stack,
				const struct view_source *source, u32 level)
{
	u32 labels = stack->depth - source->sample->depth;

	if (level < labels)
		return FRAME_LABEL;
	return profile_frame_kind(view->profile, source->sample->frames[level - labels]);
}
