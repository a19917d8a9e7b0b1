/* Reads folded stacks, as any tool or editor leaves them. */
#pragma once

#include "daemon/formats/source.h"
#include "daemon/profile/profile.h"

/* Adds the stacks to @profile, with each count multiplied by @scale. An error names the line. */
int folded_read(struct source *source, u64 scale, struct profile *profile, struct error *err);
