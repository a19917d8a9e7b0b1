#include "daemon/profile/growth.h"
#include "tests/unit/support/unit.h"

#define THRESHOLD 48

TEST(only_steady_growth_counts)
{
	static const struct {
		const char *what;
		u64 sizes[GROWTH_STEPS + 1], want;
	} cases[] = {
		{ "steady", { 0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60 }, 60 },
		{ "in stairs", { 0, 0, 0, 20, 20, 20, 40, 40, 40, 60, 60, 60, 80 }, 80 },
		{ "with noise", { 9, 2, 30, 15, 20, 50, 30, 35, 40, 70, 50, 55, 60 }, 51 },
		{ "too slow", { 0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30, 33, 36 }, 0 },
		{ "warming up", { 0, 50, 80, 90, 95, 96, 97, 97, 98, 98, 98, 99, 99 }, 0 },
		{ "one jump", { 0, 0, 0, 0, 0, 0, 500, 500, 500, 500, 500, 500, 500 }, 0 },
		{ "a sawtooth", { 0, 40, 80, 0, 40, 80, 0, 40, 80, 0, 40, 80, 120 }, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct growth growth = { 0 };

		/* What came before the period is forgotten. */
		growth_add(&growth, 1000);
		for (size_t step = 0; step <= GROWTH_STEPS; step++) {
			assert_int_equal(growth_judge(&growth, THRESHOLD), 0);
			growth_add(&growth, cases[i].sizes[step]);
		}
		if (growth_judge(&growth, THRESHOLD) != cases[i].want)
			fail_msg("%s: got %llu", cases[i].what, growth_judge(&growth, THRESHOLD));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_steady_growth_counts) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
