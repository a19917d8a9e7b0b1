#include "tests/unit/support/unit.h"

#include "daemon/capture/leaks/governor.h"

#define BUDGET 0.1

/* A target whose probes cost these shares of a core at each level. */
struct load {
	double all, frees;
};

struct simulation {
	struct governor governor;
	struct meter meter;
	u64 time_ns;
	u64 stretch_ns, longest_stretch_ns;
};

static void run(struct simulation *simulation, struct load load, double seconds)
{
	for (u64 end_ns = simulation->time_ns + (u64)(seconds * NS_PER_S);
	     simulation->time_ns < end_ns;) {
		double shares[] = { 0, load.frees, load.all };
		double share = shares[simulation->governor.level];

		simulation->time_ns += GOVERNOR_TICK_NS;
		simulation->meter.spent_ns += (u64)(share * GOVERNOR_TICK_NS);
		simulation->meter.freeing_ns += (u64)(MIN(share, load.frees) * GOVERNOR_TICK_NS);
		simulation->stretch_ns =
			share > 0.5 ? simulation->stretch_ns + GOVERNOR_TICK_NS : 0;
		simulation->longest_stretch_ns =
			MAX(simulation->longest_stretch_ns, simulation->stretch_ns);
		governor_step(&simulation->governor, simulation->time_ns, &simulation->meter);
	}
}

static struct simulation simulate(double budget, struct load load, double seconds)
{
	struct simulation simulation = { 0 };

	governor_init(&simulation.governor, budget, 0);
	run(&simulation, load, seconds);
	return simulation;
}

TEST(nothing_is_paused_within_the_budget_or_with_none)
{
	assert_int_equal(
		simulate(BUDGET, (struct load){ 0.09, 0.03 }, 60).governor.level_ns[TRACE_ALL],
		60 * NS_PER_S);
	assert_int_equal(simulate(0, (struct load){ 8, 8 }, 60).governor.level_ns[TRACE_ALL],
			 60 * NS_PER_S);
}

TEST(frees_stay_watched_if_they_fit)
{
	struct simulation simulation = simulate(BUDGET, (struct load){ 0.2, 0.06 }, 60);

	assert_int_equal(simulation.governor.level_ns[TRACE_NOTHING], 0);
	assert_in_range(simulation.governor.level_ns[TRACE_ALL], 15 * NS_PER_S, 20 * NS_PER_S);
}

TEST(every_load_keeps_to_the_budget_in_short_stretches)
{
	static const struct load loads[] = { { 0.2, 0.06 },  { 0.4, 0.13 }, { 0.7, 0.3 },
					     { 0.98, 0.95 }, { 0.9, 0 },    { 4, 3.9 } };

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		struct simulation simulation = simulate(BUDGET, loads[i], 60);

		assert_in_range(simulation.meter.spent_ns, 5 * NS_PER_S, 7 * NS_PER_S);
		assert_in_range(simulation.longest_stretch_ns, 0, 250 * NS_PER_MS);
	}
}

TEST(short_burst_is_traced_whole_but_idle_time_is_not_saved_up)
{
	struct simulation simulation = simulate(BUDGET, (struct load){ 1, 1 }, 0.15);

	run(&simulation, (struct load){ 0, 0 }, 600);
	assert_int_equal(simulation.governor.level_ns[TRACE_ALL], simulation.time_ns);
	run(&simulation, (struct load){ 1, 1 }, 0.25);
	assert_int_equal(simulation.governor.level, TRACE_NOTHING);
}

TEST(burst_that_frees_nothing_leaves_its_blocks_proven)
{
	struct simulation simulation = simulate(BUDGET, (struct load){ 1, 0 }, 0.23);

	assert_int_equal(simulation.governor.level, TRACE_ALL);
	run(&simulation, (struct load){ 1, 0 }, 60);
	assert_int_equal(simulation.governor.level_ns[TRACE_NOTHING], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_paused_within_the_budget_or_with_none),
		cmocka_unit_test(frees_stay_watched_if_they_fit),
		cmocka_unit_test(every_load_keeps_to_the_budget_in_short_stretches),
		cmocka_unit_test(short_burst_is_traced_whole_but_idle_time_is_not_saved_up),
		cmocka_unit_test(burst_that_frees_nothing_leaves_its_blocks_proven),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
