/* Memory that one stack has live: a block, a mapping, or the blocks that a sampled one stands for.
 */
#pragma once

#include "common/vec.h"
#include "include/ledger.h"

struct holding {
	u64 stack;
	u64 bytes;
	double blocks;
	u64 birth_ns;
	u64 mapped_bytes, resident_bytes; /* of a mapping; 0 for a block */
	bool is_unproven;		  /* it may have been freed while frees were not watched */
};

typedef VEC(struct holding) holding_list;

static inline struct holding holding_of_block(const struct block_key *key,
					      const struct block *block, u64 sample_bytes)
{
	u64 weight = block_weight(key, block->size, sample_bytes);

	return (struct holding){ .stack = block->stack,
				 .bytes = weight,
				 .blocks = block->size ? (double)weight / (double)block->size : 1,
				 .birth_ns = block->birth_ns };
}
