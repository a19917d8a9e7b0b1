#include "tests/unit/support/unit.h"

#include "daemon/capture/events/estimates.h"

static void place(void *total, u64 ns, void *calls)
{
	*(u64 *)total += ns;
	++*(int *)calls;
}

TEST(measured_time_is_shared_out_by_weight_within_each_thread)
{
	u64 light = 0, heavy = 0, other = 0;
	int calls = 0;
	struct estimates estimates = { place, &calls, NULL };

	for (int i = 0; i < 100; i++) {
		estimates_add(&estimates, 1, &light, 10, 700);
		estimates_add(&estimates, 1, &heavy, 30, 100);
	}
	estimates_add(&estimates, 2, &other, 0, 5);
	assert_true(estimates_settle(&estimates, 1, 160));
	assert_false(estimates_settle(&estimates, 1, 160));
	assert_int_equal(light, 80160 / 4);
	assert_int_equal(heavy, 80160 / 4 * 3);
	assert_int_equal(other, 0);
	estimates_settle_all(&estimates);
	assert_int_equal(other, 5);
	assert_int_equal(calls, 201);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(measured_time_is_shared_out_by_weight_within_each_thread),
	};

	return cmocka_run_group_tests_name("estimates", tests, NULL, NULL);
}
