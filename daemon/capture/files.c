#include "daemon/capture/files.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <utlist.h>

#include "common/hash.h"
#include "common/lock.h"
#include "common/log.h"

/* A file that is rewritten in place, or gets a deleted one's inode, is another file. */
struct file_key {
	struct inode_key {
		u64 device, inode;
	} place;
	u64 size;
	struct timespec modified;
};

struct waiter {
	struct strand *strand;
	struct job *job;
};

struct file {
	struct job load;
	struct files *files;
	struct file_key key;
	struct module *module;
	u32 id;
	int root_fd;
	bool is_loaded; /* read without the lock */

	u32 references;
	bool is_listed; /* until another file is seen in its place */
	bool load_has_begun;
	size_t idle_bytes;
	VEC(struct waiter) waiters;
	struct file *prev, *next; /* while idle */
	UT_hash_handle hh;
};

struct files {
	struct workers *workers;
	int tables_fd;
	u32 last_id;
	u64 table_bytes;

	pthread_mutex_t lock;
	struct file *by_place;
	struct file *idle; /* the oldest first */
	size_t idle_count, idle_bytes;
};

struct files *files_new(struct workers *workers, int tables_fd)
{
	struct files *files = xcalloc(1, sizeof(*files));

	files->workers = workers;
	files->tables_fd = tables_fd;
	files->last_id = TABLE_FIRST_ID;
	pthread_mutex_init(&files->lock, NULL);
	return files;
}

u32 files_new_table_id(struct files *files)
{
	return __atomic_add_fetch(&files->last_id, 1, __ATOMIC_RELAXED);
}

/* Returns a descriptor of a BPF array that holds the table, or -1. */
static int create_table_map(const struct files *files, const struct unwind_table *table)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP);
	u32 count = table->page_count;

	if (files->tables_fd < 0)
		return -1;

	SCOPED(fd)
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "unwind_table", sizeof(u32),
				sizeof(*table->pages), count, &options);
	SCOPED(free) u32 *keys = xcalloc(count, sizeof(*keys));

	for (u32 i = 0; i < count; i++)
		keys[i] = i;
	return fd >= 0 && bpf_map_update_batch(fd, keys, table->pages, &count, NULL) == 0
		       ? MOVE_FD(fd)
		       : -1;
}

/* BPF sees the table at once, but the call then waits some milliseconds for all CPUs. */
static void install_table_map(const struct files *files, u32 id, int map_fd)
{
	if (map_fd >= 0 && bpf_map_update_elem(files->tables_fd, &id, &map_fd, BPF_ANY) < 0)
		log_debug("BPF has no room for unwind table %u: %s", id, strerror(errno));
	scoped_fd(&map_fd);
}

void files_add_table(struct files *files, u32 id, const struct unwind_table *table)
{
	install_table_map(files, id, create_table_map(files, table));
}

void files_remove_table(struct files *files, u32 id)
{
	if (files->tables_fd >= 0)
		bpf_map_delete_elem(files->tables_fd, &id);
}

u64 files_table_bytes(const struct files *files)
{
	return __atomic_load_n(&files->table_bytes, __ATOMIC_RELAXED);
}

static u64 table_bytes(const struct file *file)
{
	return file->module->table.page_count * sizeof(union unwind_page);
}

static void leave_idle_list(struct files *files, struct file *file)
{
	DL_DELETE(files->idle, file);
	files->idle_count--;
	files->idle_bytes -= file->idle_bytes;
}

static struct file_key key_of(const struct stat *status)
{
	return (struct file_key){ { status->st_dev, status->st_ino },
				  status->st_size,
				  status->st_mtim };
}

static struct file *take_reference(struct files *files, struct file *file)
{
	if (file && !file->references++)
		leave_idle_list(files, file);
	return file;
}

static void unlist(struct files *files, struct file *file)
{
	if (file->is_listed)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a listed file is in it. */
		HASH_DEL(files->by_place, file);
	file->is_listed = false;
}

static struct file *find_at(struct files *files, struct inode_key place)
{
	struct file *file;

	HASH_FIND(hh, files->by_place, &place, sizeof(place), file);
	return file;
}

/* Adds @module under @key, unless it is NULL or the key is there by now. */
static struct file *find_or_add(struct files *files, const struct file_key *key,
				struct module **module)
{
	LOCKED(&files->lock);
	struct file *file = find_at(files, key->place);

	if (file && memcmp(&file->key, key, sizeof(*key)) == 0)
		return take_reference(files, file);
	if (!*module)
		return NULL;
	if (file)
		unlist(files, file);

	file = xcalloc(1, sizeof(*file));
	*file = (struct file){ .files = files,
			       .key = *key,
			       .id = files_new_table_id(files),
			       .references = 1,
			       .is_listed = true };
	file->module = MOVE(*module);
	HASH_ADD(hh, files->by_place, key.place, sizeof(key->place), file);
	return file;
}

static struct file *open_with_key(struct files *files, const struct file_key *key, int fd,
				  const char *path)
{
	SCOPED(fd) int owned = fd;
	SCOPED(module) struct module *module = NULL;
	struct file *file = find_or_add(files, key, &module);
	struct error err;

	if (file)
		return file;
	if ((path ? module_open(MOVE_FD(owned), path, &module, &err)
		  : module_open_vdso(&module, &err)) < 0) {
		log_debug("%s", err.text);
		return NULL;
	}
	return find_or_add(files, key, &module);
}

struct file *files_open(struct files *files, int fd, const char *path)
{
	struct stat status;

	if (fstat(fd, &status) < 0) {
		close(fd);
		return NULL;
	}

	struct file_key key = key_of(&status);

	return open_with_key(files, &key, fd, path);
}

static struct file *take_at(struct files *files, struct inode_key place)
{
	LOCKED(&files->lock);
	return take_reference(files, find_at(files, place));
}

/* We hold the file open, so no other has its inode. But it may have been rewritten. */
struct file *files_recall(struct files *files, const struct mapped_file *mapped)
{
	struct file *file = take_at(files, (struct inode_key){ mapped->device, mapped->inode });
	struct stat status;

	if (!file)
		return NULL;
	if (strcmp(file->module->path, mapped->path) == 0 &&
	    fstat(file->module->fd, &status) == 0) {
		struct file_key key = key_of(&status);

		if (memcmp(&key, &file->key, sizeof(key)) == 0)
			return file;
	}
	file_put(file);
	return NULL;
}

struct file *files_open_vdso(struct files *files)
{
	return open_with_key(files, &(struct file_key){ 0 }, -1, NULL);
}

struct file *file_get(struct file *file)
{
	LOCKED(&file->files->lock);
	file->references++;
	return file;
}

/* Returns the files that no longer fit among the idle ones. */
static struct file *release(struct files *files, struct file *file)
{
	LOCKED(&files->lock);
	const struct module *module = file->module;
	struct file *evicted = NULL;

	if (--file->references)
		return NULL;
	file->idle_bytes = table_bytes(file) + module->symbols.names_size +
			   module->symbols.functions.capacity * sizeof(struct symbol);
	DL_APPEND(files->idle, file);
	files->idle_count++;
	files->idle_bytes += file->idle_bytes;
	while (files->idle && files->idle != file &&
	       (files->idle_count > MAX_IDLE_FILES || files->idle_bytes > MAX_IDLE_FILE_BYTES)) {
		struct file *oldest = files->idle;

		leave_idle_list(files, oldest);
		unlist(files, oldest);
		LL_PREPEND(evicted, oldest);
	}
	return evicted;
}

void file_put(struct file *file)
{
	struct file *evicted = file ? release(file->files, file) : NULL, *following;

	LL_FOREACH_SAFE(evicted, file, following) {
		if (file->is_loaded)
			files_remove_table(file->files, file->id);
		__atomic_sub_fetch(&file->files->table_bytes, table_bytes(file), __ATOMIC_RELAXED);
		module_free(file->module);
		free(file);
	}
}

const struct module *file_module(const struct file *file)
{
	return file->module;
}

u32 file_id(const struct file *file)
{
	return file->id;
}

bool file_is_loaded(const struct file *file)
{
	return __atomic_load_n(&file->is_loaded, __ATOMIC_ACQUIRE);
}

static void announce(struct file *file)
{
	LOCKED(&file->files->lock);
	__atomic_store_n(&file->is_loaded, true, __ATOMIC_RELEASE);
	vec_for_each(waiter, &file->waiters)
		strand_post(waiter->strand, waiter->job);
	vec_free(&file->waiters);
}

static void load(struct job *job)
{
	struct file *file = (struct file *)job;

	module_load(file->module, file->root_fd);
	scoped_fd(&file->root_fd);
	log_debug("%s: %zu symbols, %u pages of unwind rules", file->module->path,
		  file->module->symbols.functions.count, file->module->table.page_count);

	int map_fd = create_table_map(file->files, &file->module->table);

	__atomic_add_fetch(&file->files->table_bytes, table_bytes(file), __ATOMIC_RELAXED);
	announce(file);
	workers_wake(file->files->workers);
	install_table_map(file->files, file->id, map_fd);
	file_put(file);
}

/* Returns whether the caller is the one to start the load. */
static bool add_waiter(struct file *file, struct waiter waiter)
{
	LOCKED(&file->files->lock);

	if (waiter.job && file->is_loaded)
		strand_post(waiter.strand, waiter.job);
	else if (waiter.job)
		vec_push(&file->waiters, waiter);
	if (file->load_has_begun)
		return false;
	file->references++;
	return file->load_has_begun = true;
}

void file_load(struct file *file, struct target *target, struct strand *strand, struct job *job)
{
	if (!add_waiter(file, (struct waiter){ strand, job }))
		return;
	file->root_fd = target ? target_open_proc(target, "root", O_PATH) : -1;
	file->load.run = load;
	workers_run(file->files->workers, &file->load);
}
