#include "daemon/profile/view.h"

#include "common/hash.h"
#include "common/vec.h"

struct name_entry {
	UT_hash_handle hh;
	char *text;
	u32 index; /* in the order of first sight, until names are sorted */
	bool is_used;
};

struct stack_entry {
	UT_hash_handle hh;
	struct view_stack stack;
};

struct builder {
	struct view *view;
	const struct view_options *options;
	struct name_entry *name_table;
	struct stack_entry *stack_table;
	VEC(struct name_entry *) names;
	VEC(u32) name_of_frame;
	VEC(u32) path; /* the stack being named */
};

/* Takes @text over. */
static u32 intern_name(struct builder *builder, char *text)
{
	struct name_entry *entry;

	HASH_FIND_STR(builder->name_table, text, entry);
	if (entry) {
		free(text);
		return entry->index;
	}
	entry = xcalloc(1, sizeof(*entry));
	entry->text = text;
	entry->index = builder->names.count;
	HASH_ADD_KEYPTR(hh, builder->name_table, text, strlen(text), entry);
	vec_push(&builder->names, entry);
	return entry->index;
}

static char *written_name(const struct named_frame *frame, const struct view_options *options)
{
	static const char *const suffixes[FRAME_KIND_COUNT] = {
		[FRAME_KERNEL] = "_[k]", [FRAME_INTERPRETED] = "_[0]", [FRAME_C1] = "_[1]",
		[FRAME_C2] = "_[j]",	 [FRAME_INLINED] = "_[i]",
	};
	const char *suffix = "";

	if (options->annotate || frame->kind == FRAME_KERNEL)
		suffix = suffixes[frame->kind] ?: "";
	if (options->lines && frame->line)
		return xasprintf("%s:%u%s", frame->name, frame->line, suffix);
	return xasprintf("%s%s", frame->name, suffix);
}

static void name_path(struct builder *builder, const struct profile_sample *sample)
{
	const struct profile_origin *origin = &sample->origin;

	builder->path.count = 0;
	if (origin->pid && profile_totals(builder->view->profile).processes > 1)
		vec_push(&builder->path, intern_name(builder, xstrdup(origin->process)));
	if (origin->tid && builder->options->threads) {
		char *label = xasprintf("[%s tid=%u]", origin->thread, origin->tid);

		vec_push(&builder->path, intern_name(builder, label));
	}
	for (u32 i = 0; i < sample->depth; i++)
		vec_push(&builder->path, builder->name_of_frame.items[sample->frames[i]]);
}

static bool is_whole(const struct profile *profile, const struct profile_sample *sample)
{
	for (u32 i = 0; i < sample->depth; i++) {
		if (profile_frame(profile, sample->frames[i])->kind == FRAME_MARKER)
			return false;
	}
	return true;
}

static void merge_source(struct builder *builder, struct view_source *source)
{
	const struct profile_sample *sample = source->sample;
	struct view *view = builder->view;
	struct stack_entry *entry;

	name_path(builder, sample);
	size_t size = builder->path.count * sizeof(u32);
	HASH_FIND(hh, builder->stack_table, builder->path.items, size, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->stack.frames = xmemdup(builder->path.items, size);
		entry->stack.depth = builder->path.count;
		HASH_ADD_KEYPTR(hh, builder->stack_table, entry->stack.frames, size, entry);
	}
	source->next = entry->stack.sources;
	entry->stack.sources = source;
	entry->stack.weight += view_sample_weight(view, sample);
	entry->stack.value += sample->value;
	entry->stack.count += sample->count;
	if (is_whole(view->profile, sample))
		view->whole_weight += view_sample_weight(view, sample);
}

static void merge_samples(struct builder *builder)
{
	struct view *view = builder->view;
	const struct named_frame *frame;
	size_t count = 0;

	for (size_t id = 0; (frame = profile_frame(view->profile, id)); id++)
		vec_push(&builder->name_of_frame,
			 intern_name(builder, written_name(frame, builder->options)));

	while (profile_sample(view->profile, count))
		count++;
	view->source_pool = xcalloc(count, sizeof(*view->source_pool));
	for (size_t i = 0; i < count; i++) {
		view->source_pool[i].sample = profile_sample(view->profile, i);
		merge_source(builder, &view->source_pool[i]);
	}
}

/* Moves the stacks that weigh something into the view. */
static void collect_stacks(struct builder *builder)
{
	struct view *view = builder->view;

	view->stacks = xcalloc(HASH_COUNT(builder->stack_table), sizeof(*view->stacks));
	for (struct stack_entry *entry = builder->stack_table; entry; entry = entry->hh.next) {
		const struct view_stack *stack = &entry->stack;

		if (!stack->weight) {
			free((u32 *)stack->frames);
			continue;
		}
		view->stacks[view->stack_count++] = *stack;
		view->weight += stack->weight;
		view->value += stack->value;
		view->count += stack->count;
		for (u32 i = 0; i < stack->depth; i++)
			builder->names.items[stack->frames[i]]->is_used = true;
	}
	hash_free(builder->stack_table, free);
}

static int compare_names(const struct name_entry *a, const struct name_entry *b)
{
	return strcmp(a->text, b->text);
}

/* Moves the used names into the view, sorted, so that comparing indexes compares names. */
static void collect_names(struct builder *builder)
{
	struct view *view = builder->view;

	view->names = xcalloc(builder->names.count, sizeof(*view->names));
	HASH_SORT(builder->name_table, compare_names);
	for (struct name_entry *entry = builder->name_table; entry; entry = entry->hh.next) {
		entry->index = view->name_count;
		if (entry->is_used)
			view->names[view->name_count++] = entry->text;
		else
			free(entry->text);
	}
	for (size_t i = 0; i < view->stack_count; i++) {
		u32 *frames = (u32 *)view->stacks[i].frames;

		for (u32 level = 0; level < view->stacks[i].depth; level++)
			/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has a name. */
			frames[level] = builder->names.items[frames[level]]->index;
	}
	hash_free(builder->name_table, free);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct view_stack *a = left, *b = right;

	for (u32 i = 0; i < MIN(a->depth, b->depth); i++) {
		if (a->frames[i] != b->frames[i])
			return COMPARE(a->frames[i], b->frames[i]);
	}
	return COMPARE(a->depth, b->depth);
}

struct view *view_new(const struct profile *profile, const struct view_options *options)
{
	struct view *view = xcalloc(1, sizeof(*view));
	struct builder builder = { .view = view, .options = options };

	view->profile = profile;
	view->by_count = options->count && profile_info(profile)->event == EVENT_LEAKS;
	merge_samples(&builder);
	collect_stacks(&builder);
	collect_names(&builder);
	qsort(view->stacks, view->stack_count, sizeof(*view->stacks), compare_stacks);

	vec_free(&builder.names);
	vec_free(&builder.name_of_frame);
	vec_free(&builder.path);
	return view;
}

void view_free(struct view *view)
{
	if (!view)
		return;
	for (size_t i = 0; i < view->name_count; i++)
		free(view->names[i]);
	for (size_t i = 0; i < view->stack_count; i++)
		free((u32 *)view->stacks[i].frames);
	free(view->names);
	free(view->stacks);
	free(view->source_pool);
	free(view);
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
	return profile_frame(view->profile, source->sample->frames[level - labels])->kind;
}
