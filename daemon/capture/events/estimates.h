/*
 * Every wait is timed, but only a sample of the frequent ones gets a stack. This shares out a
 * thread's measured time among its sampled waits by their weights, so that its total is exact.
 */
#pragma once

#include "include/types.h"

/* Set the first two, and zero the rest. */
struct estimates {
	void (*place)(void *wait, u64 ns, void *context); /* called once for each wait */
	void *context;

	struct thread_estimates *by_thread;
};

/* @timed_ns is the thread's measured time since its last sample, with this one's. */
void estimates_add(struct estimates *estimates, u32 thread, void *wait, u64 weight, u64 timed_ns);
/* Places the thread's waits, and @rest_ns with them. Returns false if it has none. */
bool estimates_settle(struct estimates *estimates, u32 thread, u64 rest_ns);
void estimates_settle_all(struct estimates *estimates);
