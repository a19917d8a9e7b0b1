#include "symbolizer/elf/cfi_program.h"

#include <dwarf.h>

#define MAX_LEB_BITS 70

/* The operands of each instruction: a register, a LEB128 number, an expression, or so many bytes.
 */
static const char *const operands_of[] = {
	[DW_CFA_nop] = "",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "e",
	[DW_CFA_expression] = "re",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "re",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
	[DW_CFA_advance_loc] = "",
	[DW_CFA_offset] = "n",
	[DW_CFA_restore] = "",
};

u64 cfi_read_leb(struct reader *in)
{
	u64 value = 0;

	for (u32 shift = 0; shift < MAX_LEB_BITS; shift += 7) {
		u64 byte = reader_uint(in, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	in->failed = true;
	return 0;
}

static void read_operand(struct reader *in, char kind, struct cfi_instruction *instruction)
{
	if (kind != 'r' && kind != 'n' && kind != 'e') {
		instruction->advance = reader_uint(in, kind - '0');
		return;
	}

	u64 number = cfi_read_leb(in);

	in->failed |= kind == 'r' && number >= CFI_MAX_REGISTERS;
	if (kind == 'e' && reader_take(in, number))
		instruction->expression_bytes = number;
}

struct cfi_instruction cfi_read_instruction(struct reader *in)
{
	u8 byte = reader_uint(in, 1), code = byte & 0xc0 ?: byte;
	struct cfi_instruction instruction = {
		code,
		code == DW_CFA_advance_loc ||
			(code >= DW_CFA_advance_loc1 && code <= DW_CFA_advance_loc4),
		.advance = byte & 0x3f,
	};

	in->failed |= !operands_of[code];
	for (const char *kind = operands_of[code]; kind && *kind; kind++)
		read_operand(in, *kind, &instruction);
	return instruction;
}
