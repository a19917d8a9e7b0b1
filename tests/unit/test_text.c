#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "common/text.h"

static void printable_text_has_no_control_or_invalid_bytes(void **state)
{
	(void)state;
	static const struct {
		const char *what, *text, *want;
	} cases[] = {
		{ "empty", "", "" },
		{ "two, three and four bytes", "é中😀", "é中😀" },
		{ "line breaks and tab", "a\nb\rc\td", "a?b?c?d" },
		{ "terminal escape", "\033[2J", "?[2J" },
		{ "delete", "a\x7f", "a?" },
		{ "C1 control", "\xc2\x9bm", "??m" },
		{ "line separator", "\xe2\x80\xa8", "???" },
		{ "lone continuation byte", "\x80z", "?z" },
		{ "cut character", "z\xe4\xb8", "z??" },
		{ "overlong NUL, as in class files", "\xc0\x80", "??" },
		{ "surrogate", "\xed\xa0\xbd", "???" },
		{ "past U+10FFFF", "\xf4\x90\x80\x80", "????" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char got[32];

		snprintf(got, sizeof(got), "%s", cases[i].text);
		text_make_printable(got);
		if (strcmp(got, cases[i].want) != 0)
			fail_msg("%s: got %s, want %s", cases[i].what, got, cases[i].want);
	}
}

static void bytes_take_the_largest_unit(void **state)
{
	(void)state;
	assert_string_equal(text_bytes(0).text, "0 B");
	assert_string_equal(text_bytes(1023).text, "1023 B");
	assert_string_equal(text_bytes(1024).text, "1.0 KiB");
	assert_string_equal(text_bytes(3 << 19).text, "1.5 MiB");
	assert_string_equal(text_bytes(UINT64_MAX).text, "16.0 EiB");
}

static void counts_are_grouped_in_threes(void **state)
{
	(void)state;
	assert_string_equal(text_count(0).text, "0");
	assert_string_equal(text_count(999).text, "999");
	assert_string_equal(text_count(1000).text, "1,000");
	assert_string_equal(text_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void durations_take_a_fitting_unit(void **state)
{
	(void)state;
	assert_string_equal(text_duration(250 * NS_PER_US).text, "250 us");
	assert_string_equal(text_duration(1500 * NS_PER_US).text, "1.5 ms");
	assert_string_equal(text_duration(10 * NS_PER_MS).text, "10 ms");
	assert_string_equal(text_duration(2500 * NS_PER_MS).text, "2.5 s");
}

static void prefixes_and_suffixes_may_be_longer_than_the_text(void **state)
{
	(void)state;
	assert_true(text_starts_with("libjvm.so", "lib"));
	assert_false(text_starts_with("li", "lib"));
	assert_true(text_ends_with("libjvm.so", ".so"));
	assert_false(text_ends_with("so", ".so"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printable_text_has_no_control_or_invalid_bytes),
		cmocka_unit_test(bytes_take_the_largest_unit),
		cmocka_unit_test(counts_are_grouped_in_threes),
		cmocka_unit_test(durations_take_a_fitting_unit),
		cmocka_unit_test(prefixes_and_suffixes_may_be_longer_than_the_text),
	};

	return cmocka_run_group_tests_name("text", tests, NULL, NULL);
}
