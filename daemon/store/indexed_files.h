/* Goes through the files of a range by their indexes, and reads no stacks where it can. */
#pragma once

#include "daemon/store/process_index.h"
#include "daemon/store/query.h"

struct indexed_file {
	const struct store_entry *entry;
	struct store_summary summary;
	struct seconds seconds;
	struct process_index processes;
};

typedef void indexed_file_visitor(struct indexed_file *file, void *context);

/*
 * Visits each file of @listing that @query covers, in the order of time and whatever the filters.
 * Returns how many could not be read. Fails with -ENOENT if one was merged since it was listed, and
 * as query_check_wanted() does.
 */
int indexed_files_visit(const struct store *store, const struct store_listing *listing,
			const struct query *query, indexed_file_visitor *visit, void *context,
			struct error *err);
