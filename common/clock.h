#pragma once

#include <time.h>

#include "include/types.h"

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The clock of BPF programs and perf records. */
static inline u64 now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}
