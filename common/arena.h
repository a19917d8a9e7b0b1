/* Memory for many small things that are freed together. They lie close, so they are read fast. */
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
void arena_free(struct arena *arena);

static inline void scoped_arena(struct arena *arena)
{
	arena_free(arena);
}

#define arena_array(arena, type, count) ((typeof(type) *)arena_take(arena, (count) * sizeof(type)))
