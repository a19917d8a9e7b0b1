/* Names for addresses in an ELF file. */
#include "tests/unit/support/fixture.h"
#include "tests/unit/support/unit.h"

struct naming_case {
	const char *what, *symbol;
	long offset;
	const char *want; /* NULL for the file and the offset of @start */
	long start;
};

static void expect_names(const struct module *module, const struct naming_case *cases, size_t count)
{
	for (const struct naming_case *it = cases; it < cases + count; it++) {
		u64 vaddr = fixture_vaddr(it->symbol);
		char unnamed[64];

		snprintf(unnamed, sizeof(unnamed), FIXTURE "+0x%llx", vaddr + it->start);
		expect_text(it->what, fixture_name_at(module, vaddr + it->offset),
			    it->want ?: unnamed);
	}
}

TEST(only_addresses_inside_a_function_get_its_name)
{
	static const struct naming_case cases[] = {
		{ "first byte", "exported_neighbour", 0, "exported_neighbour", 0 },
		{ "last byte", "exported_neighbour", 15, "exported_neighbour", 0 },
		{ "static function", "exported_neighbour", 16, "static_neighbour", 0 },
		{ "its last byte", "exported_neighbour", 23, "static_neighbour", 0 },
		{ "padding after it", "exported_neighbour", 24, NULL, 24 },
		{ "the plainest of three names", "__reserved_alias", 0, "plain_alias", 0 },
		{ "a nested function", "nested", 3, "nested", 0 },
		{ "the rest of the one around it", "nested", 16, "plain_alias", 0 },
		{ "no type or size", "bare_untyped", 0, "bare_untyped", 0 },
		{ "past a label in it", "bare_untyped", 6, "bare_untyped", 0 },
		{ "data", "shape_movable", 0, NULL, 0 },
	};
	SCOPED(module) struct module *module = fixture_module(FIXTURE);

	expect_names(module, cases, ARRAY_SIZE(cases));
}

static const struct naming_case stripped_cases[] = {
	{ "exported function", "exported_neighbour", 15, "exported_neighbour", 0 },
	{ "static function after it", "exported_neighbour", 16, NULL, 16 },
	{ "further into that", "exported_neighbour", 23, NULL, 16 },
};

TEST(stripped_function_never_gets_its_neighbours_name)
{
	SCOPED(module) struct module *module = fixture_module(STRIPPED_FIXTURE);

	expect_names(module, stripped_cases, ARRAY_SIZE(stripped_cases));
}

static struct module *module_without_section_headers(void)
{
	size_t size;
	SCOPED(free) u8 *bytes = fixture_bytes(FIXTURE, &size);
	Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	return fixture_module_of(bytes, size);
}

TEST(exported_names_need_no_section_headers)
{
	static const char *const exported[] = { "shape_outer",	"shape_middle", "shape_descend",
						"shape_import", "bare_pushes",	"bare_switch",
						"cfi_saved_sp", "nested" };
	SCOPED(module) struct module *module = module_without_section_headers();

	expect_names(module, stripped_cases, ARRAY_SIZE(stripped_cases));
	for (size_t i = 0; i < ARRAY_SIZE(exported); i++)
		assert_string_equal(fixture_name_at(module, fixture_vaddr(exported[i]) + 1),
				    exported[i]);
}

/* Where the one call in shape_import goes. */
static u64 stub_vaddr(void)
{
	const u8 *code = fixture_address("shape_import"), *call = memchr(code, 0xe8, 32);
	s32 distance;

	memcpy(&distance, call + 1, sizeof(distance));
	return fixture_vaddr("shape_import") + (call + 5 - code) + distance;
}

TEST(stub_is_named_for_its_callee)
{
	SCOPED(module) struct module *stripped = fixture_module(STRIPPED_FIXTURE);
	SCOPED(module) struct module *sectionless = module_without_section_headers();

	assert_string_equal(fixture_name_at(stripped, stub_vaddr()), "getppid@plt");
	assert_string_equal(fixture_name_at(stripped, stub_vaddr() + 15), "getppid@plt");
	assert_string_equal(fixture_name_at(sectionless, stub_vaddr()), "getppid@plt");
}

TEST(functions_and_data_are_found_by_name)
{
	SCOPED(module) struct module *module = fixture_module(FIXTURE);

	assert_int_equal(symtab_find(&module->symbols, "shapes")->vaddr, fixture_vaddr("shapes"));
	assert_int_equal(symtab_find(&module->symbols, "static_neighbour")->vaddr,
			 fixture_vaddr("exported_neighbour") + 16);
	assert_null(symtab_find(&module->symbols, "shape_oute"));
	assert_null(symtab_find(&module->symbols, "getppid"));
}

TEST(file_name_loses_its_folder_and_deleted_mark)
{
	SCOPED(free) char *name = module_name_from_path("/tmp/a b/libjni.so (deleted)");

	assert_string_equal(name, "libjni.so");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_addresses_inside_a_function_get_its_name),
		cmocka_unit_test(stripped_function_never_gets_its_neighbours_name),
		cmocka_unit_test(exported_names_need_no_section_headers),
		cmocka_unit_test(stub_is_named_for_its_callee),
		cmocka_unit_test(functions_and_data_are_found_by_name),
		cmocka_unit_test(file_name_loses_its_folder_and_deleted_mark),
	};

	return cmocka_run_group_tests_name("symbols", tests, NULL, NULL);
}
