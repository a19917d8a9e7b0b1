/* The body of a diff's text report: a table of the frames that changed most. */
#pragma once

#include "daemon/profile/view.h"

void diff_text_write(FILE *out, const struct view *view);

/* For other tables of a diff: the heads of three columns and then @ending, and one row's cells. */
void diff_text_write_columns(FILE *out, const struct view *view, const char *ending);
void diff_text_write_cells(FILE *out, const struct view *view, u64 before, u64 after,
			   double change);
