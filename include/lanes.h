/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A lane is the probes on one kind of call in one process. BPF, the guard and the capture all map
 * its state. BPF meters what the probes cost, and raises an alarm when they pass a limit.
 */
#pragma once

#include "include/types.h"

#define LANES_PER_PROCESS 4
/* Which of them has the probe on the allocator's slow path. */
#define LARGE_LANE 1
#define MAX_LANES 4096
/* The first lanes are those of no process, and serve to time a trap. */
#define MAX_LANE_PROCESSES (MAX_LANES / LANES_PER_PROCESS - 1)
#define MAX_LANE_FILES 16
/* A lane counts the hits of each function in the slot that the function's number gives. */
#define LANE_SLOTS 64
#define THREAD_COST_SLOTS 8192
#define SITE_COUNT_SLOTS (1 << 15)
/* The ring's header, and a u64. */
#define ALARM_RECORD_BYTES 16
#define ALARM_RING_BYTES (64 << 10)
/* Quotas and odds are in fixed point. */
#define QUOTA_ONE 16
#define GROWING_QUOTA_FACTOR 64

/* Counts that only grow. */
struct lane_meter {
	u64 spent_ns;	  /* in traps and in our programs, but for the next */
	u64 cold_ns;	  /* in the probes of cold functions, while the lane was not open */
	u64 following_ns; /* of the first, at the returns of chosen calls, where stacks are walked
			   */
	u64 cpu_bound_ns; /* of the first, on threads that seldom sleep */
	u64 crowded_ns;	  /* of that, in hits that took most of the time since the one before */
	u64 queued_ns;	  /* that threads waited for a CPU, between their hits in a burst */
	u64 guard_ns;	  /* the guard's CPU time for bursts */
	u64 calls, bytes; /* while it was open */
};

#define PACE_CALLERS 6

/* What BPF counts for daemon/engines/leaks/pacer.h, of one thread and of the marker in it. */
struct lane_pace {
	/* The return addresses of the busiest stack that was taken, from its second frame on. */
	u64 callers[PACE_CALLERS];
	u32 callers_odds, callers_tid;
	u32 thread; /* the kernel's own id of the marker's thread; 0 until that has passed it */

	u32 passes;
	u64 passed_ns; /* when it last was */
	u32 sleeps;
	u32 run, shortest_run; /* passes from one sleep to the next; 0 until it has slept */
	u32 open_passes;       /* in the burst */
	u32 calls;	       /* in the burst */
	/* A round is as many passes as the shortest run. This is the first one in the burst. */
	u32 round_passes, round_first_call, round_end_call; /* the last is 0 until it has ended */
	u32 round_last_pass;				    /* 0 until it has begun */
};

struct lane_state {
	struct lane_meter meter;

	/*
	 * It admits blocks from the first of these times to the second; each is 0 until it has
	 * come. Whoever closes it first sets the second, and the guard then takes out the probes
	 * of its hot functions.
	 */
	u64 opened_ns, closed_ns;
	/* When the cold functions passed their own limit, so that their probes go too. */
	u64 cold_alarm_ns;
	u64 spent_limit_ns, cold_limit_ns;
	u64 quota_limit_ns; /* past this, an exact lane chooses blocks by their size alone */
	u64 stall_limit_ns; /* for one thread in any 100 ms */
	/* Counts the times it has opened. A call that began in an earlier stretch is forgotten. */
	u32 stretch;
	u32 pid;	 /* 0 for any */
	u32 quota;	 /* about so many blocks of each call site are chosen in a second */
	u16 ready_files; /* a bit for each file that has all its probes */
	u16 turns;	 /* a lone probe is in one of so many bursts */
	bool is_burst;
	bool is_narrow; /* this burst leaves out the busiest function */
	bool is_large;

	u64 cpus; /* a bit for each that was hit in this stretch */
	/* What the thread that closed it had lost since it last slept. */
	u64 lag_ns;
	u64 longest_stall_ns;
	u32 hits[LANE_SLOTS]; /* approximate, since CPUs race */
	struct lane_pace pace;
} __attribute__((aligned(64)));

/* How user space gets at a field of that state, which BPF may change at any time. */
#define LANE_READ(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define LANE_WRITE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)

/* Returns whether it was not closed already. */
static inline __attribute__((unused)) bool lane_state_close(struct lane_state *lane, u64 time_ns)
{
	return !__sync_val_compare_and_swap(&lane->closed_ns, 0, time_ns);
}
