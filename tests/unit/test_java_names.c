#include "common/alloc.h"
#include "common/text.h"
#include "symbolizer/hotspot/java_names.h"
#include "tests/unit/support/unit.h"

#define BYTES(text) text, sizeof(text) - 1

TEST(modified_utf8_becomes_utf8)
{
	static const struct {
		const char *what, *bytes;
		size_t size;
		const char *want;
	} cases[] = {
		{ "empty", BYTES(""), "" },
		{ "one, two and three bytes", BYTES("aé中"), "aé中" },
		{ "surrogate pair", BYTES("<\xed\xa0\xbd\xed\xb8\x80>"), "<😀>" },
		{ "the last pair", BYTES("\xed\xaf\xbf\xed\xbf\xbf"), "\xf4\x8f\xbf\xbf" },
		{ "lone surrogate", BYTES("\xed\xa0\xbdxyz"), "\xed\xa0\xbdxyz" },
		{ "cut-off pair", BYTES("\xed\xa0\xbd\xed\xb8"), "\xed\xa0\xbd\xed\xb8" },
		{ "NUL, as in torn memory", BYTES("a\0b"), "a?b" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(free) char *text = xmemdup(cases[i].bytes, cases[i].size + 1);

		text[cases[i].size] = '#';
		java_name_decode(text, cases[i].size);
		expect_text(cases[i].what, text, cases[i].want);
	}
}

TEST(class_names_lose_only_what_differs_between_runs)
{
	static const struct {
		const char *what, *name, *want;
	} cases[] = {
		{ "plain", "java/lang/String", "java/lang/String" },
		{ "anonymous class", "app/Main$1", "app/Main$1" },
		{ "JDK 8 lambda", "app/Main$$Lambda$14", "app/Main$$Lambda" },
		{ "JDK 17 lambda", "app/Main$$Lambda$14+0x0000000800c01000", "app/Main$$Lambda" },
		{ "JDK 21 lambda", "app/Main$$Lambda+0x00007f0a1c000a00", "app/Main$$Lambda" },
		{ "hidden class", "LambdaForm$MH+0x0000000800c0c400", "LambdaForm$MH" },
		{ "plus in a name", "app/A+0xZ", "app/A+0xZ" },
		{ "Scala object", "app/Main$", "app/Main$" },
		{ "empty", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(free) char *name = xstrdup(cases[i].name);

		java_name_make_stable(name);
		expect_text(cases[i].what, name, cases[i].want);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modified_utf8_becomes_utf8),
		cmocka_unit_test(class_names_lose_only_what_differs_between_runs),
	};

	return cmocka_run_group_tests_name("Java names", tests, NULL, NULL);
}
