/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The triggers inside HotSpot: allocation in the Java heap, and safepoints. */
#pragma once

#include "bpf/capture_x86.h"
#include "bpf/tlab.h"
#include "include/events.h"

#define SAFEPOINT_SYNCHRONIZING 1

/* Smaller allocations are sampled, one in about this many bytes. User space raises it with cost. */
u64 allocation_stride_bytes;
u64 allocation_position; /* in strides, with 32 bits of fraction */
/* All weights; and the TLABs that threads were first seen with, which bound what is not in those.
 */
u64 weighed_bytes, first_tlab_bytes;
/* In traps, and in these programs apart from their walks. */
u64 jvm_probe_ns, jvm_probe_hits;

struct pending_safepoint {
	u64 begin_ns; /* 0 once it is reached */
	u64 vm_thread;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u32); /* serial */
	__type(value, struct pending_safepoint);
} pending_safepoints SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, u64); /* serial and thread */
	__type(value, struct tlab_state);
} tlab_states SEC(".maps");

/* Whether a JVM has asked its threads to stop, and this one runs on in Java or in the JVM. */
static __always_inline bool safepoint_waits_for(struct task_struct *task, u32 serial)
{
	const struct pending_safepoint *pending = bpf_map_lookup_elem(&pending_safepoints, &serial);

	if (!pending || !pending->begin_ns || pending->vm_thread == (u32)task->pid)
		return false;

	const struct walk_target *target = bpf_map_lookup_elem(&walk_targets, &serial);

	if (!target ||
	    (u32)object_read_word(NULL, target->jvm.safepoint_state) != SAFEPOINT_SYNCHRONIZING)
		return false;

	u64 thread = object_java_thread(NULL, &target->jvm.thread, task->thread.fsbase);
	u32 state = object_read_word(NULL, thread + target->jvm.thread.state);

	return state >= THREAD_IN_VM && state < THREAD_BLOCKED;
}

static __always_inline void safepoint_reached(u32 pid, u32 serial, u64 time_ns)
{
	struct pending_safepoint *pending = bpf_map_lookup_elem(&pending_safepoints, &serial);

	if (!pending || !pending->begin_ns)
		return;

	struct safepoint_record record = {
		.header = { .time_ns = time_ns,
			    .type = RECORD_SAFEPOINT,
			    .pid = pid,
			    .serial = serial },
		.delay_ns = time_ns - pending->begin_ns,
	};

	pending->begin_ns = 0;
	if (bpf_ringbuf_output(&records, &record, sizeof(record), BPF_RB_NO_WAKEUP))
		count_drop(DROP_RING_FULL, record.delay_ns);
}

static __always_inline u64 allocation_free_bytes(const struct hotspot_thread_layout *at, u64 thread)
{
	if (!thread || !at->tlab_end)
		return 0;

	u64 top = object_read_word(NULL, thread + at->tlab_top);
	u64 end = object_read_word(NULL, thread + at->tlab_end);

	return end - MIN(top, end);
}

/* @tlab_bytes is 0 outside a TLAB. It is apart so that its variables take no stack from the walker.
 */
static __noinline u64 allocation_bytes(u32 serial, u64 size, u64 tlab_bytes)
{
	const struct walk_target *target = bpf_map_lookup_elem(&walk_targets, &serial);
	struct task_struct *task = bpf_get_current_task_btf();
	u64 key = (u64)serial << 32 | (u32)task->pid, weight = size;

	if (!target)
		return size;

	const struct hotspot_thread_layout *at = &target->jvm.thread;
	u64 thread = object_java_thread(NULL, at, task->thread.fsbase);
	u64 counter = thread && at->allocated_bytes
			      ? object_read_word(NULL, thread + at->allocated_bytes)
			      : 0;
	u64 free_bytes =
		tlab_bytes ? tlab_bytes - MIN(size, tlab_bytes) : allocation_free_bytes(at, thread);
	struct tlab_state *known = bpf_map_lookup_elem(&tlab_states, &key);

	/* A counter that has fallen is a new thread's, with an old id. */
	if (known && counter >= known->counter && (counter || !thread || !at->allocated_bytes)) {
		if (tlab_bytes)
			tlab_discount(known, size, counter);
		weight = tlab_weigh(known, size, tlab_bytes, free_bytes);
		known->tlab_bytes = tlab_bytes ?: known->tlab_bytes;
		known->counter = counter;
	} else {
		struct tlab_state fresh = { .stretch_bytes = free_bytes,
					    .tlab_bytes = tlab_bytes,
					    .counter = counter,
					    .is_in_tail = !tlab_bytes };

		bpf_map_update_elem(&tlab_states, &key, &fresh, BPF_ANY);
		__sync_fetch_and_add(&first_tlab_bytes, free_bytes);
	}
	__sync_fetch_and_add(&weighed_bytes, weight);
	return weight;
}

static __always_inline bool allocation_has_point(u32 stride, u64 begin, u64 length)
{
	return ((u64)stride << 32 | hash_mix(stride, 0) >> 32) - begin < length;
}

/* Each stride has one random point. So totals are exact, and no pattern can keep in step. */
static __always_inline u64 allocation_weigh(u64 bytes)
{
	u64 stride = allocation_stride_bytes;

	if (bytes >= stride)
		return bytes;

	u64 length = (bytes << 32) / stride;
	u64 begin = __sync_fetch_and_add(&allocation_position, length);

	return stride * (allocation_has_point(begin >> 32, begin, length) +
			 allocation_has_point((begin >> 32) + 1, begin, length));
}

static __always_inline void allocation_sample(struct task_struct *task, u32 pid, u32 serial,
					      u64 klass, u64 bytes)
{
	u64 weight = allocation_weigh(bytes);

	if (!weight)
		return;

	struct walk *w = capture_claim_scratch();

	if (!w) {
		count_drop(DROP_NO_SCRATCH, weight);
		return;
	}
	capture_begin(w, task, RECORD_SAMPLE, pid, serial);
	w->record.value = weight;
	capture_user_stack(w, CAPTURE_INTERRUPTED);
	walk_set_leaf(w, klass);
	if (!capture_submit(w))
		count_drop(DROP_RING_FULL, weight);
	capture_end(w);
}

SEC("uprobe")
int on_jvm_probe(struct pt_regs *regs)
{
	union jvm_probe_cookie cookie = { bpf_get_attach_cookie(regs) };
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = process_pid(task);
	const struct watch *watch = bpf_map_lookup_elem(&watches, &pid);
	u64 second = regs->si, third = regs->dx, fourth = regs->cx;

	/* The verifier refuses a choice between two places in the context. */
	OPAQUE(second);
	OPAQUE(third);
	OPAQUE(fourth);
	__sync_fetch_and_add(&jvm_probe_ns, cookie.trap_ns);
	__sync_fetch_and_add(&jvm_probe_hits, cookie.kind != JVM_PROBE_NONE);
	if (!watch || !triggers_are_live)
		return 0;

	u32 serial = watch->serial;

	if (cookie.kind == JVM_PROBE_SAFEPOINT_BEGIN) {
		struct pending_safepoint pending = { 0 };

		pending.begin_ns = bpf_ktime_get_ns();
		pending.vm_thread = task->pid;
		bpf_map_update_elem(&pending_safepoints, &serial, &pending, BPF_ANY);
	} else if (cookie.kind == JVM_PROBE_SAFEPOINT_REACHED) {
		safepoint_reached(pid, serial, bpf_ktime_get_ns());
	} else if (cookie.kind != JVM_PROBE_NONE) {
		u64 size = cookie.size_is_second ? second : third, tlab_bytes = 0;

		if (cookie.kind == JVM_PROBE_NEW_TLAB) {
			tlab_bytes = size;
			size = cookie.size_is_second ? third : fourth;
		}
		allocation_sample(task, pid, serial, regs->di,
				  allocation_bytes(serial, size, tlab_bytes));
	}
	return 0;
}
