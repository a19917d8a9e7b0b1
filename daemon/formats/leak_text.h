/* The body of a text report of leaks: the stacks, under their verdicts. */
#pragma once

#include "daemon/profile/view.h"

void leak_text_write(FILE *out, const struct view *view);
