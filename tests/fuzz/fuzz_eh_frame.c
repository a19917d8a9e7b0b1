/* Call-frame information alone, which libdw gets many times more of than through whole files. */
#include "symbolizer/elf/cfi.h"
#include "tests/fuzz/support/property.h"
#include "tests/fuzz/support/sound_table.h"
#include "tests/unit/support/tiny_elf.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct tiny_elf *image = tiny_elf_new(bytes, size);
	SCOPED(elf_file) struct elf_file *file = NULL;
	struct unwind_table table = { 0 };
	struct error err;

	image->sections[0].sh_name = TINY_ELF_EH_FRAME;
	PROPERTY(elf_file_from_image(image, tiny_elf_size(image), &file, &err) == 0);
	cfi_build_table(file, &(struct symtab){ 0 }, &table);
	sound_table_check(&table);
	unwind_table_clear(&table);
	return 0;
}
