#include "common/arena.h"

#define MIN_BLOCK_BYTES 512
#define MAX_BLOCK_BYTES (1 << 20)

void *arena_take(struct arena *arena, size_t size)
{
	size = (size + sizeof(u64) - 1) / sizeof(u64) * sizeof(u64);
	if (!arena->next || size > arena->left) {
		arena->left = size + MIN(arena->used + MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
		arena->next = xcalloc(arena->left, 1);
		vec_push(&arena->blocks, arena->next);
	}
	arena->used += size;
	arena->left -= size;
	arena->next += size;
	return arena->next - size;
}

void arena_free(struct arena *arena)
{
	vec_for_each(block, &arena->blocks)
		free(*block);
	vec_free(&arena->blocks);
	*arena = (struct arena){ 0 };
}
