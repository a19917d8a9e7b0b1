#include "daemon/capture/place_x86.h"

#include <Zydis/Zydis.h>

static char *name_place(const struct code_view *code, u64 pc)
{
	const struct mapping *mapping = address_space_find(code->space, pc);
	char *place = code->jvm ? jvm_describe_pc(code->jvm, pc) : NULL;

	if (place)
		return place;
	if (mapping && mapping->file)
		return xasprintf("%s+0x%llx", file_module(mapping->file)->name, pc - mapping->bias);
	return xstrdup(mapping ? "anonymous code" : "no code");
}

char *place_describe(const struct code_view *code, u64 pc)
{
	SCOPED(free) char *place = name_place(code, pc);
	u8 bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = target_read_some(code->target, pc, bytes, sizeof(bytes));
	ZydisDisassembledInstruction decoded;

	if (!ZYAN_SUCCESS(
		    ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, pc, bytes, size, &decoded)))
		return xasprintf("%s: ?", place);
	/* A target's address would keep alike places from being counted together. */
	return xasprintf("%s: %s", place,
			 decoded.info.raw.imm[0].is_relative
				 ? ZydisMnemonicGetString(decoded.info.mnemonic)
				 : decoded.text);
}
