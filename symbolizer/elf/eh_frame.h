/* A file's .eh_frame, found as its own unwinder would find it, and opened for libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/elf/elf_file.h"
#include "symbolizer/unwind/unwind_table.h"

/* An FDE. Its offsets are in the section. */
struct function_entry {
	struct code_range range;
	u32 offset, common_offset;
	u32 program, program_end;
	u8 code_factor;
};

typedef VEC(struct function_entry) function_entries;

struct eh_frame {
	Dwarf_CFI *cfi;		    /* NULL if there is none */
	function_entries functions; /* sorted; libdw looks up an address, but can't list them */
	const u8 *bytes;	    /* of the section */

	void *image;
	Elf *elf;
};

void eh_frame_open(struct eh_frame *frame, const struct elf_file *file);
void eh_frame_close(struct eh_frame *frame);

/* Reads an address in one of the DW_EH_PE encodings. @in begins at @vaddr. */
u64 eh_frame_read_address(struct reader *in, u8 encoding, u64 vaddr);
