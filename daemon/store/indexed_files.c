#include "daemon/store/indexed_files.h"

static void scoped_indexed_file(struct indexed_file *file)
{
	scoped_seconds(&file->seconds);
	scoped_process_index(&file->processes);
}

static bool open_index(struct indexed_file *file, u8 *bytes, size_t size)
{
	return process_index_open(&file->processes, bytes, size, &file->seconds,
				  file->summary.value);
}

/* An index of processes that is missing or damaged can be made again from the profile. */
static int read_file(const struct store *store, struct indexed_file *file, struct error *err)
{
	const struct query all = { .event = file->entry->event, .keeps_times = true };
	SCOPED(profile) struct profile *profile = NULL;
	size_t size;

	if (store_read_summary(store, file->entry, &file->summary, err) < 0 ||
	    store_read_seconds(store, file->entry, &file->seconds, err) < 0)
		return err->code;

	u8 *bytes = store_read_process_index(store, file->entry, &size);

	if (bytes && open_index(file, bytes, size))
		return 0;
	if (query_read(store, &all, file->entry, &profile, err) < 0)
		return err->code;
	seconds_describe(&file->seconds, profile);
	bytes = process_index_encode(profile, &file->seconds, &size);
	if (!open_index(file, bytes, size))
		return error_set(err, -EBADMSG, "read %s: it is damaged", file->entry->name);
	return 0;
}

/* After the clock has stepped back, that is not the order of their numbers. */
static int by_start(const void *left, const void *right)
{
	const struct store_entry *const *a = left, *const *b = right;

	return COMPARE((*a)->start_unix_ns, (*b)->start_unix_ns);
}

int indexed_files_visit(const struct store *store, const struct store_listing *listing,
			const struct query *query, indexed_file_visitor *visit, void *context,
			struct error *err)
{
	VEC(const struct store_entry *) covered = { 0 };
	int result = 0;

	vec_for_each(entry, &listing->entries)
		if (query_covers(query, entry))
			vec_push(&covered, entry);
	vec_sort(&covered, by_start);
	for (size_t i = 0; i < covered.count && result >= 0; i++) {
		SCOPED(indexed_file) struct indexed_file file = { .entry = covered.items[i] };
		int code = query_check_wanted(query, err) ?: read_file(store, &file, err);

		if (code == 0)
			visit(&file, context);
		else
			result = code == -ENOENT || code == -ECANCELED ? code : result + 1;
	}
	vec_free(&covered);
	return result;
}
