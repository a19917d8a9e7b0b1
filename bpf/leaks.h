/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The trigger for leak reports: probes on the way into and out of an allocator's functions. */
#pragma once

#include <linux/mman.h>

#include "bpf/ledger.h"

/* A call that an exception ended is never seen to return. Past these, it counts as over. */
#define MAX_INNER_STACK_BYTES (1 << 20)
#define MAX_CALL_NS NS_PER_S
#define MAX_ERRNO 4095
/* Added to the key of a pending pthread_create, so that it does not hide the calls inside it. */
#define STARTS_THREAD (1U << 31)

/* Set once the capture is over, so that detaching the probes changes nothing. */
bool ledger_is_frozen;
/* Set while all of a set's probes are attached. Otherwise a block's free could be missed. */
bool set_admits[MAX_PROBE_SETS];
/* Changes at each pause, after which a pending call's return may have gone unseen. */
u32 pause_count;
u32 trap_ns[TRAP_COUNT];
struct meter meters[METER_SLOTS];
/* Approximate, since CPUs race. */
u32 site_hits[MAX_PROBE_SITES];

/* A thread's outermost call into an allocator, from entry to return. */
struct pending_call {
	u64 sp; /* at entry; 0 if there is no call */
	u64 return_address;
	u64 entered_ns;
	union probe_cookie cookie;
	u64 size, out;
	u64 old_address;
	struct block old_block; /* its stack is 0 if it was not in the ledger */
	u32 pause_count;
	u16 region_flags;
	bool is_chosen; /* by sampling, at entry */
};

/* By the kernel's own thread id. Task storage would refuse a thread that preempts another. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct pending_call);
} pending_calls SEC(".maps");

/* The threads that probes' filters follow, by our tid for them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 4 * MAX_PROBE_SETS);
	__type(key, u32);
	__type(value, u32);
} followed_threads SEC(".maps");

/* One run of a probe. */
struct hit {
	struct task_struct *task;
	struct meter *meter;
	union probe_cookie cookie;
	u64 time_ns;
	u32 pid, serial, thread;
};

/* Returns whether the hit concerns the ledger. */
static __always_inline bool hit_begin(struct hit *hit, struct pt_regs *regs)
{
	hit->time_ns = bpf_ktime_get_ns();
	hit->task = bpf_get_current_task_btf();
	hit->cookie.value = bpf_get_attach_cookie(regs);
	hit->meter = &meters[bpf_get_smp_processor_id() % METER_SLOTS];
	hit->pid = process_pid(hit->task);
	hit->thread = hit->task->pid | (hit->cookie.shape.kind == CALL_THREAD ? STARTS_THREAD : 0);
	site_hits[hit->cookie.site % MAX_PROBE_SITES] += 1;

	u32 pid = hit->pid;
	const struct watch *watch = bpf_map_lookup_elem(&watches, &pid);

	hit->serial = watch ? watch->serial : 0;
	return watch && !ledger_is_frozen;
}

static __always_inline int hit_end(const struct hit *hit)
{
	u64 trap = hit->cookie.trap;

	OPAQUE(trap);
	if (trap >= TRAP_COUNT)
		return 0;

	u64 spent_ns = bpf_ktime_get_ns() - hit->time_ns + trap_ns[trap];

	__sync_fetch_and_add(&hit->meter->spent_ns, spent_ns);
	if (hit->cookie.shape.old && !hit->cookie.is_exit && trap != TRAP_RETURN)
		__sync_fetch_and_add(&hit->meter->freeing_ns, spent_ns);
	return 0;
}

static __always_inline u64 leaks_read_word(u64 address)
{
	u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/*
 * One allocator function may call or jump to another. The outer call is still pending if its
 * return slot is as it was; a counter of depth would stick after a throw or a longjmp.
 */
static __always_inline bool leaks_is_inner(const struct hit *hit, const struct pending_call *call,
					   u64 sp)
{
	if (call->sp - sp > MAX_INNER_STACK_BYTES || call->pause_count != pause_count)
		return false;

	u64 slot = leaks_read_word(call->sp);

	if (slot && slot == capture_trampoline(hit->task))
		return true;
	return slot == call->return_address && hit->time_ns - call->entered_ns < MAX_CALL_NS &&
	       (call->sp != sp || call->cookie.site != hit->cookie.site);
}

static __always_inline void leaks_send_region(const struct hit *hit, struct region_record *region)
{
	region->header = (struct record_header){ .time_ns = hit->time_ns,
						 .type = RECORD_REGION,
						 .pid = hit->pid,
						 .serial = hit->serial };
	if (bpf_ringbuf_output(&records, region, sizeof(*region), BPF_RB_NO_WAKEUP) == 0)
		return;
	count_drop(region->old_size ? DROP_UNMAP : DROP_RING_FULL, region->size);
}

static __always_inline void leaks_send_unmap(const struct hit *hit, u64 address, u64 size,
					     u32 flags)
{
	struct region_record region = {
		.called_ns = hit->time_ns, .old_address = address, .old_size = size, .flags = flags
	};

	if (address % PAGE_BYTES == 0)
		leaks_send_region(hit, &region);
}

static __always_inline u32 leaks_region_flags(u64 protection, u64 flags)
{
	bool is_stack = flags & (MAP_STACK | MAP_GROWSDOWN);
	/* A fixed mapping opens up part of a reservation, as a JVM does long before it uses that.
	 */
	bool is_reservation =
		is_stack || flags & (MAP_NORESERVE | MAP_FIXED) || (u32)protection == PROT_NONE;

	return (is_stack ? REGION_IS_STACK : 0) | (is_reservation ? REGION_IS_RESERVATION : 0) |
	       (flags & MAP_FIXED ? REGION_IS_FIXED : 0);
}

static __always_inline void leaks_count(const struct hit *hit, u64 bytes)
{
	__sync_fetch_and_add(&hit->meter->calls, 1);
	__sync_fetch_and_add(&hit->meter->bytes, bytes);
}

/*
 * What is freed leaves the ledger on entry, before another thread can be handed its address.
 * Returns whether the call's return is to be seen.
 */
static __always_inline bool leaks_enter(const struct hit *hit, const u64 arguments[8], u64 sp)
{
	struct call_shape shape = hit->cookie.shape;
	bool wants_return = shape.allocates && set_admits[hit->cookie.set % MAX_PROBE_SETS];
	struct block_key key = { arguments[shape.old], hit->serial, hit->cookie.pair };
	struct pending_call fresh = {
		.sp = sp,
		.entered_ns = hit->time_ns,
		.cookie = hit->cookie,
		.size = arguments[shape.size] * (shape.count ? arguments[shape.count] : 1),
		.out = arguments[shape.out],
		.old_address = key.address,
		.pause_count = pause_count,
	};
	u32 thread = hit->thread;

	if (shape.kind == CALL_MMAP) {
		fresh.region_flags = leaks_region_flags(arguments[3], arguments[4]);
		wants_return &= (arguments[4] & MAP_ANONYMOUS) != 0;
		if (fresh.region_flags & REGION_IS_FIXED)
			leaks_send_unmap(hit, key.address, fresh.size, REGION_IS_FIXED);
	} else if (shape.kind == CALL_MREMAP && wants_return) {
		fresh.region_flags = REGION_IS_MOVED;
		fresh.old_block.size = arguments[2];
	} else if (shape.kind == CALL_MREMAP || shape.kind == CALL_MUNMAP) {
		leaks_send_unmap(hit, key.address, arguments[2], 0);
	} else if (shape.kind == CALL_THREAD) {
		fresh.region_flags = REGION_IS_TAKEN | REGION_IS_RESERVATION;
	} else if (shape.old) {
		/* Such a function takes the address of the pointer. */
		if (shape.old == shape.out)
			fresh.old_address = key.address = leaks_read_word(key.address);
		if (!ledger_remove(&key, &fresh.old_block))
			fresh.old_block.stack = 0;
	}
	if (!wants_return)
		return false;

	struct pending_call *call = bpf_map_lookup_elem(&pending_calls, &thread);

	/* An outer call that has jumped here may have no other way to be seen returning. */
	if (call && leaks_is_inner(hit, call, sp))
		return call->sp == sp;
	/* With no inner call to keep from being counted, one that is not sampled is done with. */
	fresh.is_chosen = hit->cookie.is_innermost;
	if (fresh.is_chosen && !ledger_wants(&key, fresh.size)) {
		leaks_count(hit, fresh.size);
		if (call)
			call->sp = 0;
		return false;
	}
	fresh.return_address = leaks_read_word(sp);
	if (call)
		*call = fresh;
	else if (bpf_map_update_elem(&pending_calls, &thread, &fresh, BPF_ANY))
		count_drop(DROP_NO_SCRATCH, fresh.size);
	return true;
}

/* It is a function of its own so that its variables take no stack from the walker. */
static __noinline bool leaks_on_entry(struct pt_regs *regs)
{
	u64 arguments[8] = { 0, regs->di, regs->si, regs->dx, regs->cx, regs->r8, regs->r9 };
	struct hit hit;
	bool wants_return = hit_begin(&hit, regs) && leaks_enter(&hit, arguments, regs->sp);

	hit_end(&hit);
	return wants_return && hit.cookie.has_return_probe;
}

/* Walks the stack of the call's caller. Returns the key of that stack, or 0. */
static __always_inline u64 leaks_take_stack(const struct hit *hit, const struct pending_call *call,
					    u64 weight)
{
	struct walk *w = capture_claim_scratch();

	if (!w)
		return count_drop(DROP_NO_SCRATCH, weight);
	capture_begin(w, hit->task, RECORD_LEAK_STACK, hit->pid, hit->serial);
	w->record.site = call->cookie.site;
	capture_user_stack(w, hit->cookie.trap == TRAP_RETURN ? CAPTURE_RETURNED : CAPTURE_AT_RET);

	u64 stack = ledger_register_stack(w, weight);

	capture_end(w);
	return stack;
}

static __always_inline u64 leaks_string_size(u64 address)
{
	struct walk *w = capture_claim_scratch();
	long size = w ? bpf_probe_read_user_str(w->data, MAX_STACK_COPY, (void *)address) : 0;

	if (w)
		capture_release_scratch(w);
	return MAX(size, 1);
}

/* The block that a call has made, or 0. */
static __always_inline u64 leaks_new_address(const struct pending_call *call, u64 result)
{
	if (call->cookie.shape.out)
		return (u32)result ? 0 : leaks_read_word(call->out);
	if (call->cookie.shape.kind == CALL_IN_PLACE)
		return result >= call->size ? call->old_address : 0;
	/* mmap fails with -1, and so does a pair that gives an int. */
	return result >= (u64)-MAX_ERRNO || result == (u32)-1 ? 0 : result;
}

static __always_inline u64 leaks_new_size(const struct hit *hit, const struct pending_call *call,
					  u64 address)
{
	if (call->cookie.shape.kind == CALL_STRING)
		return leaks_string_size(address);
	if (!call->cookie.pair)
		return call->size;
	if (call->size <= MAX_PAIR_BYTES)
		return MAX(call->size, 1);
	hit->meter->odd_sizes++;
	return 1;
}

static __always_inline void leaks_return(const struct hit *hit, const struct pending_call *call,
					 u64 result)
{
	enum call_kind kind = call->cookie.shape.kind;
	struct block_key key = { leaks_new_address(call, result), hit->serial, call->cookie.pair };
	bool is_region = kind == CALL_MMAP || kind == CALL_MREMAP || kind == CALL_THREAD;

	if (!key.address) {
		/* A realloc that fails leaves the old block, unless it was to size 0. */
		key.address = call->old_address;
		if (call->old_block.stack && call->size && kind != CALL_BLOCK_OR_FREE)
			ledger_add(&key, &call->old_block, false);
		return;
	}

	struct block block = { .size = leaks_new_size(hit, call, key.address),
			       .birth_ns = hit->time_ns },
		     replaced;
	u64 weight = is_region ? block.size : block_weight(&key, block.size, sample_bytes);

	if (call->region_flags & REGION_IS_RESERVATION)
		weight = 0;
	leaks_count(hit, is_region ? weight : block.size);
	/* A block that still has this address was freed in some way that no probe sees. */
	if (!is_region)
		ledger_remove(&key, &replaced);
	if (!is_region && !call->is_chosen && !ledger_wants(&key, block.size))
		return;
	block.stack = leaks_take_stack(hit, call, weight);
	if (is_region) {
		struct region_record region = {
			.called_ns = call->entered_ns,
			.old_address = call->old_address,
			.old_size = call->old_block.size,
			.address = key.address,
			.size = block.stack ? block.size : 0,
			.stack = block.stack,
			.flags = call->region_flags,
		};

		leaks_send_region(hit, &region);
	} else if (block.stack) {
		ledger_add(&key, &block, true);
	}
}

/* Runs at the kernel's return probe, or where that is not safe, at a ret instruction. */
static __always_inline int leaks_on_return(struct pt_regs *regs)
{
	struct hit hit;
	bool is_wanted = hit_begin(&hit, regs);

	/* A session's return has its entry's cookie. */
	if (!hit.cookie.is_exit)
		hit.cookie.trap = TRAP_RETURN;

	u64 entry_sp = regs->sp - (hit.cookie.trap == TRAP_RETURN ? 8 : 0);
	u64 result = regs->ax, first_argument = regs->di;
	u32 thread = hit.thread;
	struct pending_call *call = bpf_map_lookup_elem(&pending_calls, &thread);

	/* The verifier refuses a choice between two places in the context. */
	OPAQUE(result);
	OPAQUE(first_argument);
	if (!call || !call->sp || entry_sp < call->sp)
		return hit_end(&hit);
	is_wanted &= entry_sp == call->sp && call->pause_count == pause_count;
	call->sp = 0;
	if (is_wanted)
		leaks_return(&hit, call, hit.cookie.result_is_argument ? first_argument : result);
	return hit_end(&hit);
}

SEC("uprobe")
int on_allocator_entry(struct pt_regs *regs)
{
	leaks_on_entry(regs);
	return 0;
}

SEC("uprobe")
int on_allocator_return(struct pt_regs *regs)
{
	return leaks_on_return(regs);
}

/* From Linux 6.13 this does for both, and saves the return's trap by returning 1 at the entry. */
SEC("uprobe")
int on_allocator_session(struct pt_regs *regs)
{
	union probe_cookie cookie = { bpf_get_attach_cookie(regs) };

	/* A probe with no site is there only to be timed. */
	if (!cookie.is_exit && bpf_get_func_ip(regs) == regs->ip)
		return leaks_on_entry(regs) || (!cookie.site && cookie.has_return_probe) ? 0 : 1;
	leaks_on_return(regs);
	return 1;
}

/* When the thread that a filter follows exits, and the process lives on, the probes fall silent. */
SEC("tp_btf/sched_process_exit")
int on_thread_exit(u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	u32 thread = task->pid, tid = process_tid(task);

	bpf_map_delete_elem(&pending_calls, &thread);
	thread |= STARTS_THREAD;
	bpf_map_delete_elem(&pending_calls, &thread);
	if (!bpf_map_lookup_elem(&followed_threads, &tid) ||
	    bpf_map_delete_elem(&followed_threads, &tid) || !task->signal->live.counter ||
	    task->signal->flags & SIGNAL_GROUP_EXIT)
		return 0;

	struct record_header end = { .time_ns = bpf_ktime_get_ns(),
				     .type = RECORD_PROBES_END,
				     .pid = process_pid(task),
				     .tid = tid };

	if (bpf_ringbuf_output(&records, &end, sizeof(end), BPF_RB_FORCE_WAKEUP))
		count_drop(DROP_FREE, 0);
	return 0;
}
