/* The frames and stacks of a dump. Each is kept once, so equal stacks have equal ids. */
#pragma once

#include "common/id_table.h"
#include "common/vec.h"
#include "include/frame_kind.h"

/* It makes no difference here how a Java method runs, so its kind is FRAME_JAVA. */
struct dump_frame {
	char *name, *file; /* printable; the file has no folders */
	char *parameters;  /* as "(int,byte[])", or empty */
	u32 line;
	enum frame_kind kind;
	bool is_native_method;
};

struct dump_stack {
	u32 *frames; /* the innermost first */
	u32 depth;
	u32 java_stack; /* the one that has only its Java frames and markers */
};

/* Zero it to start. It lasts as long as the program. */
struct stack_table {
	VEC(struct dump_frame) frames;
	VEC(struct dump_stack) stacks;
	struct id_table frame_ids, stack_ids;
	size_t depth_sum;
};

u32 stack_table_add_frame(struct stack_table *table, const struct named_frame *frame,
			  bool is_native_method);
u32 stack_table_add_marker(struct stack_table *table, const char *name);
/* Past 256 MiB of stacks, a new one becomes the marker [broken:too-many-names]. */
u32 stack_table_add(struct stack_table *table, const u32 *frames, u32 depth);

static inline const struct dump_frame *stack_frame(const struct stack_table *table, u32 stack,
						   u32 index)
{
	return &table->frames.items[table->stacks.items[stack].frames[index]];
}

static inline u32 stack_depth(const struct stack_table *table, u32 stack)
{
	return table->stacks.items[stack].depth;
}
