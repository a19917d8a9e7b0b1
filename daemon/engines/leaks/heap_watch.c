#include "daemon/engines/leaks/heap_watch.h"

#include "daemon/engines/leaks/block_owners.h"
#include "daemon/engines/leaks/growth/attribution.h"
#include "daemon/engines/leaks/growth/uncaught.h"
#include "daemon/engines/leaks/ledger.h"
#include "daemon/engines/leaks/size_census.h"

/* Censuses get one part in this many of the time, and come this often within the time so far. */
#define CENSUS_SHARE 200
#define MOST_CENSUSES 30
/* A large heap gets more than that share at first, or no capture of it would be long enough. */
#define FEWEST_CENSUSES 6
#define FEWEST_PLANNED_CENSUSES 16
#define GREATEST_SHARE 15
#define SHORTEST_INTERVAL_NS (150 * NS_PER_MS)
/* What is resident costs more to learn. It is needed for the report, which may come after a kill.
 */
#define CHEAP_CENSUS_NS (2 * NS_PER_MS)
#define CENSUSES_PER_SEARCH 8
#define CENSUS_PATIENCE_NS (20 * NS_PER_S)
#define STEERING_NS (2 * NS_PER_S)
#define TOLERATED_UNREAD_BYTES (1 << 20)
#define TOLERATED_UNREAD_SHARE 20
#define FOREIGN_SHARE 4

struct known_stack {
	u64 stack;
	struct leak_identity identity;
	bool is_named, is_followed;
	UT_hash_handle hh;
};

struct heap_watch {
	const struct mixstack_bpf *bpf;
	struct collector *collector;
	struct known_stack *stacks;
	struct caught_blocks caught;
	size_t looked_count; /* of all caught blocks, those that have had their first look */
	struct coverage coverage[LANE_COUNT];
	struct size_series series;
	/* Of the first census, the one before the last, and the last. */
	struct address_filter first, previous, last;
	struct heap_totals first_totals, last_totals;
	u64 census_count;
	bool last_was_full;
	u32 absent_kinds;
	u64 last_cost_ns;
	u64 checked_count, foreign_count; /* of caught blocks */
	u64 next_census_ns, next_steering_ns;
	struct probe_advice advice;
	struct block_owners owners;
};

static void drop_from_ledger(const struct caught_block *block, void *context)
{
	ledger_forget(((struct heap_watch *)context)->bpf, &block->key, block->birth_ns);
}

struct heap_watch *heap_watch_new(const struct mixstack_bpf *bpf, struct collector *collector)
{
	struct heap_watch *watch = xcalloc(1, sizeof(*watch));
	u64 time_ns = now_ns();

	watch->bpf = bpf;
	watch->collector = collector;
	watch->caught = (struct caught_blocks){ .on_drop = drop_from_ledger, .context = watch };
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		coverage_init(&watch->coverage[lane], time_ns);
		if (lane != LANE_LARGE_BLOCKS)
			coverage_resume(&watch->coverage[lane], time_ns, true);
	}
	return watch;
}

void heap_watch_free(struct heap_watch *watch)
{
	hash_free(watch->stacks, free);
	caught_blocks_clear(&watch->caught);
	scoped_size_series(&watch->series);
	address_filter_clear(&watch->first);
	address_filter_clear(&watch->previous);
	address_filter_clear(&watch->last);
	block_owners_clear(&watch->owners);
	free(watch);
}

void heap_watch_pause(struct heap_watch *watch, enum lane lane, u64 time_ns)
{
	if (lane == LANE_BLOCKS && !watch->coverage[LANE_LARGE_BLOCKS].first_pause_ns)
		watch->coverage[LANE_LARGE_BLOCKS].first_pause_ns = time_ns;
	coverage_pause(&watch->coverage[lane], time_ns);
}

void heap_watch_resume(struct heap_watch *watch, enum lane lane, u64 time_ns, bool sees_frees)
{
	const caught_list *all = &watch->caught.all;

	coverage_resume(&watch->coverage[lane], time_ns, sees_frees);
	/* A burst's blocks may have got here before the news of it. */
	for (size_t i = all->count; sees_frees && i-- > 0 && all->items[i]->birth_ns >= time_ns;)
		all->items[i]->frees_were_watched |=
			(all->items[i]->lane == LANE_PAIRS) == (lane == LANE_PAIRS);
}

void heap_watch_hold_back(struct heap_watch *watch, enum lane lane)
{
	watch->coverage[lane].held_back_count++;
}

static struct known_stack *stack_of(struct heap_watch *watch, u64 stack)
{
	struct known_stack *known;

	HASH_FIND(hh, watch->stacks, &stack, sizeof(stack), known);
	if (!known) {
		known = xcalloc(1, sizeof(*known));
		*known = (struct known_stack){ stack, .identity = { stack, .site = stack } };
		HASH_ADD(hh, watch->stacks, stack, sizeof(stack), known);
	}
	return known;
}

static struct leak_identity identify(u64 stack, void *context)
{
	struct heap_watch *watch = context;
	struct known_stack *known = stack_of(watch, stack);

	if (!known->is_named)
		known->is_named =
			collector_identify_leak(watch->collector, stack, &known->identity);
	return known->identity;
}

static const struct address_filter *last_addresses(const struct heap_watch *watch)
{
	return watch->last.words ? &watch->last : &watch->first;
}

static bool is_fresh(const struct heap_watch *watch, u64 address, u64 birth_ns)
{
	const struct address_filter *filters[] = { &watch->last, &watch->previous, &watch->first };

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		if (filters[i]->words && filters[i]->time_ns < birth_ns)
			return !address_filter_has(filters[i], address);
	return true;
}

void heap_watch_catch(struct heap_watch *watch, const struct ledger_entry *entry)
{
	const struct block *block = &entry->block;
	enum lane lane = entry->key.pair   ? LANE_PAIRS
			 : block->is_large ? LANE_LARGE_BLOCKS
					   : LANE_BLOCKS;
	bool was_free = is_fresh(watch, entry->key.address, block->birth_ns);

	stack_of(watch, block->stack)->is_followed = true;
	caught_blocks_add(
		&watch->caught,
		&(struct caught_block){
			.key = entry->key,
			.stack = block->stack,
			.birth_ns = block->birth_ns,
			.size = block->size,
			.blocks = MAX((double)block->weight / (double)MAX(block->size, 1U), 1),
			.copies = entry->copies,
			.lane = lane,
			.is_narrow = block->is_narrow,
			.is_fresh = was_free,
			.is_inherited =
				!was_free && address_filter_has(&watch->first, entry->key.address),
			.frees_were_watched = coverage_saw_frees(
				&watch->coverage[entry->key.pair ? LANE_PAIRS : LANE_BLOCKS],
				block->birth_ns),
		});
}

void heap_watch_take_record(struct heap_watch *watch, const struct block_record *record)
{
	if (record->header.type == RECORD_BLOCK)
		heap_watch_catch(watch,
				 &(struct ledger_entry){ record->key, record->block, .copies = 1 });
	else if (record->header.type == RECORD_BLOCK_LOOK)
		caught_blocks_take_birth_marks(&watch->caught, record);
	else
		caught_blocks_release(&watch->caught, &record->key, record->block.birth_ns,
				      record->header.time_ns);
}

static void look_at(const struct target *target, struct caught_block *block, u64 time_ns)
{
	u64 words[MARKED_WORDS];
	u32 count = marked_words(block->size);

	if (block->lane != LANE_PAIRS &&
	    target_read(target, block->key.address, words, count * sizeof(u64)))
		caught_block_take_look(block, words, count, time_ns);
}

void heap_watch_look(struct heap_watch *watch, const struct heap_subject *subject)
{
	const caught_list *all = &watch->caught.all;
	u64 time_ns = now_ns();

	for (size_t i = watch->looked_count; subject->target && i < all->count; i++)
		if (!all->items[i]->end_ns && all->count - i <= MAX_LIVE_CAUGHT)
			look_at(subject->target, all->items[i], time_ns);
	caught_blocks_thin(&watch->caught);
	watch->looked_count = all->count;
}

static void look_again(struct heap_watch *watch, const struct target *target)
{
	u64 time_ns = now_ns();

	for (struct caught_block *block = watch->caught.live; block; block = block->hh.next)
		if (caught_block_needs_look(block, time_ns))
			look_at(target, block, time_ns);
}

static void keep_addresses(struct heap_watch *watch, struct address_filter *addresses)
{
	if (!watch->first.words) {
		watch->first = *addresses;
		return;
	}
	address_filter_clear(&watch->previous);
	watch->previous = watch->last;
	watch->last = *addresses;
}

static void take_census(struct heap_watch *watch, const struct heap_subject *subject, bool is_full)
{
	SCOPED(free) struct size_census *census = xcalloc(1, sizeof(*census));
	struct size_series *series = &watch->series;
	struct size_census_request request = {
		subject->target,
		subject->jvm,
		subject->progress,
		is_full,
		series->count ? watch->last_totals.block_count : subject->native_bytes / 256,
		series->count ? series->time_ns[series->count - 1] : 0,
		&watch->caught,
		/* A search in vain costs as much as a walk, and an allocator seldom comes late. */
		watch->last_totals.block_count && watch->census_count % CENSUSES_PER_SEARCH
			? watch->absent_kinds
			: 0,
	};

	subject->progress->deadline_ns = now_ns() + CENSUS_PATIENCE_NS;
	if (!size_census_take(&request, census))
		return;
	series->is_jemalloc = census->is_jemalloc;
	size_series_add(series, census->time_ns, census->bytes, subject->native_bytes);
	keep_addresses(watch, &census->addresses);
	watch->last_totals = census->totals;
	watch->checked_count += census->new_count;
	watch->foreign_count += census->new_foreign_count;
	watch->census_count++;
	watch->last_was_full = is_full;
	watch->absent_kinds = census->absent_kinds;
	if (watch->census_count == 1)
		watch->first_totals = census->totals;
}

static struct evidence evidence_of(struct heap_watch *watch, u64 end_ns)
{
	return (struct evidence){ &watch->series, &watch->caught, watch->coverage,
				  end_ns,	  identify,	  watch };
}

static void steer_probes(struct heap_watch *watch, const struct heap_subject *subject)
{
	SCOPED(conclusion) struct conclusion conclusion = { 0 };
	struct evidence evidence = evidence_of(watch, UINT64_MAX);
	bool *is_growing = watch->bpf->bss->band_is_growing;

	attribute_for_probes(&evidence, &conclusion);
	watch->advice.wants_frees = conclusion.wants_frees;
	watch->advice.seeks_rare_caller = conclusion.seeks_rare_caller;
	watch->advice.seeks_siblings = conclusion.seeks_siblings;
	watch->advice.spares[TRACED_BLOCKS] = conclusion.large_sizes_grow &&
					      !conclusion.small_sizes_grow &&
					      !conclusion.wants_frees;
	watch->advice.spares[TRACED_LARGE_BLOCKS] =
		conclusion.small_sizes_grow && !conclusion.large_sizes_grow;
	/* The table serves all processes, so only one that is alone may clear it. */
	for (u32 band = 0; band < SIZE_BANDS; band++)
		if (conclusion.band_is_growing[band] || subject->process_count == 1)
			__atomic_store_n(&is_growing[band], conclusion.band_is_growing[band],
					 __ATOMIC_RELAXED);
}

/* The end of a capture tells the most, but its target may be killed long before that. */
static u64 interval_ns(u64 cost_ns, u64 elapsed_ns, u64 planned_ns)
{
	u64 spacing_ns = planned_ns ? MIN(elapsed_ns / 2, planned_ns / FEWEST_PLANNED_CENSUSES)
				    : elapsed_ns / FEWEST_CENSUSES;
	u64 longest_ns = MAX(spacing_ns, cost_ns * GREATEST_SHARE);

	return MAX(MAX(MIN(cost_ns * CENSUS_SHARE, longest_ns), elapsed_ns / MOST_CENSUSES),
		   SHORTEST_INTERVAL_NS);
}

void heap_watch_tend(struct heap_watch *watch, const struct heap_subject *subject)
{
	/* By the clock, one preemption on a busy machine would put off the next for seconds. */
	u64 begin_ns = now_ns(), begin_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!subject->target)
		return;
	look_again(watch, subject->target);
	if (begin_ns < watch->next_census_ns)
		return;
	take_census(watch, subject, !watch->census_count || watch->last_cost_ns < CHEAP_CENSUS_NS);

	u64 elapsed_ns = watch->series.count ? now_ns() - watch->series.time_ns[0] : 0;

	if (watch->series.count > 1 && watch->coverage[LANE_BLOCKS].first_pause_ns &&
	    begin_ns >= watch->next_steering_ns) {
		steer_probes(watch, subject);
		watch->next_steering_ns = begin_ns + MIN(elapsed_ns / 2, STEERING_NS);
	}
	watch->last_cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_cpu_ns;
	watch->next_census_ns =
		begin_ns +
		interval_ns(watch->last_cost_ns * subject->process_count * subject->capture_count,
			    elapsed_ns, subject->planned_ns);
}

struct probe_advice heap_watch_advice(const struct heap_watch *watch)
{
	return watch->advice;
}

bool heap_watch_has_evidence(const struct heap_watch *watch)
{
	return watch->coverage[LANE_BLOCKS].first_pause_ns ||
	       watch->coverage[LANE_PAIRS].first_pause_ns || rise_can_be_told(&watch->series);
}

/* A process that died young leaves its blocks as they were caught, with no census to check them. */
static void stand_in_for_census(struct heap_watch *watch, u64 end_ns)
{
	struct size_series *series = &watch->series;
	SCOPED(free) u64 *bytes = xcalloc(SIZE_CLASSES, sizeof(*bytes));

	if (series->count &&
	    (series->time_ns[series->count - 1] >= end_ns || rise_can_be_told(series)))
		return;
	for (struct caught_block *block = watch->caught.live; block; block = block->hh.next) {
		block->is_foreign = !block->usable;
		block->seen_ns = end_ns;
	}
	for_each_class(row, series, ALL_SIZES)
		bytes[row] = (u64)series->bytes[row][series->count - 1];
	size_series_add(series, end_ns, bytes, 0);
	watch->foreign_count = watch->checked_count = 1;
}

static void add_totals(const struct heap_watch *watch, struct heap_findings *out)
{
	const struct heap_totals *first = &watch->first_totals, *last = &watch->last_totals;

	for (const struct known_stack *known = watch->stacks; known; known = known->hh.next)
		if (known->is_followed)
			vec_push(&out->followed_stacks, known->stack);
	if (last->unread_bytes >
	    MAX(TOLERATED_UNREAD_BYTES, last->in_use_bytes / TOLERATED_UNREAD_SHARE))
		out->unread_bytes = last->unread_bytes;

	bool sees_heap =
		last->block_count && FOREIGN_SHARE * watch->foreign_count <= watch->checked_count;

	if (out->unread_bytes || !sees_heap)
		out->conclusion.smallest_rate = 0;
	out->censuses = sees_heap ? watch->census_count : 0;
	out->has_growth = out->censuses > 1 && watch->last_was_full;
	if (!out->has_growth)
		return;
	out->in_use_growth_bytes =
		(s64)(last->in_use_resident_bytes - first->in_use_resident_bytes);
	out->retained_growth_bytes = (s64)(last->free_bytes - first->free_bytes);
}

void heap_watch_conclude(struct heap_watch *watch, const struct heap_subject *subject, u64 end_ns,
			 const struct ledger_entry *entries, size_t count,
			 struct heap_findings *out)
{
	struct evidence evidence = evidence_of(watch, end_ns);

	*out = (struct heap_findings){ .first_pause_ns =
					       watch->coverage[LANE_BLOCKS].first_pause_ns };
	if (subject->target) {
		for (struct caught_block *block = watch->caught.live; block; block = block->hh.next)
			look_at(subject->target, block, now_ns());
		watch->absent_kinds = 0;
		take_census(watch, subject, true);
	}
	out->has_died_young = !subject->target && !rise_can_be_told(&watch->series);
	if (watch->caught.all.count && (!subject->target || !watch->series.count))
		stand_in_for_census(watch, MIN(end_ns, now_ns()));
	if (!watch->series.count)
		return;
	attribute(&evidence, &out->conclusion);
	replacement_check(&evidence, &watch->first, last_addresses(watch), entries, count,
			  &out->conclusion);
	if (subject->target &&
	    (watch->bpf->bss->ledger_is_frozen || now_ns() >= watch->owners.next_ns)) {
		subject->progress->deadline_ns = now_ns() + CENSUS_PATIENCE_NS;
		block_owners_ask(&watch->owners, subject->target->pid, subject->capture_count,
				 subject->progress, &out->conclusion);
	}
	block_owners_apply(&watch->owners, &out->conclusion);
	add_totals(watch, out);
}

void heap_findings_clear(struct heap_findings *findings)
{
	scoped_conclusion(&findings->conclusion);
	vec_free(&findings->followed_stacks);
}
