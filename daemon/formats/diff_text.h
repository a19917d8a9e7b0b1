/* The body of a diff's text report: a table of the frames that changed most. */
#pragma once

#include "daemon/profile/view.h"

void diff_text_write(FILE *out, const struct view *view);
