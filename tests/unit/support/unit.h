/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Fails, naming the row @what, unless the two texts are the same. */
#define expect_text(what, got, want)                                        \
	do {                                                                \
		const char *got_ = (got), *want_ = (want);                  \
		if (strcmp(got_, want_) != 0)                               \
			fail_msg("%s: got %s, want %s", what, got_, want_); \
	} while (0)
