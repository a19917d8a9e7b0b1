#include "daemon/engines/leaks/size_census.h"

#include "symbolizer/resident.h"

/* A caught block that was live when the census began. */
struct sought {
	struct caught_block *block;
	u64 usable; /* of the block that is in its place; 0 if none is */
};

struct counter {
	struct size_census *census;
	mapping_list mappings;
	bool *has_blocks;	   /* for each mapping */
	VEC(struct sought) sought; /* by address */
	size_t next_mapping, next_sought;
};

static void scoped_counter(struct counter *counter)
{
	scoped_mappings(&counter->mappings);
	free(counter->has_blocks);
	vec_free(&counter->sought);
}

static int compare_sought(const void *left, const void *right)
{
	return COMPARE(((const struct sought *)left)->block->key.address,
		       ((const struct sought *)right)->block->key.address);
}

static void count_block(const struct malloc_block *block, void *context)
{
	struct counter *counter = context;

	counter->census->bytes[size_class(block->size)] += block->size;
	address_filter_add(&counter->census->addresses, block->address);
	while (counter->next_mapping + 1 < counter->mappings.count &&
	       counter->mappings.items[counter->next_mapping].end <= block->address)
		counter->next_mapping++;
	counter->has_blocks[counter->next_mapping] = true;
	for (; counter->next_sought < counter->sought.count; counter->next_sought++) {
		struct sought *sought = &counter->sought.items[counter->next_sought];

		if (sought->block->key.address > block->address)
			break;
		if (sought->block->key.address == block->address)
			sought->usable = block->size;
	}
}

static void walk_heaps(const struct size_census_request *request, struct counter *counter,
		       struct pagemap *pagemap)
{
	struct size_census *census = counter->census;
	struct heap_walk walk = {
		.target = request->target,
		.mappings = &counter->mappings,
		.pagemap = pagemap,
		.progress = request->progress,
		.claimed = resident_claims(request->target, request->jvm),
		.visit = count_block,
		.context = counter,
		.wants_only_sizes = !request->wants_residence,
	};

	for (int kind = 0; kind < ALLOCATOR_KIND_COUNT; kind++) {
		u64 before = census->totals.block_count;

		counter->next_mapping = counter->next_sought = 0;
		if (request->absent_kinds >> kind & 1 ||
		    !allocator_walk(kind, &walk, &census->totals))
			census->absent_kinds |= 1 << kind;
		if (census->totals.block_count - before > before)
			census->is_jemalloc = kind == ALLOCATOR_JEMALLOC;
	}
	vec_free(&walk.claimed);
}

static bool is_foreign(const struct counter *counter, const struct caught_block *block)
{
	const struct mapping *mapping = vec_floor(&counter->mappings, begin, block->key.address);

	return block->lane == LANE_PAIRS ||
	       (!block->usable && mapping && block->key.address < mapping->end &&
		mapping->is_writable && !counter->has_blocks[mapping - counter->mappings.items]);
}

static void learn_fate(const struct counter *counter, struct caught_blocks *caught,
		       const struct sought *sought)
{
	struct caught_block *block = sought->block;
	const struct size_census *census = counter->census;

	block->is_foreign = is_foreign(counter, block);
	if (block->is_foreign || (sought->usable && caught_block_fits(block, sought->usable))) {
		block->usable = block->is_foreign ? 0 : sought->usable;
		block->seen_ns = census->time_ns;
		block->was_missed = false;
	} else if (!sought->usable && block->seen_ns && census->totals.unread_bytes &&
		   !block->was_missed) {
		block->was_missed = true;
	} else {
		caught_blocks_end(caught, block, census->time_ns);
	}
}

bool size_census_take(const struct size_census_request *request, struct size_census *out)
{
	SCOPED(counter) struct counter counter = { .census = out };
	SCOPED(pagemap) struct pagemap pagemap;
	struct error ignored;

	*out = (struct size_census){ .time_ns = now_ns() };
	pagemap_open(&pagemap, request->target);
	if ((request->wants_residence ? mappings_read : mappings_list)(
		    request->target, &counter.mappings, &ignored) < 0 ||
	    !counter.mappings.count)
		return false;
	counter.has_blocks = xcalloc(counter.mappings.count, sizeof(bool));
	for (struct caught_block *block = request->caught->live; block; block = block->hh.next)
		vec_push(&counter.sought, { .block = block });
	vec_sort(&counter.sought, compare_sought);
	address_filter_reset(&out->addresses, request->expected_blocks, request->since_ns);
	walk_heaps(request, &counter, &pagemap);
	out->addresses.time_ns = now_ns();
	if (!pagemap_is_live(&pagemap) || progress_must_stop(request->progress)) {
		address_filter_clear(&out->addresses);
		return false;
	}
	vec_for_each(block, &request->caught->all) {
		if ((*block)->birth_ns <= request->since_ns || (*block)->lane == LANE_PAIRS)
			continue;
		out->new_count++;
		out->new_foreign_count += is_foreign(&counter, *block);
	}
	vec_for_each(sought, &counter.sought)
		learn_fate(&counter, request->caught, sought);
	return true;
}
