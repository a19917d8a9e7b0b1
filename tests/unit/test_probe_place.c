#include "symbolizer/arch/probe_place.h"
#include "tests/unit/support/fixture.h"
#include "tests/unit/support/tiny_elf.h"
#include "tests/unit/support/unit.h"

/* It has the beginning of glibc's _int_malloc, and then a branch to its byte @target. */
static struct probe_place place_with_branch_to(u8 target)
{
	const u8 code[] = {
		0x48, 0x85,	  0xf6,		    /* test rsi, rsi */
		0x78, 0x07,			    /* js 12 */
		0x74, target - 7,		    /* je */
		0xf0, 0x48,	  0x0f, 0xb1, 0x0f, /* lock cmpxchg [rdi], rcx */
		0xc3,				    /* ret */
	};
	SCOPED(free) struct tiny_elf *elf = tiny_elf_new(code, sizeof(code));
	SCOPED(module) struct module *module = fixture_module_of(elf, tiny_elf_size(elf));

	vec_push(&module->symbols.functions, { .vaddr = TINY_ELF_VADDR, .size = sizeof(code) });
	return probe_place_entry(module, module->symbols.functions.items, 2, true);
}

TEST(branch_to_an_instruction_or_past_its_lock_prefix_leaves_the_cheap_place)
{
	for (u8 target = 7; target <= 8; target++) {
		assert_int_equal(place_with_branch_to(target).vaddr, TINY_ELF_VADDR + 3);
		assert_true(place_with_branch_to(target).is_emulated);
	}
}

TEST(branch_into_an_instruction_leaves_only_the_entry)
{
	for (u8 target = 9; target <= 11; target++)
		assert_int_equal(place_with_branch_to(target).vaddr, TINY_ELF_VADDR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			branch_to_an_instruction_or_past_its_lock_prefix_leaves_the_cheap_place),
		cmocka_unit_test(branch_into_an_instruction_leaves_only_the_entry),
	};

	return cmocka_run_group_tests_name("probe place", tests, NULL, NULL);
}
