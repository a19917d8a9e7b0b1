/* The stubs through which a file calls into others. They have no symbols of their own. */
#pragma once

#include "symbolizer/elf/elf_file.h"

/* Calls @visit for each stub, with the index of its callee among the dynamic symbols. */
void plt_each_stub(const struct elf_file *file,
		   void (*visit)(u64 vaddr, u32 size, u32 symbol_index, void *), void *context);
