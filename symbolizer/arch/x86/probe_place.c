#include "symbolizer/arch/probe_place.h"

#include <Zydis/Zydis.h>

#include "common/text.h"
#include "include/x86/opcodes.h"

#define PLT_SUFFIX "@plt"
/* An exit takes a search through those that are known, or through the symbols. */
#define EXIT_EFFORT (PROBE_MAX_DECODED_BYTES / PROBE_MAX_EXITS)

/* An instruction, with what placing a probe needs to know of it. */
struct step {
	u32 vaddr;
	u32 target;  /* of a direct jump or branch; else 0 */
	u16 written; /* a bit for each register, in the encoding's order */
	bool is_emulated, is_return, is_jump, ends_block, jumps_through_slot, is_locked;
};

typedef VEC(struct step) listing;

static void scoped_listing(listing *steps)
{
	vec_free(steps);
}

static u16 register_bit(ZydisRegister reg)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64
		       ? 1U << ZydisRegisterGetId(whole)
		       : 0;
}

/* As arch/x86/kernel/uprobes.c has it, for forms without prefixes. */
static bool is_emulated(const u8 *bytes, u32 length)
{
	switch (length) {
	case 1:
		return (bytes[0] & OP_REGISTER_MASK) == OP_PUSH;
	case 2:
		return (bytes[0] == REX_B && (bytes[1] & OP_REGISTER_MASK) == OP_PUSH) ||
		       bytes[0] == OP_JMP_REL8 || (bytes[0] & OP_CONDITION_MASK) == OP_JCC_REL8;
	case 5:
		return bytes[0] == OP_CALL_REL32 || bytes[0] == OP_JMP_REL32;
	case 6:
		return bytes[0] == OP_ESCAPE &&
		       (bytes[1] & OP_CONDITION_MASK) == OP_ESCAPED_JCC_REL32;
	default:
		return false;
	}
}

static struct step describe(const ZydisDecodedInstruction *instruction,
			    const ZydisDecodedOperand *operands, const u8 *bytes, u32 vaddr)
{
	ZydisInstructionCategory category = instruction->meta.category;
	bool is_jump = category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR;
	struct step step = {
		.vaddr = vaddr,
		.is_emulated = is_emulated(bytes, instruction->length),
		.is_return = instruction->mnemonic == ZYDIS_MNEMONIC_RET,
		.is_jump = category == ZYDIS_CATEGORY_UNCOND_BR,
		.is_locked = bytes[0] == PREFIX_LOCK,
		.jumps_through_slot = is_jump && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
				      operands[0].mem.base == ZYDIS_REGISTER_RIP,
	};

	if (is_jump && instruction->raw.imm[0].is_relative)
		step.target = vaddr + instruction->length + instruction->raw.imm[0].value.s;
	for (u32 i = 0; i < instruction->operand_count; i++) {
		if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		step.written |= register_bit(operands[i].reg.value);
		step.ends_block |= operands[i].reg.value == ZYDIS_REGISTER_RIP;
	}
	return step;
}

/* While a process has one thread, glibc jumps over the lock prefix. No probe goes on either. */
static bool starts_a_step(const listing *steps, u32 vaddr)
{
	const struct step *step = vec_floor(steps, vaddr, vaddr);

	return step && vaddr - step->vaddr <= step->is_locked;
}

/*
 * Decodes all of @range. A probe that is not at an instruction's start would corrupt it, so this
 * fails unless the last one ends with the range, and every branch lands on one.
 */
static bool decode(const struct module *module, struct code_range range, listing *steps)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	u32 size = range.end - range.begin;

	if (!size || size > PROBE_MAX_FUNCTION_BYTES)
		return false;

	SCOPED(free) u8 *bytes = xcalloc(size, 1);

	if (!module_read(module, range.begin, bytes, size))
		return false;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (u32 at = 0; at < size; at += instruction.length) {
		if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes + at, size - at,
							 &instruction, operands)))
			return false;
		vec_push(steps, describe(&instruction, operands, bytes + at, range.begin + at));
	}
	vec_for_each(step, steps)
		if (step->target - range.begin < size && !starts_a_step(steps, step->target))
			return false;
	return true;
}

/* The first address after @entry that the function itself jumps to. */
static u32 first_target(const listing *steps, u32 entry)
{
	u32 first = UINT32_MAX;

	vec_for_each(step, steps)
		if (step->target > entry)
			first = MIN(first, step->target);
	return first;
}

struct probe_place probe_place_entry(const struct module *module, const struct symbol *function,
				     u32 arguments, bool needs_return_slot)
{
	static const ZydisRegister order[] = { ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
					       ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX,
					       ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9 };
	struct code_range range = module_function_at(module, function->vaddr);
	u16 needed = needs_return_slot ? register_bit(ZYDIS_REGISTER_RSP) : 0;
	SCOPED(listing) listing steps = { 0 };

	for (u32 i = 0; i < MIN(arguments, ARRAY_SIZE(order)); i++)
		needed |= register_bit(order[i]);
	if (range.begin != function->vaddr || !decode(module, range, &steps))
		steps.count = 0;

	u32 joined = first_target(&steps, range.begin);

	vec_for_each(step, &steps) {
		if (step->vaddr >= joined)
			break;
		if (step->is_emulated)
			return (struct probe_place){ .vaddr = step->vaddr, .is_emulated = true };
		if (step->ends_block || step->written & needed)
			break;
	}
	return (struct probe_place){ .vaddr = function->vaddr };
}

/* Where a jump to @vaddr goes on: a stub leads to the file's own function, if it has one. */
static u32 behind_stub(const struct module *module, u32 vaddr)
{
	const struct symbol *stub = symtab_at(&module->symbols, vaddr);
	const char *name = stub ? symtab_name(&module->symbols, stub) : "";

	if (!text_ends_with(name, PLT_SUFFIX))
		return vaddr;

	SCOPED(free) char *own = xasprintf("%.*s", (int)(strlen(name) - strlen(PLT_SUFFIX)), name);
	const struct symbol *callee = symtab_find(&module->symbols, own);

	return callee ? callee->vaddr : 0;
}

/* calloc ends so. Which code runs there is chosen at run time, and is far too busy to probe. */
static bool returns_first_argument(const struct module *module, u32 vaddr)
{
	const struct symbol *symbol = symtab_at(&module->symbols, vaddr);
	const char *name = symbol ? symtab_name(&module->symbols, symbol) : "";
	int length = (int)strcspn(name, "@");

	return (length == 6 &&
		(text_starts_with(name, "memset") || text_starts_with(name, "memcpy"))) ||
	       (length == 7 && text_starts_with(name, "memmove"));
}

static bool afford(struct probe_exits *exits, u32 effort)
{
	exits->effort += effort;
	exits->is_partial |= exits->effort > PROBE_MAX_DECODED_BYTES;
	return exits->effort <= PROBE_MAX_DECODED_BYTES;
}

static void add_return(struct probe_exits *exits, const struct step *step)
{
	if (!afford(exits, EXIT_EFFORT))
		return;
	vec_for_each(known, &exits->returns)
		if (known->vaddr == step->vaddr)
			return;
	vec_push(&exits->returns, { step->vaddr, step->is_emulated, !step->is_return });
}

struct chain {
	struct code_range ranges[PROBE_MAX_JUMPED_TO];
	u32 count;
};

static bool is_in_chain(const struct chain *chain, u32 vaddr)
{
	for (u32 i = 0; i < chain->count; i++)
		if (vaddr >= chain->ranges[i].begin && vaddr < chain->ranges[i].end)
			return true;
	return false;
}

static void follow_jump(const struct module *module, u32 target, struct chain *chain,
			struct probe_exits *exits)
{
	if (is_in_chain(chain, target) || !afford(exits, EXIT_EFFORT))
		return;

	u32 callee = behind_stub(module, target);

	if (is_in_chain(chain, callee))
		return;
	if (!callee || chain->count == PROBE_MAX_JUMPED_TO) {
		exits->is_partial = true;
	} else if (!exits->is_covered || !exits->is_covered(callee, exits->context)) {
		chain->ranges[chain->count++] = module_function_at(module, callee);
		vec_push(&exits->jumped_to, callee);
	}
}

void probe_place_exits(const struct module *module, const struct symbol *function,
		       struct probe_exits *exits)
{
	struct chain chain = { { module_function_at(module, function->vaddr) }, 1 };

	for (u32 i = 0; i < chain.count; i++) {
		SCOPED(listing) listing steps = { 0 };
		u32 size = chain.ranges[i].end - chain.ranges[i].begin;

		if (!afford(exits, MIN(size, PROBE_MAX_FUNCTION_BYTES)) ||
		    !decode(module, chain.ranges[i], &steps)) {
			exits->is_partial = true;
			continue;
		}
		vec_for_each(step, &steps) {
			exits->is_partial |= step->jumps_through_slot;
			if (step->is_return ||
			    (step->is_jump && returns_first_argument(module, step->target)))
				add_return(exits, step);
			else if (step->target)
				follow_jump(module, step->target, &chain, exits);
		}
	}
}

void probe_exits_clear(struct probe_exits *exits)
{
	vec_free(&exits->returns);
	vec_free(&exits->jumped_to);
}
