/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Threads that hold up a safepoint while they are off their CPU, as in a page fault or at a CPU
 * limit. No timer samples those, so each is walked when it is back.
 */
#pragma once

#include "bpf/triggers/jvm_probes.h"
#include "bpf/triggers/waits.h"

struct departure {
	u64 time_ns; /* 0 while the thread is on a CPU */
	u32 serial;
	u32 is_blocked;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u32); /* thread */
	__type(value, struct departure);
} departures SEC(".maps");

/* A thread that left before the safepoint began holds it up too, so every departure is noted. */
static __always_inline void safepoint_wait_begin(struct task_struct *task, bool is_blocked)
{
	const struct watch *watch = bpf_map_lookup_elem(&watches, &(u32){ process_pid(task) });

	if (!watch || !triggers_are_live || !capture_has_user_stack(task))
		return;

	u32 thread = task->pid;
	struct departure now = { bpf_ktime_get_ns(), watch->serial, is_blocked };
	struct departure *known = bpf_map_lookup_elem(&departures, &thread);

	if (known)
		*known = now;
	else
		bpf_map_update_elem(&departures, &thread, &now, BPF_ANY);
}

/* For how long a safepoint has waited for the current thread, since that last left its CPU. */
static __noinline u64 safepoint_wait_ns(struct departure *departure)
{
	u32 serial = departure->serial;
	u64 left_ns = departure->time_ns;
	struct pending_safepoint *pending =
		left_ns ? bpf_map_lookup_elem(&pending_safepoints, &serial) : NULL;
	u64 begin_ns = pending ? pending->begin_ns : 0;

	departure->time_ns = 0;
	if (!pending || !begin_ns || !safepoint_waits_for(bpf_get_current_task_btf(), serial))
		return 0;
	return bpf_ktime_get_ns() - MAX(begin_ns, left_ns);
}

static __noinline void safepoint_wait_send(const struct departure *departure, u64 id, u64 ns)
{
	struct wait_time_record record = { .id = id, .own.count = 1, .odds = 1, .is_over = true };

	record.end_ns = bpf_ktime_get_ns();
	if (departure->is_blocked)
		record.own.blocked_ns = ns;
	else
		record.own.queued_ns = ns;
	wait_send(&record, process_pid(bpf_get_current_task_btf()), departure->serial);
}

static __always_inline void safepoint_wait_resume(void *context)
{
	u32 thread = bpf_get_current_task_btf()->pid;
	struct departure *departure = thread ? bpf_map_lookup_elem(&departures, &thread) : NULL;
	u64 ns = departure && triggers_are_live ? safepoint_wait_ns(departure) : 0;

	if (!departure || !ns)
		return;

	u64 id = (u64)thread << 32 | bpf_get_prandom_u32();

	if (wait_send_stack(context, id, departure->serial, NULL))
		safepoint_wait_send(departure, id, ns);
}
