#include "daemon/threads/stack_table.h"

#include "common/text.h"
#include "symbolizer/hotspot/descriptors.h"

#define MAX_DEPTH_SUM (64 << 20)

static bool frames_are_equal(const struct dump_frame *a, const struct dump_frame *b)
{
	return a->line == b->line && a->kind == b->kind &&
	       a->is_native_method == b->is_native_method && strcmp(a->name, b->name) == 0 &&
	       strcmp(a->file, b->file) == 0 && strcmp(a->parameters, b->parameters) == 0;
}

u32 stack_table_add_frame(struct stack_table *table, const struct named_frame *frame,
			  bool is_native_method)
{
	SCOPED(free) char *name = text_dup_printable(frame->name);
	SCOPED(free) char *file = text_dup_printable(basename(frame->file));
	SCOPED(free) char *parameters = descriptor_parameters(frame->signature) ?: xstrdup("");

	text_make_printable(parameters);

	struct dump_frame fresh = { name,
				    file,
				    parameters,
				    frame->line,
				    frame_kind_is_java(frame->kind) ? FRAME_JAVA : frame->kind,
				    is_native_method };
	u32 hash = id_hash(name, strlen(name)) + frame->line;
	u32 known = id_table_find(&table->frame_ids, hash, id,
				  frames_are_equal(&table->frames.items[id], &fresh));

	if (known != ID_NONE)
		return known;
	fresh.name = MOVE(name);
	fresh.file = MOVE(file);
	fresh.parameters = MOVE(parameters);
	id_table_add(&table->frame_ids, hash, table->frames.count);
	vec_push(&table->frames, fresh);
	return table->frames.count - 1;
}

u32 stack_table_add_marker(struct stack_table *table, const char *name)
{
	return stack_table_add_frame(
		table, &(struct named_frame){ .name = name, .file = "", .kind = FRAME_MARKER },
		false);
}

static u32 add_stack(struct stack_table *table, const u32 *frames, u32 depth, bool may_grow)
{
	size_t size = depth * sizeof(*frames);
	u32 hash = id_hash(frames, size), count = 0;
	u32 known = id_table_find(
		&table->stack_ids, hash, id,
		table->stacks.items[id].depth == depth &&
			(!size || memcmp(table->stacks.items[id].frames, frames, size) == 0));

	if (known != ID_NONE || !may_grow)
		return known;

	u32 *copy = xcalloc(depth + 1, sizeof(*copy));

	for (u32 i = 0; i < depth; i++)
		if (table->frames.items[frames[i]].kind == FRAME_JAVA ||
		    table->frames.items[frames[i]].kind == FRAME_MARKER)
			copy[count++] = frames[i];

	u32 java_stack = count < depth ? add_stack(table, copy, count, true) : table->stacks.count;

	if (size)
		memcpy(copy, frames, size);
	table->depth_sum += depth;
	id_table_add(&table->stack_ids, hash, table->stacks.count);
	vec_push(&table->stacks, { copy, depth, java_stack });
	return table->stacks.count - 1;
}

u32 stack_table_add(struct stack_table *table, const u32 *frames, u32 depth)
{
	u32 stack = add_stack(table, frames, depth, table->depth_sum < MAX_DEPTH_SUM);

	if (stack != ID_NONE)
		return stack;

	u32 marker = stack_table_add_marker(table, "[broken:too-many-names]");

	return add_stack(table, &marker, 1, true);
}
