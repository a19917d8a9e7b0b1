/* Which services and processes a result has, and what each weighs. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "daemon/profile/view.h"

/* A table of the heaviest, or in a diff of those that changed most. Nothing for one process. */
void process_report_write(FILE *out, const struct view *view);
/* Adds the key "processes", if there are several. */
void process_report_put(json_t *object, const struct view *view);
/* @group may be NULL, which gives NULL. */
json_t *process_report_describe(const struct process_group *group);
