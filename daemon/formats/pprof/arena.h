/* Memory for the many small parts of one message, which are all freed together. */
#pragma once

#include "common/vec.h"
#include "include/types.h"

/* Zero it to start. */
struct arena {
	VEC(void *) blocks;
	u8 *next;
	size_t left;
	size_t used;
};

/* Zeroed. */
void *arena_take(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void scoped_arena(struct arena *arena);

#define arena_array(arena, type, count) ((typeof(type) *)arena_take(arena, (count) * sizeof(type)))

/* A message of @type, with its defaults. */
#define arena_message(arena, type, defaults)                      \
	({                                                        \
		typeof(type) *new_ = arena_array(arena, type, 1); \
		*new_ = (type)defaults;                           \
		new_;                                             \
	})
