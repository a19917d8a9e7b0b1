/* Keeps or frees known amounts of memory. A command takes a number of blocks and their size. */
#include <err.h>
#include <stdint.h>
#include <stdlib.h>

#include "commands.h"
#include "keep_frame.h"

#define MAX_KEPT (1 << 20)

static void *kept[MAX_KEPT];
static long kept_count;

static void keep(void *block)
{
	if (!block || kept_count == MAX_KEPT)
		errx(EXIT_FAILURE, "cannot keep another block");
	kept[kept_count++] = block;
}

static void *resize(void *block, long size)
{
	void *resized = realloc(block, size);

	if (!resized)
		errx(EXIT_FAILURE, "cannot resize a block");
	return resized;
}

static KEEP_FRAME void keep_malloc(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(malloc(size));
}

static KEEP_FRAME void keep_calloc(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(calloc(size / 4, 4));
}

static KEEP_FRAME void keep_realloc_of_null(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(resize(NULL, size));
}

static KEEP_FRAME void keep_grown(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(resize(malloc(16), size));
}

static KEEP_FRAME void keep_shrunk(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(resize(malloc(size * 2), size));
}

static KEEP_FRAME void keep_after_failed_realloc(long count, long size)
{
	for (long i = 0; i < count; i++) {
		void *block = malloc(size);

		if (realloc(block, PTRDIFF_MAX))
			errx(EXIT_FAILURE, "an impossible realloc succeeded");
		keep(block);
	}
}

static KEEP_FRAME void tidy_churn(long count, long size)
{
	for (long i = 0; i < count; i++) {
		free(malloc(size));
		free(calloc(1, size));
		free(NULL);
	}
}

/* The neighbours get in the buffer's way, so that it sometimes has to move. */
static KEEP_FRAME void tidy_regrow(long count, long size)
{
	void **neighbours = resize(NULL, count * (long)sizeof(void *));
	void *buffer = NULL;

	for (long i = 0; i < count; i++) {
		buffer = resize(buffer, (i + 1) * size);
		neighbours[i] = i % 3 ? NULL : malloc(size);
	}
	for (long i = 0; i < count; i++)
		free(neighbours[i]);
	free(neighbours);
	free(buffer);
}

static KEEP_FRAME void tidy_failed_malloc(long count, long unused)
{
	for (long i = 0; i < count; i++) {
		if (malloc(PTRDIFF_MAX))
			errx(EXIT_FAILURE, "an impossible malloc succeeded");
	}
}

/* Frees the blocks that were kept last. */
static KEEP_FRAME void release(long count, long unused)
{
	for (long i = 0; i < count && kept_count > 0; i++)
		free(kept[--kept_count]);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "keep_malloc", keep_malloc },
		{ "keep_calloc", keep_calloc },
		{ "keep_realloc_of_null", keep_realloc_of_null },
		{ "keep_grown", keep_grown },
		{ "keep_shrunk", keep_shrunk },
		{ "keep_after_failed_realloc", keep_after_failed_realloc },
		{ "tidy_churn", tidy_churn },
		{ "tidy_regrow", tidy_regrow },
		{ "tidy_failed_malloc", tidy_failed_malloc },
		{ "release", release },
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
