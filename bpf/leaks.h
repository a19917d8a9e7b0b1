/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The trigger for leak reports: probes on an allocator keep a ledger of its live blocks. */
#pragma once

#include "bpf/capture_x86.h"
#include "include/ledger.h"

const volatile u64 sample_bytes = 0;
const volatile bool stacks_are_per_thread = false;
/* Set once the capture is over, so that detaching the probes one by one changes nothing. */
bool ledger_is_frozen;
/* Set once all of a set's probes are attached. Until then a block's free could be missed. */
bool set_admits[MAX_PROBE_SETS];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct block_key);
	__type(value, struct block);
} ledger_blocks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, u64);
	__type(value, struct ledger_stack);
} ledger_stacks SEC(".maps");

/* A thread's outermost call into the allocator, from entry to return. */
struct pending_call {
	u64 sp; /* at entry; 0 if there is no call */
	u64 size;
	u64 old_address;
	struct block old_block;
	union probe_cookie cookie;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct pending_call);
} pending_calls SEC(".maps");

static __always_inline struct watch *leaks_watch(struct task_struct *task, u32 *pid)
{
	*pid = process_pid(task);
	return ledger_is_frozen ? NULL : bpf_map_lookup_elem(&watches, pid);
}

/* A block is chosen with a chance in proportion to its size, which block_weight() undoes. */
static __always_inline bool leaks_is_sampled(u64 size)
{
	return size >= sample_bytes || ((u64)bpf_get_prandom_u32() * sample_bytes >> 32) < size;
}

/* Makes sure that user space has the stack that @w holds. Returns its key, or 0. */
__noinline u64 leaks_register_stack(struct walk *w, u64 weight)
{
	REQUIRE(w);
	u64 salt = hash_mix(w->serial, w->record.site);

	if (stacks_are_per_thread)
		salt = hash_mix(salt, w->record.header.tid);
	/* The frames that user space has yet to find may differ from one block to the next. */
	if (w->now.may_retry)
		salt = hash_mix(salt, w->record.header.time_ns);

	u64 key = hash_mix(w->now.hash, salt) | 1;
	struct ledger_stack stack = { .second_hash = w->now.second_hash ^ salt };
	const struct ledger_stack *known = bpf_map_lookup_elem(&ledger_stacks, &key);

	if (known)
		return known->second_hash == stack.second_hash
			       ? key
			       : count_drop(DROP_STACKS_FULL, weight);
	if (bpf_map_update_elem(&ledger_stacks, &key, &stack, BPF_ANY))
		return count_drop(DROP_STACKS_FULL, weight);
	w->record.key = key;
	if (capture_submit(w))
		return key;
	bpf_map_delete_elem(&ledger_stacks, &key);
	return count_drop(DROP_RING_FULL, weight);
}

static __always_inline void leaks_admit(struct task_struct *task, u32 pid, struct block_key *key,
					const struct pending_call *call)
{
	u64 weight = block_weight(call->size, sample_bytes);
	struct walk *w = capture_claim_scratch();

	if (!w) {
		count_drop(DROP_NO_SCRATCH, weight);
		return;
	}
	capture_begin(w, task, RECORD_LEAK_STACK, pid, key->serial);
	w->record.site = call->cookie.site;
	capture_user_stack(w, true);

	struct block block = {
		.stack = leaks_register_stack(w, weight),
		.size = call->size,
		.birth_ns = w->record.header.time_ns,
	};

	capture_end(w);
	if (block.stack && bpf_map_update_elem(&ledger_blocks, key, &block, BPF_ANY))
		count_drop(DROP_LEDGER_FULL, weight);
}

/*
 * One allocator function may call or jump to another. The outer call is still pending if the
 * kernel's trampoline is in its return slot; a counter of depth would stick after a longjmp.
 */
static __always_inline bool leaks_is_inner(struct task_struct *task,
					   const struct pending_call *call, u64 sp)
{
	u64 slot = 0;

	return call->sp >= sp && !bpf_probe_read_user(&slot, sizeof(slot), (void *)call->sp) &&
	       slot == capture_trampoline(task);
}

/* A block leaves the ledger on entry, before another thread can be handed its address. */
SEC("uprobe")
int on_allocator_entry(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	union probe_cookie cookie = { bpf_get_attach_cookie(regs) };
	u64 first = regs->di, second = regs->si;
	u32 pid;
	const struct watch *watch = leaks_watch(task, &pid);
	struct pending_call fresh = { .sp = regs->sp, .cookie = cookie, .size = first };

	if (!watch)
		return 0;
	if (cookie.call == CALL_FREE || cookie.call == CALL_REALLOC) {
		struct block_key key = { .address = first, .serial = watch->serial };
		const struct block *old = bpf_map_lookup_elem(&ledger_blocks, &key);

		if (old) {
			fresh.old_address = first;
			fresh.old_block = *old;
			bpf_map_delete_elem(&ledger_blocks, &key);
		}
		fresh.size = second;
	} else if (cookie.call == CALL_CALLOC) {
		fresh.size = first * second;
	}
	if (cookie.call == CALL_FREE || !set_admits[cookie.set % MAX_PROBE_SETS])
		return 0;

	struct pending_call *call =
		bpf_task_storage_get(&pending_calls, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!call)
		return count_drop(DROP_NO_SCRATCH, fresh.size);
	if (!leaks_is_inner(task, call, fresh.sp))
		*call = fresh;
	return 0;
}

SEC("uretprobe")
int on_allocator_return(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pending_call *call = bpf_task_storage_get(&pending_calls, task, NULL, 0);

	if (!call || regs->sp <= call->sp)
		return 0;

	bool is_outermost = regs->sp == call->sp + 8;
	u32 pid;
	const struct watch *watch = leaks_watch(task, &pid);

	call->sp = 0;
	if (!watch || !is_outermost)
		return 0;

	struct block_key key = { .address = regs->ax, .serial = watch->serial };

	if (key.address) {
		if (leaks_is_sampled(call->size))
			leaks_admit(task, pid, &key, call);
	} else if (call->old_address && call->size) {
		/* realloc failed, so the old block lives on. */
		key.address = call->old_address;
		bpf_map_update_elem(&ledger_blocks, &key, &call->old_block, BPF_ANY);
	}
	return 0;
}
