/* Made-up JVMs that are built to cost their reader much: huge sizes, endless tables and cycles. */
#pragma once

#include "tests/unit/support/mock_jvm.h"

/* It has far more variables than it needs, as a real libjvm.so does. */
extern struct forged_library {
	struct mock_library library;
	u64 spare[1 << 17];
} forged_library;

/* Builds the forgery of this name in @mock and in forged_library, in place of the last. */
void forgery_build(struct mock_jvm *mock, const char *name);
