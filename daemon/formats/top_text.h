/* The lines of `top`, for a terminal and for a pipe alike. Each is to be freed. */
#pragma once

#include "daemon/profile/ranking.h"

char *top_text_status(const struct view *view);
char *top_text_columns(enum grouping grouping);
char *top_text_row(const struct view *view, enum grouping grouping, const struct rank *rank);
