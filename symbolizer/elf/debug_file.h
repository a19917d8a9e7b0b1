/* Finds the symbols that were stripped from a file. Nothing is fetched from the network. */
#pragma once

#include "symbolizer/elf/symtab.h"

/*
 * Adds them to @tab from the first of: a debug file by build id, in the target's root (@root_fd,
 * or -1) and then in ours; one by .gnu_debuglink, near @path; the file's own MiniDebugInfo.
 * Returns whether there was one.
 */
bool debug_file_add_symbols(struct symtab *tab, const struct elf_file *file, int root_fd,
			    const char *path);
