/* Keeps or frees known amounts of memory. A command takes a number of blocks and their size. */
#include <err.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands.h"
#include "keep_frame.h"

#define MAX_KEPT (1 << 20)
#define ALIGNMENT 256
#define RACERS 8
#define RACE_SLOTS 16

static void *kept[MAX_KEPT];
static _Atomic long kept_count;
static void *race_slots[RACE_SLOTS];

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

static KEEP_FRAME void keep_posix_memalign(long count, long size)
{
	for (long i = 0; i < count; i++) {
		void *block = NULL;

		/* The second fails, and leaves the pointer as it is. */
		if (posix_memalign(&block, ALIGNMENT, size) || !posix_memalign(&block, 3, 2 * size))
			errx(EXIT_FAILURE, "posix_memalign gave the wrong answer");
		keep(block);
	}
}

static KEEP_FRAME void keep_aligned_alloc(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(aligned_alloc(ALIGNMENT, size));
}

static KEEP_FRAME void keep_memalign(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(memalign(ALIGNMENT, size));
}

static KEEP_FRAME void keep_valloc(long count, long size)
{
	for (long i = 0; i < count; i++)
		keep(valloc(size));
}

/* The digits of @path choose the calls, so no two paths have the same stack. */
static void follow(long path, long size);

#define DEFINE_TURN(name)                                 \
	static KEEP_FRAME void name(long path, long size) \
	{                                                 \
		follow(path, size);                       \
	}

DEFINE_TURN(north)
DEFINE_TURN(east)
DEFINE_TURN(south)
DEFINE_TURN(west)

static inline __attribute__((always_inline)) void follow(long path, long size)
{
	static void (*const turns[])(long, long) = { north, east, south, west };

	if (path)
		turns[path % 4](path / 4, size);
	else
		keep(malloc(size));
}

static KEEP_FRAME void keep_scattered(long count, long size)
{
	for (long path = 0; path < count; path++)
		follow(path, size);
}

/* Each takes what another put down, and so is often handed an address just given up. */
static KEEP_FRAME void tidy_race(long rounds, unsigned int *seed)
{
	for (long i = 0; i < rounds; i++) {
		void **slot = &race_slots[rand_r(seed) % RACE_SLOTS];
		void *block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);

		block = rand_r(seed) % 2 ? resize(block, 16 + rand_r(seed) % 3000)
					 : (free(block), malloc(16 + rand_r(seed) % 200));
		free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
	}
}

static KEEP_FRAME void *racer(void *settings)
{
	const long *count_and_size = settings;
	unsigned int seed = (uintptr_t)&seed >> 12;

	for (long i = 0; i < count_and_size[0]; i++) {
		tidy_race(50, &seed);
		keep(malloc(count_and_size[1]));
	}
	return NULL;
}

/* Eight threads each keep that many blocks. */
static KEEP_FRAME void race(long count, long size)
{
	pthread_t threads[RACERS];
	long settings[] = { count, size };

	for (int i = 0; i < RACERS; i++)
		if (pthread_create(&threads[i], NULL, racer, settings) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
	for (int i = 0; i < RACERS; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < RACE_SLOTS; i++)
		free(__atomic_exchange_n(&race_slots[i], NULL, __ATOMIC_ACQ_REL));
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

static KEEP_FRAME void start_over(long unused, long also_unused)
{
	execl("/proc/self/exe", "allocator", NULL);
	err(EXIT_FAILURE, "start over");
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
		{ "keep_posix_memalign", keep_posix_memalign },
		{ "keep_aligned_alloc", keep_aligned_alloc },
		{ "keep_memalign", keep_memalign },
		{ "keep_valloc", keep_valloc },
		{ "keep_scattered", keep_scattered },
		{ "race", race },
		{ "tidy_churn", tidy_churn },
		{ "tidy_regrow", tidy_regrow },
		{ "tidy_failed_malloc", tidy_failed_malloc },
		{ "release", release },
		{ "exec", start_over }, /* says "ready" again, and not "done" */
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
