#include "daemon/service/http/pattern_limits.h"
#include "include/types.h"
#include "tests/unit/support/unit.h"

TEST(only_patterns_that_glibc_would_choke_on_are_refused)
{
	static const struct {
		const char *text;
		bool is_taken;
	} cases[] = {
		{ "^java/(util|lang)/.*Map\\.get$", true },
		{ "^a$|^b$|^c$|^d$|^e$", true },
		{ "(^a|^b|^c|^d|^e)", true },
		{ "^([a-z]+/)*\\bApp\\b", true },
		{ "Shop$$Lambda$17", true },
		{ "main.(*Server).run", true },
		{ "libstdc++.so", true },
		{ "**$*", true },
		{ "[]^$^$][[:alpha:]^$^$]", true },
		{ "a{99}", false },
		{ "a{\\,99}", false },
		{ "(a)\\1", false },
		{ "^(a*)*", false },
		{ "(a|)+", false },
		{ "(^a?$)+", false },
		{ "[[.].]](a?)+", false },
		{ "\\b\\b\\b\\b", false },
		{ "(^|$)a?(^|$)", false },
		{ "((((a)+)+)+)+", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;

		if ((pattern_limits_check("name", cases[i].text, &err) == 0) != cases[i].is_taken)
			fail_msg("%s is %s", cases[i].text,
				 cases[i].is_taken ? "refused" : "taken");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_patterns_that_glibc_would_choke_on_are_refused),
	};

	return cmocka_run_group_tests_name("pattern limits", tests, NULL, NULL);
}
