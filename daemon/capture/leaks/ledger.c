#include "daemon/capture/leaks/ledger.h"

#include <bpf/bpf.h>

#define BATCH_ENTRIES 4096

struct batches {
	const struct bpf_map *map;
	bool take;
	void *keys, *values;
	u32 count;
	u64 position;
	int result;
	bool has_begun;
};

static struct batches batches_of(const struct bpf_map *map, bool take)
{
	return (struct batches){ .map = map,
				 .take = take,
				 .keys = xcalloc(BATCH_ENTRIES, bpf_map__key_size(map)),
				 .values = xcalloc(BATCH_ENTRIES, bpf_map__value_size(map)) };
}

static bool batches_next(struct batches *batches)
{
	if (batches->result < 0)
		return false;
	batches->count = BATCH_ENTRIES;
	batches->result = (batches->take ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
		bpf_map__fd(batches->map), batches->has_begun ? &batches->position : NULL,
		&batches->position, batches->keys, batches->values, &batches->count, NULL);
	batches->has_begun = true;
	return batches->result == 0 || batches->result == -ENOENT;
}

static int batches_end(struct batches *batches, struct error *err)
{
	free(batches->keys);
	free(batches->values);
	return batches->result == -ENOENT ? 0
					  : error_set(err, batches->result, "read the ledger: %s",
						      strerror(-batches->result));
}

int ledger_each_block(const struct mixstack_bpf *bpf, bool take, block_visitor *visit,
		      void *context, struct error *err)
{
	struct batches batches = batches_of(bpf->maps.ledger_blocks, take);
	const struct block_key *keys = batches.keys;
	const struct block *blocks = batches.values;

	while (batches_next(&batches))
		for (u32 i = 0; i < batches.count; i++)
			visit(&keys[i], &blocks[i], context);
	return batches_end(&batches, err);
}

int ledger_each_stack(const struct mixstack_bpf *bpf, stack_visitor *visit, void *context,
		      struct error *err)
{
	struct batches batches = batches_of(bpf->maps.ledger_stacks, false);
	const u64 *keys = batches.keys;
	const struct ledger_stack *stacks = batches.values;

	while (batches_next(&batches))
		for (u32 i = 0; i < batches.count; i++)
			visit(keys[i], &stacks[i], context);
	return batches_end(&batches, err);
}

struct meter ledger_meter(const struct mixstack_bpf *bpf)
{
	struct meter sum = { 0 };

	for (int i = 0; i < METER_SLOTS; i++) {
		const volatile struct meter *meter = &bpf->bss->meters[i];

		sum.spent_ns += meter->spent_ns;
		sum.freeing_ns += meter->freeing_ns;
		sum.calls += meter->calls;
		sum.bytes += meter->bytes;
		sum.odd_sizes += meter->odd_sizes;
	}
	return sum;
}
