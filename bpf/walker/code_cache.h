/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the HotSpot code blob that holds a pc, through the live segment map. */
#pragma once

#include "bpf/walker/walk.h"

#define SEGMENT_FREE 0xff
/* The map is fragmented when free blocks were joined, so a window may hold many hops. */
#define MAX_SEGMENT_HOPS 64

/* How many segments back the entry @index of the map at @map points, given the window's start. */
WALK_STEP int code_cache_hop(struct walk *w, u64 map, u64 index, u64 window)
{
	REQUIRE(w);
	if (window == ~0ULL) {
		/* The window ends at the entry, since hops go backwards. */
		u64 size = MIN(index + 1, SEGMENT_WINDOW_BYTES);

		OPAQUE(size);
		if (size > SEGMENT_WINDOW_BYTES || !size)
			return SEGMENT_FREE;
		if (!access_memory(w, w->segments, size, map + index + 1 - size))
			return SEGMENT_FREE;
		window = index + 1 - size;
	}
	return w->segments[(index - window) % SEGMENT_WINDOW_BYTES];
}

/* The address of the heap block that holds @pc, or 0. */
WALK_STEP u64 code_cache_find_block(struct walk *w, u64 pc)
{
	REQUIRE(w);
	const struct hotspot_heap *heap =
		&w->target.jvm.heaps[walk_code_heap(w, pc) & (HOTSPOT_MAX_HEAPS - 1)];
	u32 log2 = w->target.jvm.log2_segment & 31;
	u64 index = (pc - heap->low) >> log2, window = ~0ULL;

	for (int i = 0; i < MAX_SEGMENT_HOPS; i++) {
		bool is_outside = index < window;
		u64 hop = (u32)code_cache_hop(w, heap->segment_map, index, is_outside ? ~0ULL : window);

		if (!hop)
			return heap->low + (index << log2);
		if (hop == SEGMENT_FREE || hop > index)
			return 0;
		if (is_outside)
			window = index + 1 - MIN(index + 1, SEGMENT_WINDOW_BYTES);
		index -= hop;
	}
	return 0;
}

/* Sets now.blob to the blob that holds @pc, which is in a code heap. */
WALK_STEP int code_cache_find(struct walk *w, u64 pc)
{
	REQUIRE(w);
	struct hotspot_blob *blob = &w->now.blob;

	if (pc >= blob->code_begin && pc < blob->code_end)
		return true;

	u64 block = code_cache_find_block(w, pc), size = w->target.jvm.blob.read_size;
	u64 last_name = blob->name;

	OPAQUE(size);
	if (!block || size > HOTSPOT_BLOB_BYTES)
		return false;
	/* A stub is smaller than an nmethod's header, and may end where the heap's memory does. */
	if (!access_memory(w, w->header, size, block) && !access_memory(w, w->header, 128, block))
		return false;

	bool is_used = hotspot_parse_blob(&w->target.jvm.blob, w->header, block, blob);

	if (blob->name != last_name)
		blob->tag = walk_read_word(w, blob->name);
	if (is_used && blob->tag && pc >= blob->code_begin && pc <= blob->code_end)
		return true;
	blob->code_end = 0;
	blob->name = 0;
	w->now.may_retry |= is_used && !blob->tag;
	return false;
}
