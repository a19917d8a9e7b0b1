/* For loops that use a given amount of their thread's CPU time. */
#pragma once

#include <time.h>

#include "keep_frame.h"

static inline long burned_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline long burned_us_after(long cpu_ms)
{
	return burned_us() + 1000 * cpu_ms;
}

/* Some tens of microseconds of work, with no call. */
static inline __attribute__((always_inline)) void burn_a_little(void)
{
	for (int i = 0; i < 100000; i++)
		__asm__ volatile("");
}
