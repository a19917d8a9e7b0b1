#include "daemon/formats/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "common/alloc.h"

#define GZIP_MAGIC 0x8b1f
#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* the 16 asks for gzip's header */
#define GZIP_MEMORY_LEVEL 8
#define CHUNK_BYTES (16 << 10)

struct compressor {
	FILE *out;
	ZSTD_CCtx *zstd; /* NULL for gzip */
	z_stream gzip;
};

struct decompressor {
	ZSTD_DCtx *zstd; /* NULL for gzip */
	z_stream gzip;
	bool is_whole;
};

/* With our fixed settings, only a lack of memory makes the libraries fail. */
static void require(bool has_worked)
{
	if (!has_worked)
		out_of_memory();
}

enum compression compression_of(const u8 *bytes, size_t size)
{
	struct reader in = reader_of(bytes, size);

	if (reader_uint_at(&in, 0, 2) == GZIP_MAGIC)
		return COMPRESSION_GZIP;

	u64 magic = reader_uint_at(&in, 0, 4);
	return magic == ZSTD_MAGICNUMBER ||
			       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START
		       ? COMPRESSION_ZSTD
		       : COMPRESSION_NONE;
}

const char *compression_name(enum compression kind)
{
	static const char *const names[] = { "plain", "gzip", "zstd" };

	return names[kind];
}

static void write_zstd(struct compressor *compressor, const char *bytes, size_t size, bool is_end)
{
	ZSTD_inBuffer in = { bytes, size, 0 };
	u8 chunk[CHUNK_BYTES];
	size_t pending;

	do {
		ZSTD_outBuffer out = { chunk, sizeof(chunk), 0 };

		pending = ZSTD_compressStream2(compressor->zstd, &out, &in,
					       is_end ? ZSTD_e_end : ZSTD_e_continue);
		require(!ZSTD_isError(pending));
		fwrite(chunk, 1, out.pos, compressor->out);
	} while (is_end ? pending : in.pos < in.size);
}

static void write_gzip(struct compressor *compressor, const char *bytes, size_t size, bool is_end)
{
	z_stream *gzip = &compressor->gzip;
	u8 chunk[CHUNK_BYTES];

	gzip->next_in = (const u8 *)bytes;
	gzip->avail_in = size;
	do {
		gzip->next_out = chunk;
		gzip->avail_out = sizeof(chunk);
		deflate(gzip, is_end ? Z_FINISH : Z_NO_FLUSH);
		fwrite(chunk, 1, sizeof(chunk) - gzip->avail_out, compressor->out);
	} while (!gzip->avail_out);
}

static ssize_t compressor_write(void *cookie, const char *bytes, size_t size)
{
	struct compressor *compressor = cookie;

	(compressor->zstd ? write_zstd : write_gzip)(compressor, bytes, size, false);
	return (ssize_t)size;
}

static int compressor_close(void *cookie)
{
	struct compressor *compressor = cookie;

	(compressor->zstd ? write_zstd : write_gzip)(compressor, NULL, 0, true);
	ZSTD_freeCCtx(compressor->zstd);
	deflateEnd(&compressor->gzip);
	free(compressor);
	return 0;
}

FILE *compression_open(FILE *out, enum compression kind)
{
	struct compressor *compressor = xcalloc(1, sizeof(*compressor));

	compressor->out = out;
	if (kind == COMPRESSION_ZSTD) {
		compressor->zstd = ZSTD_createCCtx();
		require(compressor->zstd);
		ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, true);
	} else {
		require(deflateInit2(&compressor->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
				     GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
				     Z_DEFAULT_STRATEGY) == Z_OK);
	}

	cookie_io_functions_t functions = { .write = compressor_write, .close = compressor_close };
	FILE *stream = fopencookie(compressor, "w", functions);

	require(stream);
	return stream;
}

u8 *compression_pack(const u8 *bytes, size_t size, size_t *packed_size)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	u8 *packed = xcalloc(ZSTD_compressBound(size), 1);

	require(zstd);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, true);
	*packed_size = ZSTD_compress2(zstd, packed, ZSTD_compressBound(size), bytes, size);
	require(!ZSTD_isError(*packed_size));
	ZSTD_freeCCtx(zstd);
	return packed;
}

u8 *compression_unpack(const u8 *packed, size_t packed_size, size_t max_size, size_t *size)
{
	/* The values that stand for an error or an unknown size are larger than any limit. */
	*size = ZSTD_getFrameContentSize(packed, packed_size);
	if (*size > max_size)
		return NULL;

	SCOPED(free) u8 *bytes = xcalloc(*size, 1);

	return ZSTD_decompress(bytes, *size, packed, packed_size) == *size ? MOVE(bytes) : NULL;
}

struct decompressor *decompressor_new(enum compression kind)
{
	struct decompressor *decompressor = xcalloc(1, sizeof(*decompressor));

	if (kind == COMPRESSION_ZSTD) {
		decompressor->zstd = ZSTD_createDCtx();
		require(decompressor->zstd);
	} else {
		require(inflateInit2(&decompressor->gzip, GZIP_WINDOW_BITS) == Z_OK);
	}
	return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
	if (!decompressor)
		return;
	ZSTD_freeDCtx(decompressor->zstd);
	inflateEnd(&decompressor->gzip);
	free(decompressor);
}

static ssize_t run_zstd(struct decompressor *decompressor, struct reader *in, u8 *out, size_t size,
			struct error *err)
{
	ZSTD_inBuffer from = { in->bytes, in->size, in->at };
	ZSTD_outBuffer to = { out, size, 0 };
	size_t pending = ZSTD_decompressStream(decompressor->zstd, &to, &from);

	require(ZSTD_getErrorCode(pending) != ZSTD_error_memory_allocation);
	if (ZSTD_isError(pending))
		return error_set(err, -EBADMSG, "%s", ZSTD_getErrorName(pending));
	in->at = from.pos;
	decompressor->is_whole = !pending;
	return (ssize_t)to.pos;
}

static ssize_t run_gzip(struct decompressor *decompressor, struct reader *in, u8 *out, size_t size,
			struct error *err)
{
	z_stream *gzip = &decompressor->gzip;

	/* Files that were joined with cat are one stream after another. */
	if (decompressor->is_whole)
		inflateReset(gzip);
	gzip->next_in = in->bytes + in->at;
	gzip->avail_in = in->size - in->at;
	gzip->next_out = out;
	gzip->avail_out = size;

	int status = inflate(gzip, Z_NO_FLUSH);

	require(status != Z_MEM_ERROR);
	in->at = in->size - gzip->avail_in;
	if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
		return error_set(err, -EBADMSG, "%s", gzip->msg ?: zError(status));
	decompressor->is_whole = status == Z_STREAM_END;
	return (ssize_t)(size - gzip->avail_out);
}

ssize_t decompressor_run(struct decompressor *decompressor, struct reader *in, u8 *out, size_t size,
			 struct error *err)
{
	if (decompressor->is_whole && in->at == in->size)
		return 0;
	return (decompressor->zstd ? run_zstd : run_gzip)(decompressor, in, out, size, err);
}

bool decompressor_is_whole(const struct decompressor *decompressor)
{
	return decompressor->is_whole;
}
