/* A damaged file may lose its names and rules, but what is built from it must be safe to use. */
#include "tests/unit/support/fixture.h"
#include "tests/unit/support/rules.h"
#include "tests/unit/support/unit.h"

#define DEFAULT_ROUNDS 1500

static u8 *original, *bytes;
static size_t size;

static Elf64_Ehdr *fresh_copy(void)
{
	return memcpy(bytes, original, size);
}

static Elf64_Shdr *sections_of(Elf64_Ehdr *header)
{
	return (Elf64_Shdr *)((u8 *)header + header->e_shoff);
}

/* What the walker relies on: sorted rows from 0, each with a rule that is within the table. */
static void expect_sound(const struct module *module)
{
	const struct unwind_table *table = &module->table;
	u32 rule_count = (table->page_count - table->row_pages) * UNWIND_RULES_PER_PAGE, last = 0;

	assert_in_range(table->row_pages, 1, table->page_count - 1);
	assert_int_equal(table->pages[0].rows[0].vaddr, 0);
	for (u32 i = 0; i < table->row_pages * UNWIND_ROWS_PER_PAGE; i++) {
		struct unwind_row row =
			table->pages[i / UNWIND_ROWS_PER_PAGE].rows[i % UNWIND_ROWS_PER_PAGE];

		assert_true(row.vaddr >= last && row.rule < rule_count);
		last = row.vaddr;
	}
	vec_for_each(symbol, &module->symbols.functions)
		assert_true(fixture_name_at(module, symbol->vaddr)[0]);
}

TEST(other_kinds_of_file_are_refused)
{
	assert_null(fixture_module_of("", 0));
	assert_null(fixture_module_of("#!/bin/sh\n", 10));
	fresh_copy()->e_ident[EI_MAG1] = 'e';
	assert_null(fixture_module_of(bytes, size));
	fresh_copy()->e_ident[EI_CLASS] = ELFCLASS32;
	assert_null(fixture_module_of(bytes, size));
	fresh_copy()->e_machine = EM_AARCH64;
	assert_null(fixture_module_of(bytes, size));
}

/* A count of 0 says that the true one, which may be billions, is in the first section's header. */
TEST(file_that_claims_too_many_sections_is_refused)
{
	fresh_copy()->e_shnum = 0xffff;
	assert_null(fixture_module_of(bytes, size));
	fresh_copy()->e_shnum = 0;
	sections_of((Elf64_Ehdr *)bytes)->sh_size = 1U << 30;
	assert_null(fixture_module_of(bytes, size));
}

TEST(truncated_file_never_gives_a_wrong_name)
{
	u64 vaddr = fixture_vaddr("shape_middle");
	int named = 0;

	for (size_t kept = 0; kept < size; kept += 61) {
		SCOPED(module) struct module *module = fixture_module_of(original, kept);

		if (!module)
			continue;
		expect_sound(module);

		const char *name = fixture_name_at(module, vaddr);

		if (!strstr(name, "+0x")) {
			assert_string_equal(name, "shape_middle");
			named++;
		}
	}
	assert_true(named > 0);
}

TEST(file_that_shrinks_once_open_loses_its_names)
{
	SCOPED(module) struct module *module = NULL;
	struct error err;

	assert_int_equal(module_open(fixture_file_of(original, size), "/lib/x", &module, &err), 0);
	assert_int_equal(ftruncate(module->fd, 100), 0);
	module_load(module, -1);
	expect_sound(module);
	assert_int_equal(module->symbols.functions.count, 0);
}

/* The loader never looks at section headers, so a file that runs may have anything in them. */
static void expect_usable(const char *what)
{
	SCOPED(module) struct module *module = fixture_module_of(bytes, size);

	if (!module) {
		fail_msg("%s: the file is refused", what);
		return;
	}
	expect_sound(module);
	expect_text(what, fixture_name_at(module, fixture_vaddr("shape_middle")), "shape_middle");
	if (rules_at(&module->table, fixture_vaddr("cfi_saved_sp") + 20)->cfa.offset != 32)
		fail_msg("%s: the call-frame information is lost", what);
}

#define WITH_HEADER(change) (fresh_copy()->change, expect_usable(#change))
#define WITH_EACH_SECTION(change)                         \
	do {                                              \
		Elf64_Ehdr *header = fresh_copy();        \
		for (int i = 1; i < header->e_shnum; i++) \
			sections_of(header)[i].change;    \
		expect_usable(#change);                   \
	} while (0)

TEST(bad_section_headers_cost_no_exported_name_or_rule)
{
	WITH_HEADER(e_shentsize = 0);
	WITH_HEADER(e_shoff = ~0ULL);
	WITH_HEADER(e_shoff = 64);
	WITH_HEADER(e_shstrndx = 0xfffe);
	WITH_EACH_SECTION(sh_entsize = 0);
	WITH_EACH_SECTION(sh_size = 0);
	WITH_EACH_SECTION(sh_size = ~0ULL);
	WITH_EACH_SECTION(sh_offset = 1ULL << 40);
	WITH_EACH_SECTION(sh_link = 9999);
	WITH_EACH_SECTION(sh_name = ~0U);
	WITH_EACH_SECTION(sh_type = SHT_NOBITS);
}

static void damage(unsigned int *seed)
{
	static const u64 extremes[] = {
		0, 1, 0x7f, 0x80, 0x7fffffff, 0x80000000, 1ULL << 63, ~0ULL
	};
	Elf64_Ehdr *header = (Elf64_Ehdr *)original;
	size_t begin = 0, length = sizeof(*header) + header->e_phnum * sizeof(Elf64_Phdr);
	int index = rand_r(seed) % (header->e_shnum + 8);

	/* Each part is as likely as any other, however small. */
	if (index < header->e_shnum) {
		begin = sections_of(header)[index].sh_offset;
		length = sections_of(header)[index].sh_size;
	} else if (index % 2) {
		begin = header->e_shoff;
		length = header->e_shnum * sizeof(Elf64_Shdr);
	}

	size_t width = 1U << rand_r(seed) % 4;
	size_t at = (begin + rand_r(seed) % (length + 1)) & -width;
	u64 value = rand_r(seed) % 2 ? extremes[rand_r(seed) % ARRAY_SIZE(extremes)]
				     : (u64)rand_r(seed);

	if (at + width <= size)
		memcpy(bytes + at, &value, width);
}

/* Round N uses the seed N. DAMAGE_ROUNDS in the environment makes for a longer search. */
TEST(randomly_damaged_file_gives_a_sound_module)
{
	const char *asked = getenv("DAMAGE_ROUNDS");
	unsigned int rounds = asked ? strtoul(asked, NULL, 10) : DEFAULT_ROUNDS, opened = 0;

	for (unsigned int round = 0; round < rounds; round++) {
		unsigned int seed = round;

		fresh_copy();
		for (unsigned int i = 0; i <= round % 24; i++)
			damage(&seed);

		SCOPED(module) struct module *module = fixture_module_of(bytes, size);

		if (module)
			expect_sound(module);
		opened += module != NULL;
	}
	assert_true(opened > rounds / 2);
}

static int read_fixture(void **state)
{
	(void)state;
	original = fixture_bytes(FIXTURE, &size);
	bytes = xcalloc(size, 1);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(other_kinds_of_file_are_refused),
		cmocka_unit_test(file_that_claims_too_many_sections_is_refused),
		cmocka_unit_test(truncated_file_never_gives_a_wrong_name),
		cmocka_unit_test(file_that_shrinks_once_open_loses_its_names),
		cmocka_unit_test(bad_section_headers_cost_no_exported_name_or_rule),
		cmocka_unit_test(randomly_damaged_file_gives_a_sound_module),
	};

	return cmocka_run_group_tests_name("damaged ELF", tests, read_fixture, NULL);
}
