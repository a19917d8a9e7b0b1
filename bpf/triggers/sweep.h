/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Visits the threads that are asleep, for the waits that have not ended when a profile does. A
 * thread may wake on another CPU at any time. So a part of its wait is the sweep's only if the
 * sweep can move since_ns past it, and all that it read before that was then of the same wait.
 */
#pragma once

#include "bpf/triggers/waits.h"

/* A wait at a new site that has lasted so long gets its names read, in case the process dies. */
#define LASTING_WAIT_NS (250 * NS_PER_MS)
/* User space hears so often of a wait whose stack it holds. */
#define WAIT_REPORT_PERIOD_NS (5 * NS_PER_S)

enum sweep_kind sweep_kind;

/* Makes user space read the thread's stack. */
static __always_inline void sweep_send_sleeper(const struct thread_wait *wait,
					       struct task_struct *task, u64 id)
{
	struct walk *w = capture_claim_scratch();

	if (!w)
		return;
	capture_begin(w, task, RECORD_WAIT_STACK, process_pid(task), wait->serial);
	w->record.key = id;
	if (waits_are_for_locks)
		w->record.leaf.address = wait->contention.klass;
	else
		capture_keep_kernel_stack(
			w, bpf_get_task_stack(task, w->data, MAX_KERNEL_FRAMES * sizeof(u64), 0));
	capture_submit_sleeper(w, task);
	capture_release_scratch(w);
}

/* Before a profile ends, only the waits that are sure of a stack anyway are taken. */
static __always_inline bool sweep_is_due(const struct thread_wait *wait, u64 slot, u64 now_ns)
{
	if (wait->has_stack || wait_was_swept(wait))
		return wait->since_ns + WAIT_REPORT_PERIOD_NS <= now_ns;
	return wait->begin_ns + LASTING_WAIT_NS <= now_ns &&
	       (!wait_site_is_known(wait, slot) || wait->begin_ns + wait_stride_ns <= now_ns);
}

static __always_inline void sweep_wait(struct thread_wait *wait, struct task_struct *task,
				       bool is_new)
{
	u64 since_ns = __sync_fetch_and_add(&wait->since_ns, 0);
	u64 now_ns = waits_end_ns ?: bpf_ktime_get_ns();

	if (!since_ns || since_ns >= now_ns || !wait_is_long_enough(wait, now_ns))
		return;

	u64 slot = wait_site_slot(wait, now_ns);
	bool has_stack = wait->has_stack || wait_was_swept(wait);
	/* On the stack, it would take what the functions that are called need. */
	static struct wait_time_record record;

	record = (struct wait_time_record){ .id = wait->id,
					    .own = wait_part(wait, since_ns, now_ns) };
	wait_describe(wait, slot, now_ns, &record);

	struct wait_site *site = wait_site_at(wait, slot);
	struct wait_choice choice = { .odds = 1 };
	u32 site_key = wait_site_key(wait, slot);

	if (sweep_kind == SWEEP_LASTING && !is_new && !sweep_is_due(wait, slot, now_ns))
		return;
	/* If the last sleep of a long contention were passed over, it would be listed as ended. */
	if (sweep_kind == SWEEP_ALL && !has_stack && wait_site_is_known(wait, slot) &&
	    !(record.is_for_lock && record.begin_ns + LONG_WAIT_MIN_NS <= now_ns))
		choice = wait_site_choose(wait, &record.own, now_ns, false);
	if (choice.odds && !wait->has_stack)
		wait->swept_id = record.id;
	if (__sync_val_compare_and_swap(&wait->since_ns, since_ns, now_ns) != since_ns)
		return;
	if (!choice.odds) {
		wait_site_pass_over(wait, task, slot, &record.own, now_ns);
		return;
	}
	if (!has_stack)
		sweep_send_sleeper(wait, task, record.id);
	if (choice.is_pooled)
		wait_site_add_sample(site, site_key, &record);
	record.odds = choice.odds;
	record.is_routine |= choice.is_pooled;
	wait_send(&record, process_pid(task), wait->serial);
}

/* Opens the wait of a thread that has been asleep since before it was watched. */
static __always_inline struct thread_wait *sweep_adopt(struct task_struct *task, u32 serial)
{
	/* It is too large for the stack, and there is one sweep at a time. */
	static struct thread_wait fresh;
	u32 thread = task->pid;
	u64 now_ns = bpf_ktime_get_ns();

	fresh.id = wait_first_id(thread);
	wait_open(&fresh, task, task->__state, now_ns);
	fresh.since_ns = fresh.left_ns = fresh.first_ns = now_ns;
	fresh.is_adopted = true;
	fresh.serial = serial;
	fresh.may_be_no_lock = waits_are_for_locks;
	bpf_map_update_elem(&thread_waits, &thread, &fresh, BPF_NOEXIST);

	struct thread_wait *wait = wait_find(task);

	if (!wait)
		count_drop(DROP_TOO_MANY_THREADS, 0);
	/* It may have begun to run before the scheduler's hooks could find its wait. */
	if (wait && (task->on_cpu || task->se.sum_exec_runtime != fresh.ran_ns)) {
		__sync_val_compare_and_swap(&wait->since_ns, now_ns, 0);
		__sync_val_compare_and_swap(&wait->left_ns, now_ns, 0);
	}
	return wait;
}

/* With 1, the read fails with EAGAIN, and the next begins at this task (kernel/bpf/bpf_iter.c). */
SEC("iter/task")
int on_sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || !capture_has_user_stack(task) || task->flags & PF_IO_WORKER)
		return 0;

	const struct watch *watch = bpf_map_lookup_elem(&watches, &(u32){ process_pid(task) });

	if (!watch)
		return 0;
	if (bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 2)
		return 1;

	struct thread_wait *wait = wait_find(task);
	bool is_new = !wait;

	if (is_new && !task->on_cpu && !waits_end_ns)
		wait = sweep_adopt(task, watch->serial);
	if (!wait)
		return 0;
	if (!task->on_cpu)
		sweep_wait(wait, task, is_new);
	if (sweep_kind == SWEEP_ALL)
		wait_sites_flush(wait, task, false);
	return 0;
}
