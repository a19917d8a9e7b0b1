/* The list of the longest waits, in each format that shows it. */
#pragma once

#include <jansson.h>

#include "daemon/profile/view.h"

/* Writes nothing if there are none. */
void wait_report_write(FILE *out, const struct view *view);
/* One line on the longest wait that passes the filters and is not routine, or NULL. To be freed. */
char *wait_report_longest(const struct profile *profile, struct view_options options);
/* Adds the keys of the JSON format to @object, if the event has such waits. */
void wait_report_put(json_t *object, const struct view *view);
/* What page/waits.js shows. */
json_t *wait_report_for_page(const struct view *view);
/* Whether a wait that is out of the ordinary began or ended during the recording. */
bool wait_report_has_stall(const struct view *view);
