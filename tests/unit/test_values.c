#include "common/text.h"
#include "common/values.h"
#include "tests/unit/support/unit.h"

#define REFUSED (~0ULL)

struct value_case {
	const char *text;
	u64 want;
};

/* A refusal quotes what was typed. */
static void expect_outcome(const struct value_case *row, int result, u64 got,
			   const struct error *err)
{
	if (result == 0 ? got != row->want : row->want != REFUSED)
		fail_msg("'%s': got %llu and %d, want %llu", row->text, got, result, row->want);
	if (result == 0)
		return;
	assert_int_equal(result, -EINVAL);
	assert_non_null(strstr(err->text, row->text));
}

TEST(durations_take_units_and_fractions)
{
	static const struct value_case cases[] = {
		{ "7ns", 7 },
		{ "250us", 250000 },
		{ "10ms", 10000000 },
		{ "1.5s", 1500000000 },
		{ ".5 S", 500000000 },
		{ "2m", 120000000000 },
		{ "1h", 3600000000000 },
		{ "1d", 86400000000000 },
		{ "3", 3000000000 },
		{ "", REFUSED },
		{ "ms", REFUSED },
		{ "-1s", REFUSED },
		{ "1e3s", REFUSED },
		{ "0x10", REFUSED },
		{ "inf", REFUSED },
		{ "1.2.3s", REFUSED },
		{ "1h30m", REFUSED },
		{ "99999999999d", REFUSED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;
		u64 ns = 0;
		int result = value_duration("-d", cases[i].text, NS_PER_S, &ns, &err);

		expect_outcome(&cases[i], result, ns, &err);
	}
}

TEST(only_zero_needs_no_unit_where_none_is_implied)
{
	struct error err;
	u64 ns = 1;

	assert_int_equal(value_duration("-i", "10", 0, &ns, &err), -EINVAL);
	assert_true(text_starts_with(err.text, "-i: "));
	assert_int_equal(value_duration("-i", "0", 0, &ns, &err), 0);
	assert_int_equal(ns, 0);
}

TEST(sizes_count_in_powers_of_two)
{
	static const struct value_case cases[] = {
		{ "0", 0 },
		{ "4096", 4096 },
		{ "12b", 12 },
		{ "64k", 65536 },
		{ "1.5MiB", 1572864 },
		{ "8GB", 8589934592 },
		{ "k", REFUSED },
		{ "-1", REFUSED },
		{ "1kk", REFUSED },
		{ "10s", REFUSED },
		{ "99999999999999999999", REFUSED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;
		u64 bytes = 0;
		int result = value_bytes("--sample", cases[i].text, &bytes, &err);

		expect_outcome(&cases[i], result, bytes, &err);
	}
}

TEST(pid_is_a_positive_number_and_nothing_else)
{
	static const struct value_case cases[] = {
		{ "1", 1 },	      { "4194304", 4194304 },	 { "0", REFUSED },
		{ "", REFUSED },      { "-1", REFUSED },	 { "java", REFUSED },
		{ "12 13", REFUSED }, { "4294967297", REFUSED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;
		u32 pid = 0;
		int result = value_pid(cases[i].text, &pid, &err);

		expect_outcome(&cases[i], result, pid, &err);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_take_units_and_fractions),
		cmocka_unit_test(only_zero_needs_no_unit_where_none_is_implied),
		cmocka_unit_test(sizes_count_in_powers_of_two),
		cmocka_unit_test(pid_is_a_positive_number_and_nothing_else),
	};

	return cmocka_run_group_tests_name("values", tests, NULL, NULL);
}
