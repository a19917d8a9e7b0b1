/*
 * A cursor over untrusted bytes. A read past the end yields zero and sets @failed, which stays
 * set, so a parser checks once after a group of reads.
 */
#pragma once

#include <string.h>

#include "include/types.h"

struct reader {
	const u8 *bytes;
	size_t size;
	size_t at;
	bool failed;
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
	return (struct reader){ .bytes = bytes, .size = size };
}

static inline void reader_seek(struct reader *in, size_t at)
{
	in->failed |= at > in->size;
	in->at = MIN(at, in->size);
}

/* The next @size bytes, or NULL. */
static inline const u8 *reader_take(struct reader *in, size_t size)
{
	in->failed |= size > in->size - in->at;
	if (in->failed)
		return NULL;
	in->at += size;
	return in->bytes + in->at - size;
}

/* A little-endian integer of up to eight bytes. */
static inline u64 reader_uint(struct reader *in, size_t size)
{
	const u8 *bytes = reader_take(in, size);
	u64 value = 0;

	if (bytes)
		memcpy(&value, bytes, MIN(size, sizeof(value)));
	return value;
}

static inline u64 reader_uint_at(struct reader *in, size_t at, size_t size)
{
	reader_seek(in, at);
	return reader_uint(in, size);
}

/* Seven bits a byte, the lowest first, as in protobuf. */
static inline u64 reader_varint(struct reader *in)
{
	u64 value = 0, byte = 0x80;

	for (u32 shift = 0; (byte & 0x80) && shift < 64; shift += 7) {
		byte = reader_uint(in, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}
