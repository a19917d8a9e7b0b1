#include "tests/unit/support/unit.h"

#include <stdlib.h>

#include "daemon/engines/leaks/call_rate.h"
#include "daemon/engines/leaks/rounds.h"
#include "symbolizer/arch/disassembly.h"

/* The calls a second that 100 bursts like @burst, one in each second, are taken to show. */
static struct call_estimate estimate_from(struct burst_calls burst)
{
	struct call_rate rate = { 0 };

	call_rate_pause(&rate, NS_PER_S);
	for (u64 second = 2; second <= 101; second++) {
		burst.end_ns = second * NS_PER_S;
		call_rate_add_burst(&rate, &burst, false);
	}

	struct call_estimate whole = call_rate_estimate(&rate, burst.end_ns);

	return (struct call_estimate){ whole.calls / 100, 0, whole.least_calls / 100 };
}

TEST(rate_makes_up_only_for_time_that_a_thread_does_not_win_back)
{
	struct burst_calls burst = {
		.calls = 2000, .open_ns = 10 * NS_PER_MS, .spent_ns = 5 * NS_PER_MS, .cpus = 1
	};

	assert_in_range(estimate_from(burst).calls, 199999, 200001);
	burst.cpu_bound_ns = burst.spent_ns;
	assert_in_range(estimate_from(burst).calls, 399999, 400001);
	assert_int_equal(estimate_from(burst).least_calls, 0);
	burst.crowded_ns = burst.spent_ns;
	assert_in_range(estimate_from(burst).least_calls, 399999, 400001);
	burst.cpu_bound_ns = burst.spent_ns = burst.open_ns;
	assert_in_range(estimate_from(burst).least_calls, 499999, 500001);
}

TEST(rate_is_a_lower_bound_if_threads_waited_long_for_a_cpu)
{
	struct burst_calls burst = { .calls = 2000,
				     .open_ns = 100 * NS_PER_MS,
				     .spent_ns = 3 * NS_PER_MS,
				     .queued_ns = 5 * NS_PER_MS,
				     .cpus = 2 };

	assert_int_equal(estimate_from(burst).least_calls, 0);
	burst.queued_ns = 60 * NS_PER_MS;
	assert_in_range(estimate_from(burst).least_calls, 19999, 20001);
}

TEST(quiet_bursts_do_not_dilute_the_busy_time_before_them)
{
	struct call_rate rate = { 0 };

	call_rate_pause(&rate, NS_PER_S);
	call_rate_add_burst(&rate,
			    &(struct burst_calls){
				    .calls = 1000, .open_ns = NS_PER_MS, .end_ns = 2 * NS_PER_S },
			    false);
	call_rate_add_burst(
		&rate, &(struct burst_calls){ .open_ns = 100 * NS_PER_MS, .end_ns = 3 * NS_PER_S },
		true);
	call_rate_end_pause(&rate, 4 * NS_PER_S);
	assert_in_range(call_rate_estimate(&rate, 9 * NS_PER_S).calls, 999999, 1000001);
}

TEST(true_rate_of_one_thread_replaces_its_calls_and_leaves_the_others_a_lower_bound)
{
	struct burst_calls burst = { .calls = 1500,
				     .open_ns = 4 * NS_PER_MS,
				     .spent_ns = 4 * NS_PER_MS,
				     .lag_ns = 4 * NS_PER_MS,
				     .cpus = 1,
				     .is_paced = true,
				     .paced_calls = 1500,
				     .paced_rate = 1e6 / NS_PER_S };

	assert_in_range(estimate_from(burst).calls, 999999, 1000001);
	assert_int_equal(estimate_from(burst).least_calls, 0);
	burst.calls *= 2;
	assert_in_range(estimate_from(burst).calls, 1374999, 1375001);
	assert_in_range(estimate_from(burst).least_calls, 999999, 1000001);
}

TEST(first_true_rate_stands_for_the_bursts_before_it)
{
	struct burst_calls burst = { .calls = 1500,
				     .open_ns = 4 * NS_PER_MS,
				     .spent_ns = 4 * NS_PER_MS,
				     .lag_ns = 4 * NS_PER_MS,
				     .end_ns = 2 * NS_PER_S };
	struct call_rate rate = { 0 };

	call_rate_pause(&rate, NS_PER_S);
	call_rate_add_burst(&rate, &burst, false);
	assert_in_range(call_rate_estimate(&rate, burst.end_ns).least_calls, 374999, 375001);
	burst.end_ns += NS_PER_S;
	burst.is_paced = true;
	burst.paced_calls = burst.calls;
	burst.paced_rate = 1e6 / NS_PER_S;
	call_rate_add_burst(&rate, &burst, false);
	assert_in_range(call_rate_estimate(&rate, burst.end_ns).calls, 1999999, 2000001);
	assert_int_equal(call_rate_estimate(&rate, burst.end_ns).least_calls, 0);
}

TEST(load_that_comes_and_goes_is_not_diluted_by_the_long_bursts_between)
{
	struct call_rate rate = { 0 };
	u64 time_ns = NS_PER_S;

	call_rate_pause(&rate, time_ns);
	for (int i = 0; i < 64; i++) {
		bool is_on = i % 8 < 4;

		time_ns += NS_PER_S / 2;
		call_rate_add_burst(
			&rate,
			&(struct burst_calls){ .calls = is_on ? 2000 : 0,
					       .open_ns = (is_on ? 10 : 100) * NS_PER_MS,
					       .end_ns = time_ns },
			!is_on);
	}
	assert_in_range(call_rate_estimate(&rate, time_ns).calls, 3199999, 3200001);
}

TEST(time_in_which_mixstack_was_stopped_has_no_calls)
{
	struct burst_calls burst = { .calls = 1000, .open_ns = 10 * NS_PER_MS };
	struct call_rate rate = { 0 };

	call_rate_pause(&rate, NS_PER_S);
	burst.end_ns = 2 * NS_PER_S;
	call_rate_add_burst(&rate, &burst, false);
	call_rate_skip(&rate, 5 * NS_PER_S, 7 * NS_PER_S);
	burst.end_ns = 8 * NS_PER_S;
	call_rate_add_burst(&rate, &burst, false);
	assert_in_range(call_rate_estimate(&rate, burst.end_ns).calls, 199999, 200001);
}

TEST(long_pause_with_no_burst_leaves_only_a_lower_bound)
{
	struct call_rate rate = { 0 };

	call_rate_pause(&rate, NS_PER_S);
	assert_true(call_rate_estimate(&rate, 2 * NS_PER_S).least_calls == 0);
	assert_true(call_rate_estimate(&rate, 15 * NS_PER_S).least_calls > 1e12);
}

/* A negative number is a round that was cut after so many calls. */
static struct rounds rounds_of(const int *calls, size_t count)
{
	struct rounds rounds = { 0 };

	for (size_t i = 0; i < count; i++)
		rounds_add(&rounds, (struct round){ abs(calls[i]), calls[i] < 0 });
	return rounds;
}

#define ROUNDS(...)          \
	(&(struct rounds[]){ \
		rounds_of((int[]){ __VA_ARGS__ }, ARRAY_SIZE(((int[]){ __VA_ARGS__ }))) }[0])

TEST(rounds_count_only_if_they_agree_and_none_may_be_far_longer)
{
	assert_int_equal(rounds_calls_per_pass(ROUNDS(1000, 1000)), 0);
	assert_int_equal(rounds_calls_per_pass(ROUNDS(990, 1000, 1010)), 1000);
	assert_int_equal(rounds_calls_per_pass(ROUNDS(100, 1000, 1900)), 0);
	assert_int_equal(rounds_calls_per_pass(ROUNDS(1000, -300, 1000, -20, 1000)), 1000);
	assert_int_equal(rounds_calls_per_pass(ROUNDS(900, 1000, 1100, -1050)), 1025);
	assert_int_equal(rounds_calls_per_pass(ROUNDS(1000, -1400, 1000, -1400, 1000)), 0);
	assert_int_equal(rounds_calls_per_pass(ROUNDS(100, 100, 100, 100, 100, 100, -3000)), 0);
	assert_false(rounds_are_hopeless(ROUNDS(-1400, -1400, -1400)));
	assert_true(rounds_are_hopeless(ROUNDS(-1400, -1400, -1400, -1400)));
	assert_false(rounds_are_hopeless(ROUNDS(-400, -400, -400, -400, 1000)));
}

TEST(call_is_found_behind_its_return_address)
{
	static const struct {
		u8 code[8];
		size_t length;
	} cases[] = {
		{ { 0x48, 0x89, 0xdf, 0xe8, 0x10, 0xff, 0xff, 0xff }, 5 }, /* call rel32 */
		{ { 0x90, 0x90, 0x90, 0x48, 0x89, 0xdf, 0xff, 0xd0 }, 2 }, /* call rax */
		{ { 0x90, 0x90, 0x48, 0x89, 0xdf, 0x41, 0xff, 0xd4 }, 3 }, /* call r12 */
		{ { 0x90, 0x90, 0x48, 0x8b, 0x7b, 0x48, 0xff, 0xd0 },
		  2 }, /* after a displacement */
		{ { 0x90, 0x90, 0xff, 0x15, 0x10, 0x20, 0x00, 0x00 }, 6 }, /* call [rip + n] */
		{ { 0x90, 0x90, 0x90, 0x90, 0x90, 0x48, 0x89, 0xdf }, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(guess_call_length(cases[i].code, 8), cases[i].length);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rate_makes_up_only_for_time_that_a_thread_does_not_win_back),
		cmocka_unit_test(rate_is_a_lower_bound_if_threads_waited_long_for_a_cpu),
		cmocka_unit_test(quiet_bursts_do_not_dilute_the_busy_time_before_them),
		cmocka_unit_test(
			true_rate_of_one_thread_replaces_its_calls_and_leaves_the_others_a_lower_bound),
		cmocka_unit_test(first_true_rate_stands_for_the_bursts_before_it),
		cmocka_unit_test(
			load_that_comes_and_goes_is_not_diluted_by_the_long_bursts_between),
		cmocka_unit_test(time_in_which_mixstack_was_stopped_has_no_calls),
		cmocka_unit_test(long_pause_with_no_burst_leaves_only_a_lower_bound),
		cmocka_unit_test(rounds_count_only_if_they_agree_and_none_may_be_far_longer),
		cmocka_unit_test(call_is_found_behind_its_return_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
