#include "symbolizer/memory/arenas.h"

/* Each heap of an arena but the main one reserves this much, at a multiple of it. */
#define HEAP_BYTES (64ULL << 20)
#define MAX_HEAP_HEADER_BYTES 64
#define CHUNK_IS_MMAPPED 2

/* glibc's heap_info. */
struct heap_header {
	u64 arena, previous, size, accessible_size;
};

/* An arena lies right after the header of its first heap, and every heap of it points there. */
static bool is_heap(const struct target *target, u64 address)
{
	struct heap_header heap;

	if (address % HEAP_BYTES || !target_read(target, address, &heap, sizeof(heap)))
		return false;

	u64 first = heap.arena & ~(HEAP_BYTES - 1);

	return heap.arena - first >= sizeof(heap) && heap.arena - first <= MAX_HEAP_HEADER_BYTES &&
	       heap.previous % HEAP_BYTES == 0 && heap.size && heap.size % PAGE_BYTES == 0 &&
	       heap.size <= heap.accessible_size && heap.accessible_size <= HEAP_BYTES &&
	       target_read_word(target, first) == heap.arena;
}

/* A large block opens with a zero, and then its mapping's size with one flag. 0 if it is none. */
static u64 block_size(const struct target *target, u64 address, u64 room)
{
	u64 header[2];

	if (!target_read(target, address, header, sizeof(header)) || header[0] ||
	    header[1] % PAGE_BYTES != CHUNK_IS_MMAPPED || header[1] - CHUNK_IS_MMAPPED > room)
		return 0;
	return header[1] - CHUNK_IS_MMAPPED;
}

/*
 * The kernel merges mappings, so a header may be on any page. Only resident ones are read, since
 * reading another would bring it in.
 */
void arenas_find(struct arena_search *search, u64 begin, u64 end)
{
	for (u64 at = begin; at < end;) {
		u64 size = 0;

		if (pagemap_next_resident(search->pagemap, at, search->patience ? end : at + 1) ==
		    at)
			size = is_heap(search->target, at)
				       ? HEAP_BYTES
				       : block_size(search->target, at, end - at);
		if (size) {
			search->visit(at, at + size, search->context);
			at += size;
		} else if (search->patience) {
			search->patience--;
			at = pagemap_next_resident(search->pagemap, at + PAGE_BYTES, end);
		} else {
			at = round_up(at + 1, HEAP_BYTES);
		}
	}
}
