/*
 * The blocks of one process that were live when frees stopped being watched. None can be proven
 * live any more. But a leaked block is seldom written to, and allocators write to freed ones, so a
 * block that changes is dropped; and if many of a stack's do, so are the rest.
 */
#pragma once

#include "daemon/capture/leaks/holding.h"
#include "symbolizer/target.h"

#define LIMBO_MAX_BLOCKS 200000

struct limbo {
	struct doubt *doubts, *marked;
	struct stack_fate *fates;
	u64 sample_bytes, entered_bytes;
};

/* Notes what a block holds while it is still known to be live, for limbo_add() to take over. */
void limbo_mark(struct limbo *limbo, const struct target *target, const struct block_key *key,
		const struct block *block);
void limbo_drop_marks(struct limbo *limbo);
/* Returns false if there is no room. */
bool limbo_add(struct limbo *limbo, const struct block_key *key, const struct block *block);
/* Looks at each block in @target's memory, which must be open. */
void limbo_check(struct limbo *limbo, const struct target *target);
/* Returns how many bytes have entered that are not listed. */
u64 limbo_list(const struct limbo *limbo, holding_list *holdings);
