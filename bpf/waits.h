/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The triggers for time off a CPU. A stack is taken as its thread leaves, and the time is sent when
 * it is back. Frequent waits are all timed, but their stacks are sampled. A long one would then be
 * missed or blown up, so sweeps take the stacks of all that have lasted, which from then on count
 * as they are.
 */
#pragma once

#include "bpf/capture_x86.h"
#include "include/events.h"

#define LASTING_WAIT_NS (20 * NS_PER_MS)
#define MAX_WAIT_STRIDE (1 << 20)
#define MAX_USUAL_NS (60 * NS_PER_S)
#define GAP_MEMORY 8
#define PROMISING_ODDS 32

const volatile u64 min_wait_ns = 0;
const volatile bool waits_are_for_locks = false;

/* A thread gets about one stack in this time. User space raises it with cost. */
u64 wait_stride_ns;
bool waits_were_passed_over;
enum sweep_kind sweep_kind;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct thread_wait);
} thread_waits SEC(".maps");

static __always_inline struct thread_wait *wait_create(u32 thread)
{
	struct thread_wait fresh = { .sequence = bpf_get_prandom_u32(), .gap_ns = NS_PER_S };

	bpf_map_update_elem(&thread_waits, &thread, &fresh, BPF_NOEXIST);

	struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &thread);

	if (!wait)
		count_drop(DROP_TOO_MANY_THREADS, 0);
	return wait;
}

static __always_inline u64 wait_new_id(struct thread_wait *wait, u32 thread)
{
	return (u64)thread << 32 | ++wait->sequence;
}

static __always_inline void wait_send(struct wait_record *record, const struct thread_wait *wait,
				      struct task_struct *task, u64 now_ns)
{
	record->header = (struct record_header){ .time_ns = now_ns,
						 .type = RECORD_WAIT,
						 .pid = process_pid(task),
						 .serial = wait->serial };
	if (bpf_ringbuf_output(&records, record, sizeof(*record), BPF_RB_NO_WAKEUP))
		count_drop(DROP_RING_FULL, record->timed_ns);
}

/* Accounts for the time from @since_ns to @now_ns. */
static __always_inline void wait_report(struct thread_wait *wait, struct task_struct *task,
					u64 since_ns, u64 now_ns, bool is_over)
{
	bool counts = now_ns - wait->begin_ns >= min_wait_ns;
	u64 stride = counts ? wait->stride : 0;

	if (counts && stride != 1)
		__sync_fetch_and_add(&wait->timed_ns, now_ns - since_ns);
	if (!wait->id && stride == 1)
		count_drop(DROP_RING_FULL, now_ns - since_ns);
	if (!wait->id || (!is_over && stride != 1))
		return;

	u64 woken_ns = MIN(MAX(wait->woken_ns ?: now_ns, since_ns), now_ns);
	struct wait_record record = {
		.id = wait->id,
		.blocked_ns = stride * (woken_ns - since_ns),
		.queued_ns = stride * (now_ns - woken_ns),
		.timed_ns = stride * (now_ns - since_ns),
		.count = wait->is_counted ? 0 : stride,
		.is_over = is_over,
	};

	if (stride > 1) {
		record.kind = WAIT_SAMPLED;
		record.timed_ns = __sync_lock_test_and_set(&wait->timed_ns, 0);
		wait->has_samples = true;
	}
	wait->is_counted = true;
	wait_send(&record, wait, task, now_ns);
}

static __always_inline void wait_send_rest(struct thread_wait *wait, struct task_struct *task)
{
	struct wait_record record = { .id = (u64)task->pid << 32,
				      .timed_ns = __sync_lock_test_and_set(&wait->timed_ns, 0),
				      .kind = WAIT_REST };

	if (!record.timed_ns && !wait->has_samples)
		return;
	wait->has_samples = false;
	wait_send(&record, wait, task, bpf_ktime_get_ns());
}

/* A switch between two watched threads reads the clock once, and any other switch not at all. */
static __always_inline u64 wait_now_ns(u64 *clock_ns)
{
	return *clock_ns = *clock_ns ?: bpf_ktime_get_ns();
}

static __always_inline void wait_end(struct task_struct *task, u64 *clock_ns)
{
	u32 thread = task->pid;
	struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &thread);
	u64 since_ns = wait ? __sync_lock_test_and_set(&wait->since_ns, 0) : 0;

	if (!since_ns)
		return;

	u64 now_ns = MAX(wait_now_ns(clock_ns), since_ns);
	struct wait_site *site = &wait->sites[wait->site % WAIT_SITES];
	u32 length_us = MIN(now_ns - wait->begin_ns, MAX_USUAL_NS) / NS_PER_US;

	/* A long wait is remembered at once, and forgotten slowly. */
	site->usual_us = MAX(length_us, site->usual_us - site->usual_us / GAP_MEMORY);
	wait_report(wait, task, since_ns, now_ns, true);
}

/*
 * The kernel may skip a program, and a sweep may take a thread for asleep just as it begins to run.
 * Then its wait is still open when it next leaves, and ended as long ago as it has run since. This
 * is a function of its own so that its variables take no stack from the walker.
 */
static __noinline void wait_end_unseen(const struct thread_wait *wait, u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 end_ns = now_ns - (task->se.sum_exec_runtime - wait->ran_ns);

	wait_end(task, &end_ns);
}

/* It is a function of its own so that its variables take no stack from the walker. */
static __noinline void wait_forget_own_thread(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 thread = task->pid;
	struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &thread);

	if (!wait)
		return;
	if (wait->since_ns)
		wait_end_unseen(wait, bpf_ktime_get_ns());
	wait_send_rest(wait, task);
	bpf_map_delete_elem(&thread_waits, &thread);
}

/* The stack pointer tells most callers apart, and takes no walk. All preemptions are one site. */
static __always_inline u64 wait_usual_ns(struct thread_wait *wait, struct task_struct *task,
					 bool is_blocked)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	u64 hash = is_blocked ? hash_mix(regs->sp, 0) : 0;
	u64 index = (hash >> 32) % WAIT_SITES;

	OPAQUE(index);

	struct wait_site *site = &wait->sites[index % WAIT_SITES];

	wait->site = index;
	if (site->hash != (u32)hash)
		*site = (struct wait_site){ hash, 0 };
	return site->usual_us * NS_PER_US;
}

/*
 * The odds depend only on the thread's past, so that the weights add up to the truth on average.
 * They are best where waits are rare or usually long, since those would add the most noise.
 */
static __always_inline void wait_begin(struct thread_wait *wait, struct task_struct *task,
				       u32 serial, bool is_blocked, u64 now_ns)
{
	u64 stride_ns = wait_stride_ns;
	u64 gap_ns = MIN(now_ns - wait->begin_ns, 2 * stride_ns);

	wait->gap_ns = (MIN(wait->gap_ns, 2 * stride_ns) * (GAP_MEMORY - 1) + gap_ns) / GAP_MEMORY;

	u64 usual_ns = wait_usual_ns(wait, task, is_blocked);

	/* Few waits pass a minimum, so the places where they have are worth more walks. */
	bool is_promising = usual_ns >= min_wait_ns / 2;

	if (min_wait_ns && is_promising)
		stride_ns /= PROMISING_ODDS;

	u32 stride = MIN(stride_ns / (MAX(wait->gap_ns, usual_ns) + 1) + 1, MAX_WAIT_STRIDE);

	wait->begin_ns = now_ns;
	wait->ran_ns = task->se.sum_exec_runtime;
	wait->woken_ns = is_blocked ? 0 : now_ns;
	wait->id = 0;
	wait->stride = stride == 1 || bpf_get_prandom_u32() % stride == 0 ? stride : 0;
	/* Time that is passed over needs at least one stack. This one yields to any others. */
	if (!wait->stride && !wait->has_samples && is_promising)
		wait->stride = 2;
	wait->serial = serial;
	wait->is_counted = false;
	wait->since_ns = now_ns;
	if (wait->stride != 1 && !waits_were_passed_over)
		waits_were_passed_over = true;
}

/* It is a function of its own so that its variables take no stack from the walker. */
static __noinline bool wait_is_for_lock(struct thread_wait *wait, u32 serial, u64 *klass)
{
	const struct walk_target *target = bpf_map_lookup_elem(&walk_targets, &serial);
	struct task_struct *task = bpf_get_current_task_btf();

	return target && object_find_lock(NULL, &target->jvm, task->thread.fsbase,
					  &wait->harmless_class, klass);
}

static __always_inline void wait_leave(void *context, struct task_struct *task, bool is_blocked,
				       u64 *clock_ns)
{
	u32 thread = task->pid, pid = process_pid(task);
	const struct watch *watch = bpf_map_lookup_elem(&watches, &pid);
	u64 klass = 0;

	if (task->flags & PF_EXITING)
		wait_forget_own_thread();
	if (!watch || !capture_has_user_stack(task) || task->flags & PF_IO_WORKER)
		return;

	u32 serial = watch->serial;
	struct thread_wait *wait =
		bpf_map_lookup_elem(&thread_waits, &thread) ?: wait_create(thread);

	if (!wait)
		return;
	if (wait->since_ns)
		wait_end_unseen(wait, wait_now_ns(clock_ns));
	if (waits_are_for_locks && !wait_is_for_lock(wait, serial, &klass))
		return;
	wait_begin(wait, task, serial, is_blocked, wait_now_ns(clock_ns));

	struct walk *w = wait->stride ? capture_claim_scratch() : NULL;

	if (!w)
		return;
	capture_begin(w, task, RECORD_WAIT_STACK, pid, serial);
	w->record.key = wait_new_id(wait, thread);
	if (!waits_are_for_locks)
		capture_kernel_stack(w, context);
	capture_user_stack(w, CAPTURE_INTERRUPTED);
	if (waits_are_for_locks)
		walk_set_leaf(w, klass);
	if (capture_submit(w))
		wait->id = w->record.key;
	capture_end(w);
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *arguments)
{
	struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];
	bool is_preempted = (u8)arguments[0];
	u64 clock_ns = 0;

	if (!triggers_are_live)
		return 0;
	if (coming->pid)
		wait_end(coming, &clock_ns);
	if (leaving->pid)
		wait_leave(arguments, leaving, !is_preempted && leaving->__state, &clock_ns);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(u64 *arguments)
{
	u32 thread = ((struct task_struct *)arguments[0])->pid;
	struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &thread);

	if (wait && wait->since_ns && !wait->woken_ns)
		wait->woken_ns = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void wait_send_sleeper(struct thread_wait *wait, struct task_struct *task,
					      u32 pid)
{
	struct walk *w = capture_claim_scratch();

	if (!w)
		return;
	capture_begin(w, task, RECORD_WAIT_STACK, pid, wait->serial);
	w->record.key = wait_new_id(wait, task->pid);
	if (!waits_are_for_locks)
		capture_keep_kernel_stack(
			w, bpf_get_task_stack(task, w->data, MAX_KERNEL_FRAMES * sizeof(u64), 0));
	/* User space checks the id, so it must be there first. */
	wait->id = w->record.key;
	if (!capture_submit_sleeper(w, task))
		wait->id = 0;
	capture_end(w);
}

static __always_inline void wait_sweep(struct thread_wait *wait, struct task_struct *task, u32 pid,
				       u64 now_ns, bool is_new)
{
	u64 since_ns = wait->since_ns, age_ns = now_ns - MIN(wait->begin_ns, now_ns);

	if (!since_ns || since_ns > now_ns)
		return;
	if (is_new || age_ns >= LASTING_WAIT_NS) {
		wait->stride = 1;
		if (!wait->id)
			wait_send_sleeper(wait, task, pid);
	}
	if (sweep_kind != SWEEP_STACKS && age_ns >= min_wait_ns && since_ns < now_ns &&
	    __sync_val_compare_and_swap(&wait->since_ns, since_ns, now_ns) == since_ns)
		wait_report(wait, task, since_ns, now_ns, false);
}

SEC("iter/task")
int on_sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || !capture_has_user_stack(task) || task->flags & PF_IO_WORKER)
		return 0;

	u32 thread = task->pid, pid = process_pid(task);
	const struct watch *watch = bpf_map_lookup_elem(&watches, &pid);
	struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &thread);
	u64 now_ns = bpf_ktime_get_ns();
	bool is_new = !wait, is_running = task->on_cpu;

	if (!watch || (is_new && is_running) || !(wait = wait ?: wait_create(thread)))
		return 0;
	if (is_new && !wait->begin_ns) {
		wait->serial = watch->serial;
		wait->woken_ns = task->__state ? 0 : now_ns;
		wait->ran_ns = task->se.sum_exec_runtime;
		wait->begin_ns = wait->since_ns = now_ns;
	}
	if (!is_running)
		wait_sweep(wait, task, pid, now_ns, is_new);
	if (sweep_kind == SWEEP_ALL)
		wait_send_rest(wait, task);
	return 0;
}
