#include "symbolizer/hotspot/nearby.h"

#include <string.h>

#include "common/alloc.h"

void scoped_nearby(struct nearby *nearby)
{
	free(nearby->blocks);
}

static const u8 *block_at(struct nearby *nearby, u64 address)
{
	for (size_t i = 0; i < MIN(nearby->read_count, NEARBY_BLOCKS); i++)
		if (nearby->addresses[i] == address)
			return nearby->blocks[i];

	size_t slot = nearby->read_count % NEARBY_BLOCKS;

	nearby->blocks = nearby->blocks ?: xreallocarray(NULL, NEARBY_BLOCKS, NEARBY_BLOCK_BYTES);
	/* A block is within one page, so a read that fails leaves the slot as it was. */
	if (!target_read(nearby->target, address, nearby->blocks[slot], NEARBY_BLOCK_BYTES))
		return NULL;
	nearby->addresses[slot] = address;
	nearby->read_count++;
	return nearby->blocks[slot];
}

size_t nearby_read_some(struct nearby *nearby, u64 address, void *to, size_t size)
{
	size_t done = 0;

	nearby->asked_bytes += size;
	if (size > NEARBY_BLOCK_BYTES)
		return target_read_some(nearby->target, address, to, size);
	while (done < size) {
		size_t offset = (address + done) % NEARBY_BLOCK_BYTES;
		size_t length = MIN(size - done, NEARBY_BLOCK_BYTES - offset);
		const u8 *block = block_at(nearby, address + done - offset);

		if (!block)
			break;
		memcpy((u8 *)to + done, block + offset, length);
		done += length;
	}
	return done;
}

u64 nearby_read_uint(struct nearby *nearby, u64 address, size_t size)
{
	u64 value = 0;

	return nearby_read(nearby, address, &value, MIN(size, sizeof(value))) ? value : 0;
}
