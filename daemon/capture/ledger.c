#include "daemon/capture/ledger.h"

#include <bpf/bpf.h>
#include <math.h>

#include "common/hash.h"

#define BATCH_BLOCKS 8192

struct stack_total {
	u64 key;
	u64 bytes;
	double blocks; /* a sampled block stands for several */
	UT_hash_handle hh;
};

static int compare_serials(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

static void add_block(struct stack_total **totals, const struct block *block, u64 sample_bytes)
{
	u64 weight = block_weight(block->size, sample_bytes);
	struct stack_total *total;

	HASH_FIND(hh, *totals, &block->stack, sizeof(block->stack), total);
	if (!total) {
		total = xcalloc(1, sizeof(*total));
		total->key = block->stack;
		HASH_ADD(hh, *totals, key, sizeof(total->key), total);
	}
	total->bytes += weight;
	total->blocks += block->size ? (double)weight / (double)block->size : 1;
}

static int add_blocks(const struct mixstack_bpf *bpf, struct ledger_filter filter,
		      struct stack_total **totals, struct error *err)
{
	SCOPED(free) struct block_key *keys = xcalloc(BATCH_BLOCKS, sizeof(*keys));
	SCOPED(free) struct block *blocks = xcalloc(BATCH_BLOCKS, sizeof(*blocks));
	struct block_key position;
	int result = 0;

	for (void *from = NULL; result == 0; from = &position) {
		u32 count = BATCH_BLOCKS;

		result = bpf_map_lookup_batch(bpf_map__fd(bpf->maps.ledger_blocks), from, &position,
					      keys, blocks, &count, NULL);
		if (result < 0 && result != -ENOENT)
			return error_errno(err, "read the ledger of live blocks");
		for (u32 i = 0; i < count; i++)
			if (blocks[i].birth_ns <= filter.born_by_ns &&
			    !(filter.replaced_count &&
			      bsearch(&keys[i].serial, filter.replaced_serials,
				      filter.replaced_count, sizeof(u32), compare_serials)))
				add_block(totals, &blocks[i], bpf->rodata->sample_bytes);
	}
	return 0;
}

int ledger_report(const struct mixstack_bpf *bpf, struct ledger_filter filter,
		  struct collector *collector, struct error *err)
{
	struct stack_total *totals = NULL;
	int result = add_blocks(bpf, filter, &totals, err);

	for (const struct stack_total *total = totals; total; total = total->hh.next) {
		u64 blocks = llround(total->blocks);

		if (!collector_leak(collector, total->key, total->bytes, blocks))
			collector_loss(collector, "the stack was not named in time", total->bytes,
				       blocks);
	}
	hash_free(totals, free);
	return result;
}
