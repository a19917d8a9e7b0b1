/* Reads the headers of code blobs. */
#include "symbolizer/hotspot/internal.h"

#define SEGMENT_FREE 0xff
#define MAX_SEGMENT_HOPS 256

const struct hotspot_heap *blob_heap(const struct jvm *jvm, u64 address)
{
	for (int i = 0; i < HOTSPOT_MAX_HEAPS; i++)
		if (address >= jvm->layout.heaps[i].low && address < jvm->layout.heaps[i].high)
			return &jvm->layout.heaps[i];
	return NULL;
}

bool blob_read(const struct jvm *jvm, u64 address, u8 copy[HOTSPOT_BLOB_BYTES + 8],
	       struct hotspot_blob *blob)
{
	const struct hotspot_blob_layout *at = &jvm->layout.blob;
	u64 block = address - at->block_size;

	memset(copy, 0, HOTSPOT_BLOB_BYTES + 8);
	target_read_some(jvm->target, block, copy, at->read_size);
	if (!hotspot_parse_blob(at, copy, block, blob))
		return false;
	blob->tag = target_read_word(jvm->target, blob->name);
	return blob->tag != 0;
}

bool blob_find(const struct jvm *jvm, u64 pc, struct hotspot_blob *blob)
{
	const struct hotspot_heap *heap = blob_heap(jvm, pc);
	u8 copy[HOTSPOT_BLOB_BYTES + 8];

	if (!heap)
		return false;

	u64 index = (pc - heap->low) >> jvm->layout.log2_segment;

	for (int i = 0; i < MAX_SEGMENT_HOPS; i++) {
		u8 hop;

		if (!target_read(jvm->target, heap->segment_map + index, &hop, 1) ||
		    hop == SEGMENT_FREE || hop > index)
			return false;
		if (!hop)
			return blob_read(jvm,
					 heap->low + (index << jvm->layout.log2_segment) +
						 jvm->layout.blob.block_size,
					 copy, blob);
		index -= hop;
	}
	return false;
}
