/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the triggers for waits, Java allocation and safepoints share with user space. */
#pragma once

#include "include/types.h"

#define MAX_WAITING_THREADS 32768
#define MAX_ALLOCATING_THREADS 16384

#define WAIT_SITES 8

/* A place at which a thread waits, and how long it did so lately. */
struct wait_site {
	u32 hash;
	u32 usual_us;
};

/* A thread's current or last time off its CPU, by the kernel's own thread id. */
struct thread_wait {
	u64 begin_ns;
	u64 since_ns; /* up to when it has been reported; 0 if the thread is not in a wait that
			 counts */
	u64 woken_ns; /* 0 while it is blocked */
	u64 ran_ns;   /* the thread's CPU time when the wait began */
	u64 id;	      /* 0 unless user space has been sent its stack */
	u64 gap_ns;   /* the thread's recent mean time from one wait to the next */
	u64 harmless_class; /* the last thing that it parked on that was no lock */
	u64 timed_ns;	    /* in waits that were left to sampling, and not yet sent */
	u32 stride;	    /* how many waits it stands for; 0 if sampling passed it over */
	u32 serial;
	u32 sequence;
	u8 is_counted;
	u8 has_samples; /* that user space holds until it is sent the rest */
	u16 site;
	struct wait_site sites[WAIT_SITES];
};

static inline __attribute__((unused)) u32 wait_thread(u64 id)
{
	return id >> 32;
}

enum sweep_kind {
	SWEEP_STACKS, /* takes the stacks of waits that have lasted */
	SWEEP_TIMES,  /* also sends their times so far */
	SWEEP_ALL,    /* also sends the rest of each thread's sampled time, to close a profile */
};

enum jvm_probe {
	JVM_PROBE_NONE, /* it is there only to be timed */
	JVM_PROBE_NEW_TLAB,
	JVM_PROBE_OUTSIDE_TLAB,
	JVM_PROBE_SAFEPOINT_BEGIN,
	JVM_PROBE_SAFEPOINT_REACHED,
};

union jvm_probe_cookie {
	u64 value;
	struct {
		u8 kind;
		u8 size_is_second; /* and not the third argument */
		u32 trap_ns;
	};
};
