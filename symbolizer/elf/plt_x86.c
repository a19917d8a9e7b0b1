#include "symbolizer/elf/plt_x86.h"

/* A slot of the global offset table, and the symbol that the loader puts there. */
struct import {
	u64 slot;
	u32 symbol_index;
};

typedef VEC(struct import) import_list;

static void add_imports(import_list *imports, const struct elf_file *file, s64 tag, s64 size_tag,
			u64 skipped)
{
	u64 size = elf_file_dynamic(file, size_tag), skipped_bytes = skipped * sizeof(Elf64_Rela);
	struct reader in = elf_file_bytes(file, elf_file_dynamic(file, tag) + skipped_bytes,
					  size - MIN(size, skipped_bytes));

	for (const u8 *bytes; (bytes = reader_take(&in, sizeof(Elf64_Rela)));) {
		Elf64_Rela entry;

		memcpy(&entry, bytes, sizeof(entry));
		if (ELF64_R_TYPE(entry.r_info) == R_X86_64_JUMP_SLOT ||
		    ELF64_R_TYPE(entry.r_info) == R_X86_64_GLOB_DAT)
			vec_push(imports, { entry.r_offset, ELF64_R_SYM(entry.r_info) });
	}
}

static int compare_imports(const void *a, const void *b)
{
	return COMPARE(((const struct import *)a)->slot, ((const struct import *)b)->slot);
}

/* Linkers put different things before the stub's jmp [rip + n]: endbr64, bnd, a mov. */
static const struct import *import_of(const import_list *imports, struct reader stub, u64 vaddr)
{
	for (size_t at = 0; at + 6 <= stub.size; at++) {
		if (reader_uint_at(&stub, at, 2) != 0x25ff)
			continue;

		u64 slot = vaddr + at + 6 + (s32)reader_uint(&stub, 4);
		const struct import *import = vec_floor(imports, slot, slot);

		if (import && import->slot == slot)
			return import;
	}
	return NULL;
}

void plt_each_stub(const struct elf_file *file,
		   void (*visit)(u64 vaddr, u32 size, u32 symbol_index, void *), void *context)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
	import_list imports = { 0 };

	add_imports(&imports, file, DT_JMPREL, DT_PLTRELSZ, 0);
	add_imports(&imports, file, DT_RELA, DT_RELASZ, elf_file_dynamic(file, DT_RELACOUNT));
	vec_sort(&imports, compare_imports);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		GElf_Shdr header = { 0 };
		struct reader in =
			elf_file_section_bytes(elf_file_section(file, sections[i], 0, &header));
		/* Only .plt.got has the short form, which is a bare jump. */
		bool is_short =
			i == 2 && in.size >= 16 && in.bytes[8] == 0xff && in.bytes[9] == 0x25;
		u32 size = is_short || header.sh_entsize == 8 ? 8 : 16;

		for (const u8 *stub; (stub = reader_take(&in, size));) {
			u64 vaddr = header.sh_addr + in.at - size;
			const struct import *import =
				import_of(&imports, reader_of(stub, size), vaddr);

			if (import && vaddr <= UINT32_MAX)
				visit(vaddr, size, import->symbol_index, context);
		}
	}
	vec_free(&imports);
}
