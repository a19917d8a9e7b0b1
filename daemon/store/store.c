#include "daemon/store/store.h"

#include <fcntl.h>

#include "daemon/store/file.h"

struct store {
	char *path;
	int folder_fd;
};

int store_open(const char *path, struct store **out, struct error *err)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT)
		return error_set(err, -ENOENT,
				 "there is no store at %.500s (`mixstack daemon` makes one, and "
				 "--store names another)",
				 path);
	if (fd < 0 && errno == EACCES)
		return error_set(
			err, -EACCES,
			"the store %.500s is closed to you (run as root, or join its group)", path);
	if (fd < 0)
		return error_errno(err, "open the store %.500s", path);
	*out = xcalloc(1, sizeof(**out));
	**out = (struct store){ xstrdup(path), fd };
	return 0;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	close(store->folder_fd);
	free(store->path);
	free(store);
}

const char *store_path(const struct store *store)
{
	return store->path;
}

int store_folder_fd(const struct store *store)
{
	return store->folder_fd;
}

static int read_names(const struct store *store, struct store_listing *listing, struct error *err)
{
	SCOPED(dir) DIR *folder = opendir(store->path);
	size_t limit = listing->entries.count + STORE_MAX_FILES;
	struct store_entry entry;

	if (!folder)
		return error_errno(err, "list the store %.500s", store->path);
	for (const struct dirent *file; (file = readdir(folder));) {
		if (listing->entries.count == limit)
			return error_set(err, -E2BIG, "the store %.500s has over %s files",
					 store->path, text_count(STORE_MAX_FILES).text);
		if (store_file_parse_name(file->d_name, &entry))
			vec_push(&listing->entries, entry);
	}
	return 0;
}

/* A file comes just before those that it replaces. */
static int compare_by_reach(const void *left, const void *right)
{
	const struct store_entry *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->event, b->event)   ?: COMPARE(a->first, b->first)
	       ?: COMPARE(b->last, a->last) ?: strcmp(a->name, b->name);
}

static int compare_by_number(const void *left, const void *right)
{
	const struct store_entry *a = left, *b = right;

	return COMPARE(a->last, b->last) ?: strcmp(a->name, b->name);
}

/*
 * Times count too, so that files copied in from another store are not taken for leftovers. Leak
 * traces run side by side, and only the reports of one trace have the same first number.
 */
static bool replaces(const struct store_entry *whole, const struct store_entry *part)
{
	return whole->kind == part->kind && whole->event == part->event &&
	       (whole->event != EVENT_LEAKS || whole->first == part->first) &&
	       part->last <= whole->last && whole->start_unix_ns <= part->start_unix_ns &&
	       part->end_unix_ns <= whole->end_unix_ns;
}

int store_list(const struct store *store, struct store_listing *listing, struct error *err)
{
	struct store_entry previous = { .name = "" };
	size_t kept = 0;

	listing->entries.count = listing->memory.count = listing->replaced.count = 0;
	/*
	 * One pass can miss both a merged file and its parts. But the parts go only once the merged
	 * file is there, so a second pass sees it.
	 */
	for (int pass = 0; pass < 2; pass++)
		if (read_names(store, listing, err) < 0)
			return err->code;
	vec_sort(&listing->entries, compare_by_reach);
	vec_for_each(entry, &listing->entries) {
		if (strcmp(entry->name, previous.name) == 0)
			continue;
		previous = *entry;
		if (kept && replaces(&listing->entries.items[kept - 1], entry))
			vec_push(&listing->replaced, *entry);
		else
			listing->entries.items[kept++] = *entry;
	}
	while (kept && listing->entries.items[kept - 1].kind != STORE_PROFILE)
		vec_push(&listing->memory, listing->entries.items[--kept]);
	listing->entries.count = kept;
	vec_sort(&listing->entries, compare_by_number);
	vec_sort(&listing->memory, compare_by_number);
	return 0;
}

int store_read(const struct store *store, const struct store_entry *entry,
	       const struct pprof_sink *sink, struct error *err)
{
	SCOPED(free) char *path = xasprintf("%s/%s", store->path, entry->name);

	return store_file_read(path, sink, err) < 0 ? error_wrap(err, "read %s", entry->name) : 0;
}

int store_read_text(const struct store *store, const struct store_entry *entry, char **text,
		    size_t *size, struct error *err)
{
	SCOPED(free) char *path = xasprintf("%s/%s", store->path, entry->name);

	return store_file_read_text(path, text, size, err) < 0
		       ? error_wrap(err, "read %s", entry->name)
		       : 0;
}

int store_read_summary(const struct store *store, const struct store_entry *entry,
		       struct store_summary *out, struct error *err)
{
	SCOPED(free) char *path = xasprintf("%s/%s", store->path, entry->name);

	return store_file_read_summary(path, out, err) < 0 ? error_wrap(err, "read %s", entry->name)
							   : 0;
}

int store_read_seconds(const struct store *store, const struct store_entry *entry,
		       struct seconds *out, struct error *err)
{
	SCOPED(free) char *path = xasprintf("%s/%s", store->path, entry->name);

	return store_file_read_seconds(path, out, err) < 0 ? error_wrap(err, "read %s", entry->name)
							   : 0;
}

u8 *store_read_process_index(const struct store *store, const struct store_entry *entry,
			     size_t *size)
{
	SCOPED(free) char *path = xasprintf("%s/%s", store->path, entry->name);

	return store_file_read_process_index(path, size);
}
