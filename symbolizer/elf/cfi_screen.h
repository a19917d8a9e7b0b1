/*
 * Decides which entries of an .eh_frame libdw may see. It sets aside memory for any register that
 * an entry names, and runs a function's whole program again for each row, so a few bytes could take
 * gigabytes, or hours.
 */
#pragma once

#include "symbolizer/elf/cfi_program.h"
#include "symbolizer/elf/eh_frame.h"

#define CFI_MAX_REMEMBERED_STATES 256
#define CFI_MAX_COMMON_ENTRIES 16384
/* For a whole file, in instructions that libdw would run. */
#define CFI_MAX_STEPS (1ULL << 28)

/*
 * Lists the functions whose entries are sound and within the limits, in order and without overlap,
 * and blanks the other entries in @bytes. Returns how many of the bytes hold entries.
 */
size_t cfi_screen(u8 *bytes, size_t size, u64 vaddr, function_entries *functions);
