#include <stdlib.h>

#include "common/moment.h"
#include "tests/unit/support/unit.h"

#define NOW 1782907200LL /* 2026-07-01 12:00 UTC, 14:00 in the test's zone */
#define HOUR 3600LL
#define DAY (24 * HOUR)

static int parse(const char *text, u64 *unix_ns, struct error *err)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	return moment_parse("--since", text, NOW * NS_PER_S, unix_ns, err);
}

TEST(each_spelling_gives_its_moment)
{
	static const struct {
		const char *text;
		long long ago;
	} cases[] = {
		{ "now", 0 },
		{ " NOW\r\n", 0 },
		{ "30", 30 },
		{ "90m", 5400 },
		{ "1h30m", 5400 },
		{ "1 hour 30 minutes ago", 5400 },
		{ "-1.5h", 5400 },
		{ "now-2d", 2 * DAY },
		{ "1W", 7 * DAY },
		{ "13:00", HOUR },
		{ "1:30 pm", 1800 },
		{ "13:59:30", 30 },
		{ "15:00", 23 * HOUR },
		{ "10:00Z", 2 * HOUR },
		{ "today", 14 * HOUR },
		{ "Yesterday 14:00", DAY },
		{ "2026-07-01", 14 * HOUR },
		{ "20260701", 14 * HOUR },
		{ "2026-7-1 9:00", 5 * HOUR },
		{ "2026/07/01  13:00:00", HOUR },
		{ "2026-07-01T13:00", HOUR },
		{ "2026-07-01t11:00:00z", HOUR },
		{ "2026-07-01T06:00:00-05:00", HOUR },
		{ "2026-07-01 16:30:00 +0530", HOUR },
		{ "2026-07-01 13:00:00 CEST", HOUR },
		{ "2026-07-01 11:00 UTC", HOUR },
		{ "20260701T110000Z", HOUR },
		{ "Jul 01 13:00:00", HOUR },
		{ "1 July 2026 13:00", HOUR },
		{ "July 1, 2026 1 PM", HOUR },
		{ "01.07.2026 13:00", HOUR },
		{ "Jul 2 14:00", 364 * DAY },
		{ "2026-01-01 13:00", 181 * DAY },
		{ "2026-07-02 14:00", -DAY },
		{ "Wed 2026-07-01 13:00:00 CEST", HOUR },
		{ "Wed Jul  1 13:00:00 CEST 2026", HOUR },
		{ "Wed Jul  1 13:00:00 2026", HOUR },
		{ "Wed, 01 Jul 2026 11:00:00 +0000", HOUR },
		{ "01/Jul/2026:11:00:00 +0000", HOUR },
		{ "@1782907100", 100 },
		{ "1782907100", 100 },
		{ "1782907100000", 100 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = { .text = "" };
		u64 got = 0;

		if (parse(cases[i].text, &got, &err) < 0 || got != (NOW - cases[i].ago) * NS_PER_S)
			fail_msg("'%s': got %lld s ago, want %lld; %s", cases[i].text,
				 NOW - (long long)(got / NS_PER_S), cases[i].ago, err.text);
	}
}

TEST(fractions_of_a_second_count)
{
	struct error err;
	u64 got;

	assert_int_equal(parse("2026-07-01T12:00:00.250Z", &got, &err), 0);
	assert_int_equal(got, NOW * NS_PER_S + 250 * NS_PER_MS);
	assert_int_equal(parse("2026-07-01 14:00:00,5", &got, &err), 0);
	assert_int_equal(got, NOW * NS_PER_S + 500 * NS_PER_MS);
}

TEST(what_is_unclear_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "", "is not a time" },
		{ "soon", "is not a time" },
		{ "1h30", "is not a time" },
		{ "25:00", "is not a time" },
		{ "2026-07-01 13:00 XYZ", "is not a time" },
		{ "2026-13-01", "is not a time" },
		{ "03/04/2026", "the day or the month first" },
		{ "1M", "minutes or months" },
		{ "1400", "a time of day or seconds" },
		{ "Monday 14:00", "no date" },
		{ "2026-02-30", "does not have" },
		{ "2026-03-29 02:30", "does not have" },
		{ "2025-10-26 02:30", "came twice" },
		{ "9999-01-01", "does not have" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = { .text = "" };
		u64 got;

		if (parse(cases[i][0], &got, &err) != -EINVAL || !strstr(err.text, cases[i][1]))
			fail_msg("'%s': got '%s', want '%s'", cases[i][0], err.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_gives_its_moment),
		cmocka_unit_test(fractions_of_a_second_count),
		cmocka_unit_test(what_is_unclear_is_refused_with_its_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
