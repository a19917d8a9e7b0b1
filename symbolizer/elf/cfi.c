#include "symbolizer/elf/cfi.h"

#include <dwarf.h>

#include "common/hash.h"
#include "symbolizer/elf/bare_code.h"
#include "symbolizer/elf/cfi_program.h"
#include "symbolizer/elf/cfi_quirks.h"
#include "symbolizer/elf/eh_frame.h"

#define SEEN_ROWS 4096

/* Reads "register + offset" from the first operation. */
static bool read_base(const Dwarf_Op *op, struct unwind_value *value)
{
	u64 base = op->atom == DW_OP_bregx ? op->number : (u64)op->atom - DW_OP_breg0;
	s64 offset = (s64)(op->atom == DW_OP_bregx ? op->number2 : op->number);

	*value = unwind_sum(base, (s32)offset);
	return base < ARCH_REGISTER_COUNT && offset == value->offset;
}

static enum unwind_kind read_cfa(Dwarf_Frame *frame, struct unwind_value *cfa)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !count || !read_base(ops, cfa))
		return RULE_NONE;
	if (count == 1)
		return RULE_VALUES;
	if (cfi_read_plt_cfa(ops, count, cfa))
		return RULE_PLT;
	/* Functions that realign the stack, and OpenSSL's assembly, save the old stack pointer. */
	if (ops[1].atom != DW_OP_deref || count > 3 ||
	    (count == 3 && (ops[2].atom != DW_OP_plus_uconst || ops[2].number > INT8_MAX)))
		return RULE_NONE;
	cfa->how = UNWIND_LOAD;
	cfa->addend = (s8)(count == 3 ? ops[2].number : 0);
	return RULE_VALUES;
}

/* Returns false if the information says nothing of the register. */
static bool read_register(Dwarf_Frame *frame, int number, struct unwind_value *value)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*value = (struct unwind_value){ 0 };
	if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
		return true;
	if (!count)
		return false;

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;
	bool from_cfa = ops[0].atom == DW_OP_call_frame_cfa;
	const Dwarf_Op *last = &ops[count - 1 - (is_value && count > 1)];
	struct unwind_value found;

	if (last - ops > from_cfa)
		return true;
	if (last->atom == DW_OP_regx && last->number < ARCH_REGISTER_COUNT) {
		*value = unwind_sum(last->number, 0);
		return true;
	}
	if (last->atom == DW_OP_plus_uconst || last->atom == DW_OP_call_frame_cfa)
		found = unwind_sum(UNWIND_CFA, last == ops ? 0 : (s32)last->number);
	else if (!read_base(last, &found))
		return true;
	found.how = is_value ? UNWIND_SUM : UNWIND_LOAD;
	*value = found;
	return true;
}

static struct unwind_rule read_rule(Dwarf_Frame *frame, bool is_signal_frame)
{
	struct unwind_rule rule = { .kind = RULE_NONE };
	struct unwind_value stack_pointer;

	if (is_signal_frame)
		return (struct unwind_rule){ .kind = RULE_SIGNAL };
	if (!read_register(frame, ARCH_DWARF_RETURN_ADDRESS, &rule.pc))
		return (struct unwind_rule){ .kind = RULE_ROOT };
	if (!read_register(frame, ARCH_FP, &rule.fp))
		rule.fp = unwind_sum(ARCH_FP, 0);
	if (!read_register(frame, ARCH_METHOD_REGISTER, &rule.method))
		rule.method = unwind_sum(ARCH_METHOD_REGISTER, 0);

	enum unwind_kind kind = read_cfa(frame, &rule.cfa);

	/* longjmp and setcontext keep the new stack pointer in a register, and the CFA elsewhere.
	 */
	if (kind == RULE_VALUES && rule.pc.base != UNWIND_CFA &&
	    read_register(frame, ARCH_SP, &stack_pointer) && stack_pointer.base != UNWIND_CFA)
		kind = RULE_NONE;
	rule.kind = kind;
	return rule;
}

/*
 * A row's rule follows from its CIE and the instructions before it, whatever the lengths of the
 * rows. Most functions begin and end alike, so libdw is asked about few rows.
 */
struct seen_row {
	u64 instructions; /* a hash, which is never 0 */
	struct unwind_rule rule;
};

/* Adds the next row's instructions to their @hash. Returns its length, or 0 if it is the last. */
static u64 read_row(struct reader *program, u8 code_factor, u64 *hash)
{
	while (program->at < program->size && !program->failed) {
		size_t begin = program->at;
		struct cfi_instruction next = cfi_read_instruction(program);

		if (next.ends_row && next.advance && code_factor)
			return next.advance * code_factor;
		if (!next.ends_row && next.code != DW_CFA_nop)
			*hash = hash_mix(*hash,
					 hash_bytes(program->bytes + begin, program->at - begin));
	}
	return 0;
}

static bool ask_for_rule(Dwarf_CFI *cfi, u64 address, struct unwind_rule *rule)
{
	SCOPED(free) Dwarf_Frame *frame = NULL;
	bool is_signal_frame = false;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
	    dwarf_frame_info(frame, NULL, NULL, &is_signal_frame) < 0)
		return false;
	*rule = read_rule(frame, is_signal_frame);
	return true;
}

static void add_function(const struct elf_file *file, const struct eh_frame *frame,
			 const struct function_entry *function, struct seen_row *seen_rows,
			 struct unwind_table *table)
{
	struct reader program = reader_of(frame->bytes + function->program,
					  function->program_end - function->program);
	u64 hash = hash_mix(1, function->common_offset);

	vec_push(&table->functions, function->range);
	for (u64 at = function->range.begin, end; at < function->range.end; at = end) {
		u64 length = read_row(&program, function->code_factor, &hash);

		end = length ? MIN(at + length, function->range.end) : function->range.end;

		struct seen_row *seen = &seen_rows[(hash >> 32) % SEEN_ROWS];

		if (unwind_table_is_full(table) || (seen->instructions != (hash | 1) &&
						    !ask_for_rule(frame->cfi, at, &seen->rule))) {
			unwind_table_add_kind(table, at, RULE_NONE);
			return;
		}
		seen->instructions = hash | 1;
		cfi_add_row(file, seen->rule, (struct code_range){ at, end }, table);
	}
}

void cfi_build_table(const struct elf_file *file, const struct symtab *symbols,
		     struct unwind_table *table)
{
	SCOPED(free) struct seen_row *seen_rows = xcalloc(SEEN_ROWS, sizeof(*seen_rows));
	struct eh_frame frame;
	struct bare_code bare;
	u32 covered = 0;

	eh_frame_open(&frame, file);
	bare_code_init(&bare, file, symbols, table);
	vec_for_each(function, &frame.functions) {
		bare_code_add(&bare, covered, function->range.begin);
		add_function(file, &frame, function, seen_rows, table);
		covered = function->range.end;
	}
	bare_code_add(&bare, covered, UINT32_MAX);
	eh_frame_close(&frame);
	unwind_table_finish(table);
}
