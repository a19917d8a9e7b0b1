/* What every target has: libFuzzer's entry point, and a way to say what must hold. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "include/types.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

#define PROPERTY(condition)                                                                     \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

/* Whether a call that returned @code worked. One that did not must have said why. */
static inline bool property_worked(int code, const struct error *err)
{
	PROPERTY(code >= 0 || (err->code == code && *err->text));
	return code >= 0;
}
