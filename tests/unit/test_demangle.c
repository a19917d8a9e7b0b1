#include "common/alloc.h"
#include "common/text.h"
#include "symbolizer/elf/demangle.h"
#include "tests/unit/support/unit.h"

TEST(names_read_as_in_source_without_parameters)
{
	static const struct {
		const char *what, *symbol, *want;
	} cases[] = {
		{ "C", "malloc", "malloc" },
		{ "C, spelled as a C++ type", "i", "i" },
		{ "empty", "", "" },
		{ "method", "_ZN7rocksdb6DBImpl3GetEPKcm", "rocksdb::DBImpl::Get" },
		{ "const method", "_ZNK4Heap4sizeEv", "Heap::size" },
		{ "destructor", "_ZN4HeapD2Ev", "Heap::~Heap" },
		{ "operator", "_Znwm", "operator new" },
		{ "template", "_Z3maxIiET_S0_S0_", "max<int>" },
		{ "anonymous namespace", "_ZN12_GLOBAL__N_14spinEv",
		  "(anonymous namespace)::spin" },
		{ "compiler's clone", "_ZN4Heap4growEm.cold", "Heap::grow" },
		{ "C stub", "free@plt", "free@plt" },
		{ "C++ stub", "_ZdlPv@plt", "operator delete@plt" },
		{ "older Rust", "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "older Rust, with escapes", "_ZN3app12Vec$LT$T$GT$4push17h0123456789abcdefE",
		  "app::Vec<T>::push" },
		{ "newer Rust", "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "Go", "main.(*Server).run", "main.(*Server).run" },
		{ "cut-off C++", "_ZN7rocksdb6DB", "_ZN7rocksdb6DB" },
		{ "cut-off Rust", "_RNvNtCs1234_7mycrate3foo9b", "_RNvNtCs1234_7mycrate3foo9b" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char got[MAX_NAME_BYTES] = "stale";

		demangle(cases[i].symbol, got);
		expect_text(cases[i].what, got, cases[i].want);
	}
}

/* f<P<int, int>, P<that, that>, ...>: each argument is twice as long as the last. */
TEST(name_that_doubles_sixty_times_is_cut_short)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	char symbol[1024], got[MAX_NAME_BYTES];
	char *end = stpcpy(symbol, "_Z1fI1PIiiE");

	for (int i = 1; i <= 60; i++)
		end += sprintf(end, "S0_IS%c%c_S%c%c_E", digits[i / 36], digits[i % 36],
			       digits[i / 36], digits[i % 36]);
	stpcpy(end, "Evv");
	demangle(symbol, got);
	assert_true(text_starts_with(got, "f<P<int, int>, P<P<int, int>, P<int, int> >, "));
	assert_int_equal(strlen(got), MAX_NAME_BYTES - 1);
}

TEST(long_or_deeply_nested_names_stay_within_the_buffer)
{
	static const struct {
		const char *start, *repeated;
	} cases[] = {
		{ "x", "x" }, { "_Z1fI", "P" }, { "_ZN", "1a" }, { "_R", "Nv" }, { "_RI", "B_" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char symbol[4 * MAX_NAME_BYTES], got[MAX_NAME_BYTES];

		for (char *end = stpcpy(symbol, cases[i].start); end < symbol + 3 * MAX_NAME_BYTES;)
			end = stpcpy(end, cases[i].repeated);
		demangle(symbol, got);
		symbol[MAX_NAME_BYTES - 1] = 0;
		expect_text(cases[i].start, got, symbol);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_read_as_in_source_without_parameters),
		cmocka_unit_test(name_that_doubles_sixty_times_is_cut_short),
		cmocka_unit_test(long_or_deeply_nested_names_stay_within_the_buffer),
	};

	return cmocka_run_group_tests_name("demangle", tests, NULL, NULL);
}
