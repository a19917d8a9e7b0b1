/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the ledger of live blocks, and each stack's share of it. */
#pragma once

#include "bpf/capture_x86.h"
#include "include/ledger.h"

#define ENOENT 2

const volatile u64 sample_bytes = 0;
const volatile bool stacks_are_per_thread = false;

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

/* A block is chosen with a chance in proportion to its size, which block_weight() undoes. */
static __always_inline bool ledger_wants(const struct block_key *key, u64 size)
{
	return key->pair || size >= sample_bytes ||
	       ((u64)bpf_get_prandom_u32() * sample_bytes >> 32) < size;
}

/* Makes sure that user space has the stack that @w holds. Returns its key, or 0. */
__noinline u64 ledger_register_stack(struct walk *w, u64 weight)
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

	if (!known && bpf_map_update_elem(&ledger_stacks, &key, &stack, BPF_NOEXIST) == 0) {
		w->record.key = key;
		if (capture_submit(w))
			return key;
		bpf_map_delete_elem(&ledger_stacks, &key);
		return count_drop(DROP_RING_FULL, weight);
	}
	/* Another thread may have added it just now. */
	known = known ?: bpf_map_lookup_elem(&ledger_stacks, &key);
	return known && known->second_hash == stack.second_hash
		       ? key
		       : count_drop(DROP_STACKS_FULL, weight);
}

static __always_inline void ledger_add(const struct block_key *key, const struct block *block,
				       bool is_new)
{
	u64 weight = block_weight(key, block->size, sample_bytes);
	struct ledger_stack *stack = bpf_map_lookup_elem(&ledger_stacks, &block->stack);

	if (bpf_map_update_elem(&ledger_blocks, key, block, BPF_NOEXIST)) {
		count_drop(DROP_LEDGER_FULL, weight);
	} else if (stack) {
		__sync_fetch_and_add(&stack->live_bytes, weight);
		__sync_fetch_and_add(&stack->born_bytes, is_new ? weight : 0);
	}
}

/* Returns whether the block was there, and if so copies it to @block. */
static __always_inline bool ledger_remove(const struct block_key *key, struct block *block)
{
	const struct block *found = bpf_map_lookup_elem(&ledger_blocks, key);

	if (!found)
		return false;
	*block = *found;

	long result = bpf_map_delete_elem(&ledger_blocks, key);
	struct ledger_stack *stack = bpf_map_lookup_elem(&ledger_stacks, &block->stack);

	if (result == 0 && stack)
		__sync_fetch_and_sub(&stack->live_bytes,
				     block_weight(key, block->size, sample_bytes));
	else if (result && result != -ENOENT)
		count_drop(DROP_FREE, 0);
	return result == 0;
}
