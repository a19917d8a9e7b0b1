#include "symbolizer/elf/eh_frame.h"

#include <dwarf.h>

#include "symbolizer/elf/cfi_screen.h"

#define SECTION_NAMES "\0.eh_frame"

/* libdw finds the section by itself, and trusts what it finds, so it gets a file of our making. */
struct image {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
	u8 bytes[];
};

u64 eh_frame_read_address(struct reader *in, u8 encoding, u64 vaddr)
{
	u64 base = (encoding & 0x70) == DW_EH_PE_pcrel ? vaddr + in->at : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return base + (s32)reader_uint(in, 4);
	case DW_EH_PE_udata4:
		return base + reader_uint(in, 4);
	default:
		return base + reader_uint(in, 8);
	}
}

/* 0 if the file has no index, as static programs often don't. */
static u64 vaddr_by_index(const struct elf_file *file)
{
	const GElf_Phdr *index = elf_file_segment(file, PT_GNU_EH_FRAME);
	u8 bytes[12];

	if (!index)
		return 0;

	struct reader in =
		reader_of(bytes, elf_file_read(file, index->p_vaddr, bytes, sizeof(bytes)));
	u8 encoding = reader_uint_at(&in, 1, 1);

	reader_seek(&in, 4);

	u64 vaddr = eh_frame_read_address(&in, encoding, index->p_vaddr);

	return in.failed ? 0 : vaddr;
}

/* Without a section header to give its size, it may reach to the end of its segment. */
static size_t locate(const struct elf_file *file, u64 *vaddr)
{
	size_t size = ELF_MAX_SECTION_BYTES;
	GElf_Shdr header;

	*vaddr = vaddr_by_index(file);
	if (elf_file_section(file, ".eh_frame", 0, &header) && header.sh_size &&
	    (!*vaddr || *vaddr == header.sh_addr)) {
		*vaddr = header.sh_addr;
		size = MIN(size, header.sh_size);
	}
	return *vaddr ? elf_file_extent(file, *vaddr, size) : 0;
}

void eh_frame_open(struct eh_frame *frame, const struct elf_file *file)
{
	*frame = (struct eh_frame){ 0 };

	u64 vaddr;
	size_t size = locate(file, &vaddr);
	struct image *image = frame->image = xcalloc(1, sizeof(*image) + size);

	size = elf_file_read(file, vaddr, image->bytes, size);
	size = cfi_screen(image->bytes, size, vaddr, &frame->functions);
	*image = (struct image){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_type = ET_DYN,
			    .e_machine = file->header.e_machine,
			    .e_shoff = offsetof(struct image, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = ARRAY_SIZE(image->sections),
			    .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct image, names),
				 .sh_size = sizeof(SECTION_NAMES) },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_addr = vaddr,
				 .sh_offset = offsetof(struct image, bytes),
				 .sh_size = size },
		.names = SECTION_NAMES,
	};
	frame->bytes = image->bytes;
	frame->elf = elf_memory(frame->image, sizeof(*image) + size);
	frame->cfi = size && frame->elf ? dwarf_getcfi_elf(frame->elf) : NULL;
}

void eh_frame_close(struct eh_frame *frame)
{
	dwarf_cfi_end(frame->cfi);
	elf_end(frame->elf);
	free(frame->image);
	vec_free(&frame->functions);
}
