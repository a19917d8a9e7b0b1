/* The leak reports of a range, each with what it concludes. */
#pragma once

#include <jansson.h>

#include "daemon/store/query.h"

/*
 * Adds the newest that pass @query's filters to the array @reports, the oldest first. Returns and
 * fails as indexed_files_visit() does, and also as filter_check() does.
 */
int leak_reports_describe(const struct store *store, const struct store_listing *listing,
			  const struct query *query, json_t *reports, struct error *err);
