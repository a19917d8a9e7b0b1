/* Steps through the instructions of a CIE or an FDE, without running them. */
#pragma once

#include "common/reader.h"

#define CFI_MAX_REGISTERS 256

struct cfi_instruction {
	u8 code;
	bool ends_row;
	u64 advance; /* if it does: the row's length, in units of the CIE's code factor */
	u64 expression_bytes;
};

/* Fails on one that is too long, since libdw would go on from the middle of it. */
u64 cfi_read_leb(struct reader *in);
/* Fails on one that libdw must not see. */
struct cfi_instruction cfi_read_instruction(struct reader *in);
