/* Verdicts for simulated services, whose heaps hand a freed address to the next who asks. */
#include <math.h>

#include "common/clock.h"
#include "daemon/engines/leaks/growth/attribution.h"
#include "daemon/engines/leaks/growth/unclaimed.h"
#include "tests/unit/support/unit.h"

#define SECONDS 60
#define TICKS_PER_SECOND 200
#define TICK_NS (NS_PER_S / TICKS_PER_SECOND)
#define TICKS_PER_CENSUS (2 * TICKS_PER_SECOND)
#define TICKS_PER_BURST 40
#define SIZE 1000
#define OTHER_SIZE 2008
#define MAX_PARTS 4
#define SEEDS 3
#define FOREVER 1e9

/* It allocates from the second @begin to @end, and each block lives for @life, or one in @one_in
 * for ever. */
struct part {
	double per_second, life;
	u64 size;
	double begin, end, unseen_until;
	double bursts_end; /* for the others too, as when the budget is in debt */
	u32 one_in;
	u32 odds;     /* a burst follows one in so many of its calls */
	u32 stock;    /* the blocks that it has kept from before the capture */
	u32 siblings; /* further blocks of each call */
	bool is_constant, is_touched;
	bool is_caught_once; /* in its first call, and in no burst */
	bool replaces_stock; /* it frees an old block just before; only for the first stock */
	bool frees_last;     /* that one goes just after instead, so another stack gets its place */
	bool is_held_back;   /* so are the others: a burst sees a quarter of its time's calls */
	bool leaves_bytes;   /* as the last user of the address had them */
};

struct slot {
	u64 size, contents, last_contents;
	bool is_used, was_used, was_used_first, is_touched;
};

struct world {
	const struct part *parts;
	u64 random, time_ns;
	bool is_in_burst, sees_frees;
	u32 block_counts[MAX_PARTS], replaced_count;
	VEC(struct slot) slots;
	VEC(u32) free_slots[2], dying[SECONDS * TICKS_PER_SECOND + 1];
	struct size_series series;
	struct caught_blocks caught;
	struct coverage coverage[LANE_COUNT];
};

static double draw(struct world *world)
{
	world->random = world->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (double)(world->random >> 11) / (double)(1ULL << 53);
}

static void release(struct world *world, u32 index)
{
	world->slots.items[index].is_used = false;
	world->slots.items[index].last_contents = world->slots.items[index].contents;
	world->slots.items[index].contents = 0;
	vec_push(&world->free_slots[world->slots.items[index].size != SIZE], index);
	if (world->is_in_burst && world->sees_frees)
		caught_blocks_release(&world->caught, &(struct block_key){ .address = index },
				      world->time_ns, world->time_ns);
}

static void allocate(struct world *world, const struct part *part, double life, u32 tick)
{
	typeof(&world->free_slots[0]) spare = &world->free_slots[part->size != SIZE];

	if (part->replaces_stock && !part->frees_last && tick)
		release(world, world->replaced_count++);
	if (!spare->count) {
		vec_push(spare, (u32)world->slots.count);
		vec_push(&world->slots, { .size = part->size });
	}

	u32 index = spare->items[--spare->count];
	struct slot *slot = &world->slots.items[index];
	bool is_kept = life == FOREVER || (part->one_in && draw(world) * part->one_in < 1);
	bool is_caught = part->is_caught_once
				 ? world->block_counts[part - world->parts]++ <= part->siblings
				 : world->is_in_burst &&
					   tick >= part->unseen_until * TICKS_PER_SECOND &&
					   (!part->odds || draw(world) * part->odds < 1);
	double death = tick + life * TICKS_PER_SECOND;

	slot->is_used = true;
	slot->is_touched = is_kept && part->is_touched;
	slot->contents = part->leaves_bytes  ? slot->last_contents
			 : part->is_constant ? 1
					     : ++world->time_ns;
	if (is_caught)
		caught_blocks_add(&world->caught,
				  &(struct caught_block){
					  .key.address = index,
					  .stack = part - world->parts + 1,
					  .birth_ns = ++world->time_ns,
					  .size = part->size,
					  .blocks = part->odds ?: 1,
					  .copies = 1,
					  .is_fresh = !slot->was_used,
					  .is_inherited = slot->was_used && slot->was_used_first,
					  .frees_were_watched = world->sees_frees,
				  });
	if (is_caught) {
		struct block_record look = { .key.address = index,
					     .block = { .size = part->size,
							.birth_ns = world->time_ns } };

		for (int i = 0; i < MARKED_WORDS; i++)
			look.marks[i] = mark_of_word(slot->contents);
		caught_blocks_take_birth_marks(&world->caught, &look);
	}
	if (part->frees_last && tick)
		release(world, world->replaced_count++);
	if (!is_kept && !life)
		release(world, index);
	else if (!is_kept && death < SECONDS * TICKS_PER_SECOND)
		vec_push(&world->dying[(u32)death + 1], index);
}

static void look(struct world *world)
{
	for (struct caught_block *block = world->caught.live; block; block = block->hh.next) {
		const struct slot *slot = &world->slots.items[block->key.address];
		u64 words[MARKED_WORDS] = { slot->is_touched ? world->time_ns : 0 };

		for (int i = 1; i < MARKED_WORDS; i++)
			words[i] = slot->contents;
		if (caught_block_needs_look(block, world->time_ns))
			caught_block_take_look(block, words, MARKED_WORDS, world->time_ns);
	}
}

static void take_census(struct world *world)
{
	u64 bytes[SIZE_CLASSES] = { 0 };
	struct caught_block *block, *following;

	vec_for_each(slot, &world->slots) {
		bytes[size_class(slot->size)] += slot->is_used ? slot->size : 0;
		slot->was_used = slot->is_used;
		slot->was_used_first |= slot->is_used && !world->series.count;
	}
	size_series_add(&world->series, ++world->time_ns, bytes, 0);
	look(world);
	HASH_ITER(hh, world->caught.live, block, following) {
		block->usable = block->size;
		if (world->slots.items[block->key.address].is_used)
			block->seen_ns = world->time_ns;
		else
			caught_blocks_end(&world->caught, block, world->time_ns);
	}
}

static void run_tick(struct world *world, u32 tick)
{
	double second = (double)tick / TICKS_PER_SECOND;

	world->is_in_burst = tick && draw(world) * TICKS_PER_BURST < 1 &&
			     second < (world->parts->bursts_end ?: FOREVER);
	world->sees_frees = draw(world) < 0.3;
	if (world->is_in_burst)
		coverage_resume(world->coverage, world->time_ns, world->sees_frees);
	vec_for_each(index, &world->dying[tick])
		release(world, *index);
	vec_free(&world->dying[tick]);
	for (const struct part *part = world->parts; part->per_second; part++)
		for (u32 due = (u32)(part->per_second / TICKS_PER_SECOND + draw(world)); due; due--)
			for (u32 i = 0; i <= part->siblings; i++)
				if (second >= part->begin && second < (part->end ?: FOREVER))
					allocate(world, part, part->life, tick);
	if (!world->is_in_burst)
		return;
	coverage_pause(world->coverage,
		       NS_PER_S + (tick + 1 + 3 * world->parts->is_held_back) * TICK_NS);
	world->coverage->held_back_count += world->parts->is_held_back;
	look(world);
}

static struct leak_identity identify(u64 stack, void *context)
{
	(void)context;
	return (struct leak_identity){ .stack = stack, .site = stack };
}

static struct conclusion simulate(const struct part *parts, u64 seed)
{
	SCOPED(free) struct world *world = xcalloc(1, sizeof(*world));
	struct conclusion conclusion = { 0 };

	world->parts = parts;
	world->random = seed;
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		coverage_init(&world->coverage[lane], NS_PER_S);
		coverage_pause(&world->coverage[lane], NS_PER_S);
	}
	/* The service has been running, so what it keeps for a while is there already. */
	for (const struct part *part = parts; part->per_second; part++)
		for (u32 i = 0;
		     part->life < FOREVER && !part->begin && i < part->per_second * part->life; i++)
			allocate(world, part, i / part->per_second + 1e-9, 0);
	for (const struct part *part = parts; part->per_second; part++)
		for (u32 i = 0; i < part->stock; i++)
			allocate(world, part, FOREVER, 0);
	for (u32 tick = 0; tick <= SECONDS * TICKS_PER_SECOND; tick++) {
		world->time_ns = NS_PER_S + tick * TICK_NS;
		if (tick % TICKS_PER_CENSUS == 0)
			take_census(world);
		run_tick(world, tick);
	}

	struct evidence evidence = { &world->series, &world->caught, world->coverage, UINT64_MAX,
				     .identify = identify };

	attribute_for_probes(&evidence, &conclusion);
	attribute(&evidence, &conclusion);
	caught_blocks_clear(&world->caught);
	scoped_size_series(&world->series);
	vec_free(&world->slots);
	vec_free(&world->free_slots[0]);
	vec_free(&world->free_slots[1]);
	return conclusion;
}

static double growth_of(const struct conclusion *conclusion, u64 stack)
{
	double rate = 0;

	vec_for_each(estimate, &conclusion->estimates)
		rate += estimate->stack == stack && estimate->ruling == RULING_GROWING
				? estimate->rate.likely
				: 0;
	return rate;
}

static double true_growth(const struct part *part)
{
	if (part->end || part->replaces_stock || (part->life < FOREVER && !part->one_in))
		return 0;
	return part->per_second * (double)part->size / (part->one_in ?: 1);
}

#define LEAK(...)                                       \
	{                                               \
		200, FOREVER, .size = SIZE, __VA_ARGS__ \
	}
#define OF_THAT_SIZE(per_second, life, ...)                 \
	{                                                   \
		per_second, life, .size = SIZE, __VA_ARGS__ \
	}

static const struct {
	const char *what;
	struct part parts[MAX_PARTS];
} services[] = {
	{ "a leak among churn", { LEAK(), OF_THAT_SIZE(2000, 0) } },
	{ "a leak that is written to", { LEAK(.is_touched = true), OF_THAT_SIZE(2000, 0) } },
	{ "a leak among work in flight", { LEAK(), OF_THAT_SIZE(1000, 0.2) } },
	{ "a leak beside a ring", { LEAK(), OF_THAT_SIZE(1000, 5) } },
	{ "a leak beside a ring of equal blocks",
	  { LEAK(), OF_THAT_SIZE(1500, 5, .is_constant = true) } },
	{ "a leak beside a pool", { LEAK(), OF_THAT_SIZE(500, FOREVER, .end = 15) } },
	{ "a leak that takes the places that a slow cache gives up",
	  { OF_THAT_SIZE(220, FOREVER, .stock = 50000, .replaces_stock = true, .frees_last = true),
	    OF_THAT_SIZE(400, FOREVER) } },
	{ "a small leak that has long shared its size with a large one",
	  { OF_THAT_SIZE(600, FOREVER, .stock = 50000), OF_THAT_SIZE(4000, FOREVER),
	    OF_THAT_SIZE(2000, 0.2) } },
	{ "a leak that outlasts the bursts", { LEAK(.bursts_end = 20) } },
	{ "a leak that begins late", { LEAK(.begin = 25) } },
	{ "a small leak beside a large one",
	  { { 20, FOREVER, .size = OTHER_SIZE }, OF_THAT_SIZE(2000, FOREVER) } },
	{ "one request in 20", { OF_THAT_SIZE(4000, 0.1, .one_in = 20), OF_THAT_SIZE(1000, 0.1) } },
	{ "one short request in 20",
	  { OF_THAT_SIZE(4000, 0, .one_in = 20), OF_THAT_SIZE(1000, 0) } },
	{ "a leak beside one request in 20", { LEAK(), OF_THAT_SIZE(20000, 0.01, .one_in = 20) } },
	{ "a leak that no burst sees", { LEAK(.unseen_until = FOREVER), OF_THAT_SIZE(2000, 0) } },
	{ "an unseen leak of blocks that look like the churn's",
	  { { 20, FOREVER, SIZE, .unseen_until = FOREVER, .is_constant = true },
	    OF_THAT_SIZE(4000, 0, .is_constant = true) } },
	{ "a ring", { OF_THAT_SIZE(1000, 20, .is_constant = true) } },
	{ "a cache that outlasts the capture", { OF_THAT_SIZE(200, 100) } },
	{ "a pool that has levelled", { OF_THAT_SIZE(500, FOREVER, .end = 40) } },
	{ "a ring that has filled", { OF_THAT_SIZE(500, 30, .begin = 1) } },
};

TEST(each_leak_gets_its_rate_and_nothing_else_grows)
{
	for (size_t i = 0; i < SEEDS * ARRAY_SIZE(services); i++) {
		const struct part *parts = services[i / SEEDS].parts;
		SCOPED(conclusion) struct conclusion conclusion = simulate(parts, i);
		double uncaught = 0;

		for (const struct part *part = parts; part->per_second; part++) {
			double want = part->unseen_until ? 0 : true_growth(part),
			       got = growth_of(&conclusion, part - parts + 1);

			uncaught += true_growth(part) - want;
			if (fabs(got - want) > want / 5)
				fail_msg("%s: part %td grows by %.0f, not %.0f",
					 services[i / SEEDS].what, part - parts, got, want);
		}
		if (fabs(growth_of(&conclusion, 0) - uncaught) > uncaught / 10)
			fail_msg("%s: %.0f is uncaught, not %.0f", services[i / SEEDS].what,
				 growth_of(&conclusion, 0), uncaught);
	}
}

TEST(pool_and_peak_are_given_their_whole_size)
{
	const struct part parts[MAX_PARTS] = { OF_THAT_SIZE(500, FOREVER, .end = 20,
							    .unseen_until = 15),
					       { 1000, 20, OTHER_SIZE, .begin = 10, .end = 20 } };
	SCOPED(conclusion) struct conclusion conclusion = simulate(parts, 1);
	u32 last = conclusion.census_count - 1;

	assert_int_equal(conclusion.estimates.count, 2);
	vec_for_each(estimate, &conclusion.estimates) {
		assert_true(estimate->stack && estimate->ruling <= RULING_LEVEL);
		assert_float_equal(estimate->bytes[last * 2 / 5],
				   estimate->stack == 1 ? 10000 * SIZE : 10000 * OTHER_SIZE, 20000);
		assert_float_equal(estimate->bytes[last], estimate->stack == 1 ? 10000 * SIZE : 0,
				   20000);
	}
	assert_true(conclusion.smallest_rate > 0);
}

/* As in a service that compresses each page, and now and then keeps a Deflater. */
#define TABLE_SIZE 65536
#define GZIP                                    \
	{                                       \
		8000, 0, TABLE_SIZE, .odds = 20 \
	}
#define KEPT_TABLES(...)                                             \
	{                                                            \
		0.5, FOREVER, TABLE_SIZE, .siblings = 3, __VA_ARGS__ \
	}

TEST(one_early_call_names_a_leak_whose_calls_are_rare)
{
	const struct part parts[MAX_PARTS] = { KEPT_TABLES(.is_caught_once = true, .begin = 3) };
	u32 named = 0, reported = 0;

	for (u64 seed = 0; seed < 10; seed++) {
		SCOPED(conclusion) struct conclusion conclusion = simulate(parts, seed);

		named += growth_of(&conclusion, 1) > 0;
		reported += growth_of(&conclusion, 1) + growth_of(&conclusion, 0) > 0;
	}
	assert_in_range(named, 7, reported);
}

TEST(busy_stack_is_not_blamed_for_an_unseen_leak_that_leaves_its_bytes)
{
	const struct part parts[MAX_PARTS] = {
		KEPT_TABLES(.unseen_until = FOREVER, .leaves_bytes = true), GZIP
	};

	for (u64 seed = 0; seed < 20; seed++) {
		SCOPED(conclusion) struct conclusion conclusion = simulate(parts, seed);

		assert_true(growth_of(&conclusion, 2) == 0);
	}
}

TEST(busy_stack_is_not_blamed_by_default_where_bursts_hold_threads_back)
{
	const struct part parts[MAX_PARTS] = { LEAK(.unseen_until = FOREVER, .is_held_back = true),
					       OF_THAT_SIZE(4000, 0, .is_constant = true) };

	for (u64 seed = 0; seed < 10; seed++) {
		SCOPED(conclusion) struct conclusion conclusion = simulate(parts, seed);

		assert_true(growth_of(&conclusion, 2) == 0);
		assert_float_equal(growth_of(&conclusion, 0), true_growth(parts),
				   true_growth(parts) / 10);
	}
}

TEST(one_young_block_of_a_ring_does_not_get_it_an_unseen_leak)
{
	const struct part parts[MAX_PARTS] = { { 4, FOREVER, TABLE_SIZE, .unseen_until = FOREVER,
						 .stock = 2000 },
					       { 2, 42, TABLE_SIZE, .unseen_until = 48 } };

	for (u64 seed = 0; seed < 10; seed++) {
		SCOPED(conclusion) struct conclusion conclusion = simulate(parts, seed);

		assert_true(growth_of(&conclusion, 2) == 0);
	}
}

TEST(cache_that_is_seldom_caught_is_not_blamed_for_an_unseen_leak)
{
	const struct part parts[MAX_PARTS] = { { 4, FOREVER, TABLE_SIZE, .unseen_until = FOREVER },
					       { 2, FOREVER, TABLE_SIZE, .stock = 2000,
						 .replaces_stock = true },
					       { 0.5, 3, TABLE_SIZE, .begin = 1 } };

	for (u64 seed = 0; seed < 40; seed++) {
		SCOPED(conclusion) struct conclusion conclusion = simulate(parts, seed);

		assert_true(growth_of(&conclusion, 2) == 0);
	}
}

/* As under jemalloc, where the JIT compiler's chunks have the size of an Inflater's window. */
TEST(peaks_of_its_size_do_not_hide_a_leak_beside_a_large_cache)
{
	const struct part parts[MAX_PARTS] = {
		{ 10, FOREVER, TABLE_SIZE, .unseen_until = FOREVER, .stock = 50000 },
		{ 1000, 4, TABLE_SIZE, .begin = 3, .end = 3.2, .unseen_until = FOREVER },
		{ 1000, 2, TABLE_SIZE, .begin = 21, .end = 21.2, .unseen_until = FOREVER },
	};
	SCOPED(conclusion) struct conclusion conclusion = simulate(parts, 1);

	assert_float_equal(growth_of(&conclusion, 0), true_growth(parts), true_growth(parts) / 4);
}

TEST(leak_that_has_gone_on_for_hours_is_not_taken_for_a_cache)
{
	const struct part parts[MAX_PARTS] = { KEPT_TABLES(.unseen_until = FOREVER,
							   .stock = 20000) };

	for (u64 seed = 0; seed < 10; seed++) {
		SCOPED(conclusion) struct conclusion conclusion = simulate(parts, seed);

		assert_int_equal(conclusion.estimates.count, 1);
		assert_in_range(conclusion.estimates.items->ruling, RULING_UNDECIDED,
				RULING_GROWING);
	}
}

TEST(rare_caller_is_sought_only_where_no_busy_stack_could_show_the_growth)
{
	const struct part rare[MAX_PARTS] = { KEPT_TABLES(.unseen_until = FOREVER), GZIP };
	const struct part often[MAX_PARTS] = { LEAK(.unseen_until = FOREVER),
					       OF_THAT_SIZE(4000, 0, .odds = 20) };
	const struct part healthy[MAX_PARTS] = { GZIP };
	const struct part *const cases[] = { rare, often, healthy };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(conclusion) struct conclusion conclusion = simulate(cases[i], 1);

		assert_int_equal(conclusion.seeks_rare_caller, cases[i] == rare);
	}
}

static double straight(double second)
{
	return second;
}

static double in_steps(double second)
{
	return 5 * floor(second / 5);
}

static double slowing(double second)
{
	return 40 * (1 - exp(-second / 40));
}

/* Its noise hides that it slows within the last quarter. */
static double easing(double second)
{
	return second - 180 * exp(-second / 12) + sin(2.1 * second) / 5;
}

static double stopping(double second)
{
	return MIN(second, 50);
}

static double sawtooth(double second)
{
	return 10 * fmod(second, 9);
}

static double rising_sawtooth(double second)
{
	return sawtooth(second) + second;
}

TEST(only_an_even_rise_to_the_end_is_steady)
{
	static const struct {
		double (*megabytes)(double second);
		enum rise_shape shape;
	} curves[] = { { straight, RISE_STEADY }, { in_steps, RISE_STEADY },
		       { slowing, RISE_UNSURE },  { easing, RISE_UNSURE },
		       { stopping, RISE_NONE },	  { rising_sawtooth, RISE_STEADY },
		       { sawtooth, RISE_NONE } };
	struct size_series series = { .count = 41 };
	double bytes[MAX_CENSUSES];

	for (size_t i = 0; i < ARRAY_SIZE(curves); i++) {
		for (u32 census = 0; census < series.count; census++) {
			series.time_ns[census] = census * 3 * NS_PER_S / 2;
			bytes[census] = 1e6 * curves[i].megabytes(1.5 * census);
		}

		struct rise rise = rise_of(&series, bytes, MIN_LEAK_BYTES);

		if (rise.shape != curves[i].shape ||
		    (rise.shape == RISE_STEADY && fabs(rise.rate - 1e6) > 1e5))
			fail_msg("curve %zu has shape %d and rate %.0f", i, rise.shape, rise.rate);
	}
}

/* The rise of the second of four sizes, whose numbers of blocks change by so much a second. */
static enum rise_shape shape_among(const int blocks_per_second[4])
{
	SCOPED(size_series) struct size_series series = { 0 };
	const u64 sizes[] = { 104, 120, 136, 152 };
	struct size_set second;

	for (s64 seconds = 0; seconds <= SECONDS; seconds += 3) {
		u64 bytes[SIZE_CLASSES] = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
			bytes[size_class(sizes[i])] =
				sizes[i] * (50000 + seconds * blocks_per_second[i]);
		size_series_add(&series, (seconds + 1) * NS_PER_S, bytes, 0);
	}

	SCOPED(unclaimed) struct unclaimed *unclaimed = unclaimed_new(&series, UINT64_MAX);

	size_set_of_range((struct size_range){ size_class(sizes[1]), size_class(sizes[1]) },
			  &second);
	return unclaimed_rise(unclaimed, &second, MIN_LEAK_BYTES).shape;
}

TEST(two_caches_that_resize_their_blocks_make_no_growth)
{
	assert_int_equal(shape_among((int[]){ -280, 125, -25, 180 }), RISE_NONE);
	assert_int_equal(shape_among((int[]){ 0, 125, -180, 180 }), RISE_STEADY);
}

TEST(thinning_keeps_each_stacks_total_and_all_of_a_rare_one)
{
	struct caught_blocks caught = { 0 };
	double copies[2] = { 0 };
	u64 rare_count = 0;

	for (u64 i = 1; i <= 10 * MAX_LIVE_CAUGHT; i++) {
		caught_blocks_add(&caught, &(struct caught_block){ .key.address = i,
								   .stack = i % 1024 == 0,
								   .birth_ns = i,
								   .copies = 1 });
		if (i % 1000 == 0)
			caught_blocks_thin(&caught);
	}
	caught_blocks_thin(&caught);
	vec_for_each(block, &caught.all) {
		copies[(*block)->stack] += (*block)->copies;
		rare_count += (*block)->stack;
	}
	assert_in_range(caught.all.count, MAX_LIVE_CAUGHT / 4, MAX_LIVE_CAUGHT);
	assert_int_equal(rare_count, 10 * MAX_LIVE_CAUGHT / 1024);
	assert_float_equal(copies[0] + copies[1], 10 * MAX_LIVE_CAUGHT, MAX_LIVE_CAUGHT / 10.0);
	caught_blocks_clear(&caught);
}

TEST(coverage_of_a_long_capture_is_the_share_of_its_bursts)
{
	struct coverage coverage;
	const u64 hour_ns = 3600 * NS_PER_S;

	coverage_init(&coverage, NS_PER_S);
	coverage_pause(&coverage, NS_PER_S);
	for (u64 time_ns = NS_PER_S; time_ns < hour_ns; time_ns += 200 * NS_PER_MS) {
		coverage_resume(&coverage, time_ns, false);
		coverage_pause(&coverage, time_ns + 2 * NS_PER_MS);
	}
	assert_float_equal(coverage_share(&coverage, NS_PER_S, hour_ns), 0.01, 0.0002);
	assert_float_equal(coverage_around(&coverage, hour_ns / 2, hour_ns), 0.01, 0.0002);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_leak_gets_its_rate_and_nothing_else_grows),
		cmocka_unit_test(pool_and_peak_are_given_their_whole_size),
		cmocka_unit_test(one_early_call_names_a_leak_whose_calls_are_rare),
		cmocka_unit_test(busy_stack_is_not_blamed_for_an_unseen_leak_that_leaves_its_bytes),
		cmocka_unit_test(
			busy_stack_is_not_blamed_by_default_where_bursts_hold_threads_back),
		cmocka_unit_test(one_young_block_of_a_ring_does_not_get_it_an_unseen_leak),
		cmocka_unit_test(cache_that_is_seldom_caught_is_not_blamed_for_an_unseen_leak),
		cmocka_unit_test(peaks_of_its_size_do_not_hide_a_leak_beside_a_large_cache),
		cmocka_unit_test(leak_that_has_gone_on_for_hours_is_not_taken_for_a_cache),
		cmocka_unit_test(
			rare_caller_is_sought_only_where_no_busy_stack_could_show_the_growth),
		cmocka_unit_test(only_an_even_rise_to_the_end_is_steady),
		cmocka_unit_test(two_caches_that_resize_their_blocks_make_no_growth),
		cmocka_unit_test(thinning_keeps_each_stacks_total_and_all_of_a_rare_one),
		cmocka_unit_test(coverage_of_a_long_capture_is_the_share_of_its_bursts),
	};

	return cmocka_run_group_tests_name("attribution", tests, NULL, NULL);
}
