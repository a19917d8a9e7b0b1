/* Allocates as fast as it can, and says how fast that was. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "keep_frame.h"

#define SLICE_US 10000
#define BATCH 64
#define RING_SLOTS 1000
#define LEAK_BYTES 4096
#define LEAK_PERIOD_US 1000
#define HELD_BLOCKS 4000

static void *volatile sink;
static void *held[HELD_BLOCKS];
static pthread_t first_thread;

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static KEEP_FRAME void tidy_batch(void)
{
	static void *ring[RING_SLOTS];
	static long next;

	for (int i = 0; i < BATCH; i++, next++) {
		free(ring[next % RING_SLOTS]);
		ring[next % RING_SLOTS] = malloc(64 + next % 7 * 32);
		*(long *)ring[next % RING_SLOTS] = next;
	}
}

static KEEP_FRAME void leak_one(void)
{
	sink = memset(malloc(LEAK_BYTES), 1, 64);
}

/* Prints the pairs done in each 10 ms. With @leaks, it also leaks 4 KiB each millisecond. */
static KEEP_FRAME void churn(long milliseconds, long leaks)
{
	long slices = milliseconds * 1000 / SLICE_US, begin_us = now_us(), leaked = 0;
	long *pairs = calloc(slices, sizeof(*pairs));

	for (long us; (us = now_us() - begin_us) < slices * SLICE_US;) {
		tidy_batch();
		pairs[us / SLICE_US] += BATCH;
		for (; leaks && leaked < us / LEAK_PERIOD_US; leaked++)
			leak_one();
	}
	printf("slices");
	for (long i = 0; i < slices; i++)
		printf(" %ld", pairs[i]);
	printf("\n");
	free(pairs);
}

static KEEP_FRAME void tidy_hold(long size, long unused)
{
	for (int i = 0; i < HELD_BLOCKS; i++)
		held[i] = memset(malloc(size), 1, size);
}

static KEEP_FRAME void let_go(long stride, long unused)
{
	for (long i = 0; i < HELD_BLOCKS; i++)
		free(held[i * stride % HELD_BLOCKS]);
}

/* The child keeps the parent's code pages, and prints its pid. */
static KEEP_FRAME void fork_sleeper(long unused, long also_unused)
{
	pid_t child = fork();

	if (!child) {
		pause();
		_exit(EXIT_SUCCESS);
	}
	printf("child %d\n", child);
}

static KEEP_FRAME void leak(long count, long unused)
{
	for (long i = 0; i < count; i++)
		leak_one();
}

static void hand_over(long unused, long also_unused);

static const struct command commands[] = {
	{ "churn", churn },	    /* MILLISECONDS LEAKS */
	{ "tidy_hold", tidy_hold }, /* SIZE */
	{ "let_go", let_go },	    /* STRIDE, which has no factor in common with 4,000 */
	{ "fork_sleeper", fork_sleeper },
	{ "leak", leak }, /* COUNT */
	{ "hand_over", hand_over },
	{ 0 },
};

static void *serve_alone(void *unused)
{
	pthread_join(first_thread, NULL);
	puts("done");
	exit(commands_serve(commands, 1, NULL));
}

/* The first thread exits, and another takes the commands. */
static void hand_over(long unused, long also_unused)
{
	pthread_t second;

	first_thread = pthread_self();
	if (pthread_create(&second, NULL, serve_alone, NULL) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	return commands_serve(commands, argc, argv);
}
