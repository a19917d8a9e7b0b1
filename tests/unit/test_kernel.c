/* What is made of the kernel's texts: its symbols, and its version. */
#include "common/text.h"
#include "daemon/capture/host.h"
#include "symbolizer/kernel.h"
#include "tests/unit/support/unit.h"

DEFINE_SCOPED(symbols, struct kernel_symbols *, kernel_symbols_free)

static struct kernel_symbols *symbols_of(const char *kallsyms, const char *modules)
{
	SCOPED(file) FILE *first = fmemopen((void *)kallsyms, strlen(kallsyms), "r");
	SCOPED(file) FILE *second = fmemopen((void *)modules, strlen(modules), "r");

	return kernel_symbols_read(first, second);
}

TEST(only_code_of_the_kernel_and_its_modules_is_named)
{
	static const struct {
		const char *what;
		u64 pc;
		const char *want;
	} cases[] = {
		{ "before the kernel", 0xffffffff80ffffff, "(none)" },
		{ "first byte", 0xffffffff81000100, "vfs_read" },
		{ "last byte", 0xffffffff810001ef, "vfs_read" },
		{ "weak, and listed out of order", 0xffffffff81000200, "weak_hook" },
		{ "static", 0xffffffff81000310, "helper.isra.0" },
		{ "data", 0xffffffff82000008, "(none)" },
		{ "module", 0xffffffffc0001010, "xfs_read" },
		{ "past the module", 0xffffffffc0002000, "(none)" },
		{ "a BPF program, which may be gone", 0xffffffffc0005004, "(none)" },
		{ "a module that lists no symbols", 0xffffffffc0009000, "(none)" },
	};
	SCOPED(symbols)
	struct kernel_symbols *symbols =
		symbols_of("ffffffff81000000 T _stext\n"
			   "ffffffff81000100 T vfs_read\n"
			   "ffffffff810001f0 T __pfx_weak_hook\n"
			   "ffffffff81000300 t helper.isra.0\n"
			   "ffffffff81000200 W weak_hook\n"
			   "\nnonsense\nffffffff81000208\n"
			   "ffffffff81000400 T _etext\n"
			   "ffffffff82000000 D jiffies\n"
			   "ffffffffc0001000 t xfs_read\t[xfs]\n"
			   "ffffffffc0005000 t bpf_prog_0123_filter\t[bpf]\n",
			   "xfs 4096 1 - Live 0xffffffffc0001000\n"
			   "nvidia 4096 0 - Live 0xffffffffc0009000 (POE)\n");

	assert_false(kernel_symbols_are_hidden(symbols));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_text(cases[i].what, kernel_symbols_at(symbols, cases[i].pc) ?: "(none)",
			    cases[i].want);
}

TEST(hidden_or_missing_addresses_give_no_names)
{
	SCOPED(symbols)
	struct kernel_symbols *hidden =
		symbols_of("0000000000000000 T _stext\n0000000000000000 T vfs_read\n",
			   "xfs 4096 1 - Live 0x0000000000000000\n");
	SCOPED(symbols) struct kernel_symbols *missing = kernel_symbols_read(NULL, NULL);

	assert_true(kernel_symbols_are_hidden(hidden));
	assert_true(kernel_symbols_are_hidden(missing));
	assert_null(kernel_symbols_at(hidden, 0xffffffff81000100));
	assert_null(kernel_symbols_at(missing, 0xffffffff81000100));
}

TEST(kernels_that_can_freeze_are_known_by_version)
{
	static const struct {
		const char *release, *version;
		bool want;
	} cases[] = {
		{ "5.18.19", "#1 SMP", false },
		{ "5.19.0-46-generic", "#47-Ubuntu SMP", true },
		{ "6.0.300", "#1 SMP", true },
		{ "6.1", "#1 SMP", true },
		{ "6.1.35", "#1 SMP", true },
		{ "6.1.36", "#1 SMP", false },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true },
		{ "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", false },
		{ "6.1.20", "#1 SMP Debian unstable", true },
		{ "6.2.16", "#1 SMP", true },
		{ "6.3.9", "#1 SMP", true },
		{ "6.3.10", "#1 SMP", false },
		{ "6.4.1", "#1 SMP", false },
		{ "6.12.0", "#1 SMP", false },
		{ "", "", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (host_kernel_can_freeze(cases[i].release, cases[i].version) != cases[i].want)
			fail_msg("%s %s: want %d", cases[i].release, cases[i].version,
				 cases[i].want);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_code_of_the_kernel_and_its_modules_is_named),
		cmocka_unit_test(hidden_or_missing_addresses_give_no_names),
		cmocka_unit_test(kernels_that_can_freeze_are_known_by_version),
	};

	return cmocka_run_group_tests_name("kernel", tests, NULL, NULL);
}
