/* The smallest ELF file that holds given bytes, for tests and fuzzers to describe as they like. */
#pragma once

#include "symbolizer/elf/elf_file.h"

#define TINY_ELF_VADDR 0x100000
#define TINY_ELF_NAMES "\0.eh_frame\0.gnu_debuglink"

enum tiny_elf_name {
	TINY_ELF_EH_FRAME = 1,
	TINY_ELF_DEBUG_LINK = 11
};

struct tiny_elf {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr no_section, names_section, sections[2];
	char names[32];
	u8 bytes[];
};

/* Both sections hold all of @bytes, and have no name. The caller frees it. */
static inline struct tiny_elf *tiny_elf_new(const void *bytes, size_t size)
{
	struct tiny_elf *elf = xcalloc(1, sizeof(*elf) + size);
	Elf64_Shdr all = { .sh_type = SHT_PROGBITS,
			   .sh_addr = TINY_ELF_VADDR,
			   .sh_offset = sizeof(*elf),
			   .sh_size = size };

	*elf = (struct tiny_elf){
		.header = { .e_ident = ELFMAG "\2\1\1",
			    .e_machine = EM_X86_64,
			    .e_phoff = offsetof(struct tiny_elf, segment),
			    .e_phnum = 1,
			    .e_shoff = offsetof(struct tiny_elf, no_section),
			    .e_shnum = 4,
			    .e_shstrndx = 1 },
		.segment = { PT_LOAD, PF_R, sizeof(*elf), TINY_ELF_VADDR, .p_filesz = size },
		.names_section = { .sh_type = SHT_STRTAB,
				   .sh_offset = offsetof(struct tiny_elf, names),
				   .sh_size = sizeof(TINY_ELF_NAMES) },
		.sections = { all, all },
		.names = TINY_ELF_NAMES,
	};
	memcpy(elf->bytes, bytes, size);
	return elf;
}

static inline size_t tiny_elf_size(const struct tiny_elf *elf)
{
	return sizeof(*elf) + elf->segment.p_filesz;
}
