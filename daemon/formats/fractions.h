/*
 * A profile's values are whole, but a folded file's need not be. The fractions are summed by stack,
 * and the largest are rounded up, so that the total stays right and no stack is off by 1 or more.
 */
#pragma once

#include "daemon/profile/profile.h"

/* Zero it to start. */
struct fractions {
	struct fraction *table;
};

void fractions_add(struct fractions *fractions, const u32 *frames, u32 depth, double amount);
/* Adds them to @profile. Returns whether any stack had to be rounded. */
bool fractions_settle(struct fractions *fractions, struct profile *profile);
void fractions_free(struct fractions *fractions);
