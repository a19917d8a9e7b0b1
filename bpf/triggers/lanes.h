/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Charges each hit to its lane and to its thread, and raises the alarm at a limit. */
#pragma once

#include "bpf/capture/capture.h"
#include "include/ledger.h"

/* Seven slices of 16.8 ms, of which the last is under way, cover the last 100 ms. */
#define SLICE_SHIFT 24
#define SLICES 8
/* A thread that sleeps less often than this does not make up for time that it has lost. */
#define SELDOM_NS (20 * NS_PER_MS)
/* A lane that is exact is not closed for a thread's stall unless it has had this part in it. */
#define STALL_BLAME_DIVISOR 4

u32 trap_ns[TRAP_COUNT];

struct thread_cost {
	u32 slice_ns[SLICES];		/* the one after the latest is 0 */
	u32 lane_ns[LANES_PER_PROCESS]; /* fades over about as long as the slices last */
	u64 hit_ns;
	u64 queued_ns; /* the kernel's sum of its waits for a CPU, at that hit */
	u32 sleeps;
	u32 lag_ns; /* lost since it last slept, or was last left alone for a while */
	bool is_cpu_bound;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct lane_state);
} lanes SEC(".maps");

/* By thread id. Threads that share a slot only reach their limit sooner. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct thread_cost);
} thread_costs SEC(".maps");

/* Its records say nothing. They wake the guard, which then looks at the lanes. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, ALARM_RING_BYTES);
} alarms SEC(".maps");

static __always_inline struct lane_state *lane_of(union probe_cookie cookie)
{
	u32 index = cookie.lane;

	return bpf_map_lookup_elem(&lanes, &index);
}

static __always_inline bool lane_is_open(const struct lane_state *lane)
{
	return lane->opened_ns && !lane->closed_ns;
}

static __always_inline bool lane_admits(const struct lane_state *lane, union probe_cookie cookie)
{
	return lane_is_open(lane) && lane->ready_files >> cookie.file & 1;
}

static __always_inline struct thread_cost *thread_cost_of(const struct task_struct *task)
{
	u32 index = (u32)task->pid % THREAD_COST_SLOTS;

	return bpf_map_lookup_elem(&thread_costs, &index);
}

static __always_inline u64 thread_cost_stall_ns(const struct thread_cost *cost)
{
	u64 sum = 0;

	for (int i = 0; i < SLICES; i++)
		sum += cost->slice_ns[i];
	return sum;
}

static __always_inline void thread_cost_advance(struct thread_cost *cost, u64 time_ns, u32 sleeps)
{
	u64 idle_ns = time_ns - MIN(cost->hit_ns, time_ns), last = cost->hit_ns >> SLICE_SHIFT;
	u64 passed = (time_ns >> SLICE_SHIFT) - MIN(last, time_ns >> SLICE_SHIFT);

	for (u32 i = 0; i < SLICES && i < passed; i++) {
		cost->slice_ns[(last + i + 2) % SLICES] = 0;
		for (int lane = 0; lane < LANES_PER_PROCESS; lane++)
			cost->lane_ns[lane] -= passed < SLICES ? cost->lane_ns[lane] / SLICES
							       : cost->lane_ns[lane];
	}
	if (idle_ns > SELDOM_NS)
		cost->is_cpu_bound = (u64)(sleeps - cost->sleeps) * SELDOM_NS < idle_ns / 2;
	if (idle_ns > SELDOM_NS || sleeps != cost->sleeps)
		cost->lag_ns = 0;
	cost->sleeps = sleeps;
	cost->hit_ns = time_ns;
}

/* How long it has waited for a CPU since its last hit. Another thread may have had the slot. */
static __always_inline u64 thread_cost_take_queued_ns(struct thread_cost *cost,
						      const struct task_struct *task, u64 time_ns)
{
	u64 earlier_ns = cost->queued_ns;

	if (bpf_core_field_exists(task->sched_info.run_delay))
		cost->queued_ns = task->sched_info.run_delay;
	return cost->queued_ns - earlier_ns <= time_ns - cost->hit_ns ? cost->queued_ns - earlier_ns
								      : 0;
}

static __always_inline void lane_raise_alarm(void)
{
	u64 nothing = 0;

	bpf_ringbuf_output(&alarms, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void lane_charge_cold(struct lane_state *lane, u64 spent_ns, u64 time_ns)
{
	if (__sync_add_and_fetch(&lane->meter.cold_ns, spent_ns) <= lane->cold_limit_ns ||
	    lane->cold_alarm_ns)
		return;
	lane->cold_alarm_ns = time_ns;
	lane_state_close(lane, time_ns);
	lane_raise_alarm();
}

/* It is a function of its own so that its variables take no stack from the walker. */
__noinline int lane_charge(u64 cookie_value, u64 spent_ns, u64 following_ns, u64 time_ns)
{
	union probe_cookie cookie = { cookie_value };
	struct task_struct *task = bpf_get_current_task_btf();
	struct lane_state *lane = lane_of(cookie);
	struct thread_cost *cost = thread_cost_of(task);

	if (!lane || !cost)
		return 0;

	u32 *own_ns = &cost->lane_ns[cookie.lane % LANES_PER_PROCESS];
	bool is_crowded = time_ns - cost->hit_ns < 2 * spent_ns;
	u64 queued_ns = thread_cost_take_queued_ns(cost, task, time_ns);

	if (queued_ns && lane_is_open(lane) && cost->hit_ns > lane->opened_ns)
		__sync_fetch_and_add(&lane->meter.queued_ns, queued_ns);
	thread_cost_advance(cost, time_ns, task->nvcsw);
	cost->slice_ns[(time_ns >> SLICE_SHIFT) % SLICES] += spent_ns;
	cost->lag_ns += spent_ns;
	*own_ns += spent_ns;
	lane->hits[cookie.site % LANE_SLOTS]++;

	u64 stall_ns = thread_cost_stall_ns(cost);

	if (stall_ns > lane->longest_stall_ns)
		lane->longest_stall_ns = stall_ns;
	if (!cookie.is_hot && !lane_is_open(lane)) {
		lane_charge_cold(lane, spent_ns, time_ns);
		return 0;
	}

	bool is_spent =
		__sync_add_and_fetch(&lane->meter.spent_ns, spent_ns) > lane->spent_limit_ns;
	bool stalls = stall_ns > lane->stall_limit_ns &&
		      (lane->is_burst || *own_ns > lane->stall_limit_ns / STALL_BLAME_DIVISOR);

	if (following_ns)
		__sync_fetch_and_add(&lane->meter.following_ns, following_ns);
	if (lane->closed_ns)
		return 0;
	if (lane->is_burst && lane->opened_ns) {
		lane->cpus |= 1ULL << bpf_get_smp_processor_id() % 64;
		if (cost->is_cpu_bound)
			__sync_fetch_and_add(&lane->meter.cpu_bound_ns, spent_ns);
		if (cost->is_cpu_bound && is_crowded)
			__sync_fetch_and_add(&lane->meter.crowded_ns, spent_ns);
	}
	if ((is_spent || stalls) && lane_state_close(lane, time_ns)) {
		lane->lag_ns = cost->is_cpu_bound ? 0 : cost->lag_ns;
		lane_raise_alarm();
	}
	return 0;
}
