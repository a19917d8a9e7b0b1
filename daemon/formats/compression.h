/* gzip and zstd, as streams. It knows nothing of files or of what the bytes mean. */
#pragma once

#include "common/alloc.h"
#include "common/reader.h"

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_GZIP,
	COMPRESSION_ZSTD,
};

/* By the first four bytes. */
enum compression compression_of(const u8 *bytes, size_t size);
const char *compression_name(enum compression kind);

/* A stream that compresses into @out. Closing it ends the data, and leaves @out open. */
FILE *compression_open(FILE *out, enum compression kind);

/* One zstd frame with a checksum. For a few bytes it costs far less than a stream. Free it. */
u8 *compression_pack(const u8 *bytes, size_t size, size_t *packed_size);
/* What that was given, to be freed. NULL if @packed is damaged, or holds over @max_size. */
u8 *compression_unpack(const u8 *packed, size_t packed_size, size_t max_size, size_t *size);

struct decompressor;

struct decompressor *decompressor_new(enum compression kind);
void decompressor_free(struct decompressor *decompressor);
/* Takes what it can from @in. Returns how many bytes it put at @out, which may be none. */
ssize_t decompressor_run(struct decompressor *decompressor, struct reader *in, u8 *out, size_t size,
			 struct error *err);
/* Whether the data may end here. */
bool decompressor_is_whole(const struct decompressor *decompressor);
