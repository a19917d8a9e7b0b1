/* A symbol's name. Through a whole ELF file, too few changes would land in one. */
#include "common/alloc.h"
#include "symbolizer/elf/demangle.h"
#include "tests/fuzz/support/input_file.h"
#include "tests/fuzz/support/property.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	SCOPED(free) char *symbol = input_file_text(bytes, size);
	char name[MAX_NAME_BYTES];

	memset(name, 'x', sizeof(name));
	demangle(symbol, name);
	PROPERTY(memchr(name, 0, sizeof(name)));
	PROPERTY(*symbol == '_' || strncmp(name, symbol, sizeof(name) - 1) == 0);
	return 0;
}
