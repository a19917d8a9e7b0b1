#include "symbolizer/perf_map.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/alloc.h"
#include "common/hash.h"
#include "symbolizer/identity.h"

struct named_range {
	u64 begin, end;
	char name[];
};

struct perf_map {
	void *tree; /* of entries, which never overlap */
	size_t count, name_bytes;
	u64 skipped_lines;

	struct identity identity;
	bool has_identity;
	ino_t inode;
	off_t offset;
	u64 fingerprint;
	bool is_in_long_line, is_garbage;
};

struct perf_map *perf_map_new(void)
{
	return xcalloc(1, sizeof(struct perf_map));
}

void perf_map_free(struct perf_map *map)
{
	tdestroy(map->tree, free);
	free(map);
}

/* Entries that overlap are equal, so a search finds any that is in the way. */
static int compare_entries(const void *left, const void *right)
{
	const struct named_range *a = left, *b = right;

	return (a->begin >= b->end) - (a->end <= b->begin);
}

static struct named_range *find(const struct perf_map *map, u64 begin, u64 end)
{
	struct named_range **found =
		tfind(&(struct named_range){ begin, end }, &map->tree, compare_entries);

	return found ? *found : NULL;
}

static void insert(struct perf_map *map, u64 begin, u64 end, const char *name)
{
	size_t size = strlen(name) + 1;

	if (map->count >= PERF_MAP_MAX_ENTRIES ||
	    map->name_bytes + size > PERF_MAP_MAX_NAME_BYTES) {
		map->skipped_lines++;
		return;
	}

	struct named_range *entry = xcalloc(1, sizeof(*entry) + size);

	*entry = (struct named_range){ begin, end };
	memcpy(entry->name, name, size);
	tsearch(entry, &map->tree, compare_entries);
	map->count++;
	map->name_bytes += size;
}

static void override(struct perf_map *map, u64 begin, u64 end, const char *name)
{
	for (struct named_range *old; (old = find(map, begin, end));) {
		tdelete(old, &map->tree, compare_entries);
		map->count--;
		map->name_bytes -= strlen(old->name) + 1;
		if (old->begin < begin)
			insert(map, old->begin, begin, old->name);
		if (old->end > end)
			insert(map, end, old->end, old->name);
		free(old);
	}
	insert(map, begin, end, name);
}

static bool parse_number(char **text, u64 *number)
{
	char *digits = *text + strspn(*text, " \t");

	errno = 0;
	*number = strtoull(digits, text, 16);
	return isxdigit((u8)*digits) && !errno && isblank((u8) * *text);
}

static void parse_line(struct perf_map *map, char *line, char *end)
{
	u64 begin, size;

	while (end > line && isspace((u8)end[-1]))
		end--;
	*end = 0;
	if (parse_number(&line, &begin) && parse_number(&line, &size) && begin + size >= begin) {
		line += strspn(line, " \t");
		line[strnlen(line, PERF_MAP_MAX_KEPT_NAME_BYTES)] = 0;
		if (size)
			override(map, begin, begin + size, line);
	} else {
		map->skipped_lines++;
	}
}

/* Returns how many of the bytes are done with. A last line that is half written must wait. */
static size_t parse_lines(struct perf_map *map, char *bytes, size_t size)
{
	char *line = bytes;

	for (char *end; (end = memchr(line, '\n', bytes + size - line)); line = end + 1) {
		if (!map->is_in_long_line)
			parse_line(map, line, end);
		map->is_in_long_line = false;
	}
	if (line > bytes || size < PERF_MAP_MAX_LINE_BYTES)
		return line - bytes;
	/* No text has a NUL, but a sparse file is all of them, and may be endless. */
	map->is_garbage = memchr(bytes, 0, size);
	map->skipped_lines += !map->is_in_long_line;
	map->is_in_long_line = true;
	return size;
}

static u64 fingerprint(int fd, off_t offset)
{
	u8 bytes[PERF_MAP_COMPARED_BYTES];
	off_t size = MIN(offset, PERF_MAP_COMPARED_BYTES);

	return pread(fd, bytes, size, offset - size) == size ? hash_bytes(bytes, size) : 0;
}

static void start_over(struct perf_map *map, const struct stat *status, u64 born_unix_ns)
{
	u64 modified_ns = status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;

	tdestroy(MOVE(map->tree), free);
	map->count = map->name_bytes = 0;
	map->is_in_long_line = map->is_garbage = false;
	map->inode = status->st_ino;
	map->offset = modified_ns < born_unix_ns ? status->st_size : 0;
}

void perf_map_read(struct perf_map *map, int fd, u64 born_unix_ns)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return;
	if (status.st_ino != map->inode || fingerprint(fd, map->offset) != map->fingerprint)
		start_over(map, &status, born_unix_ns);

	SCOPED(free) char *bytes = xreallocarray(NULL, PERF_MAP_MAX_LINE_BYTES, 1);
	off_t end = MIN(status.st_size, map->offset + PERF_MAP_MAX_READ_BYTES);

	while (map->offset < end && !map->is_garbage) {
		ssize_t got = pread(fd, bytes, PERF_MAP_MAX_LINE_BYTES, map->offset);
		size_t used = got > 0 ? parse_lines(map, bytes, got) : 0;

		if (!used)
			break;
		map->offset += (off_t)used;
	}
	map->fingerprint = fingerprint(fd, map->offset);
}

int perf_map_open_folder(struct target *target)
{
	SCOPED(fd) int root_fd = target_open_proc(target, "root", O_PATH);
	struct open_how how = {
		.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (root_fd < 0)
		return root_fd;

	int fd = (int)syscall(SYS_openat2, root_fd, "/tmp", &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

const char *perf_map_refresh(struct perf_map *map, struct target *target)
{
	struct stat status;
	char name[32];

	if (!map->has_identity && !(map->has_identity = identity_read(target, &map->identity)))
		return NULL;
	snprintf(name, sizeof(name), PERF_MAP_NAME, map->identity.inner_pid);

	SCOPED(fd) int folder_fd = perf_map_open_folder(target);
	SCOPED(fd) int fd = folder_fd < 0 ? -ENOENT : open_regular_in_folder(folder_fd, name);

	if (fd < 0 || fstat(fd, &status) < 0)
		return fd == -EINVAL ? "it is not a regular file" : NULL;
	if (status.st_uid && status.st_uid != map->identity.uid)
		return "it belongs to another user";
	/* A hard link or a mount could put one of root's secrets in its place. */
	if (status.st_uid != map->identity.uid && !(status.st_mode & S_IROTH))
		return "it is root's, and not readable by all";
	perf_map_read(map, fd, map->identity.born_unix_ns);
	return NULL;
}

const char *perf_map_name(const struct perf_map *map, u64 pc)
{
	/* No entry holds the last address, and a range that wraps round would overlap any. */
	const struct named_range *entry = pc + 1 ? find(map, pc, pc + 1) : NULL;

	return entry ? entry->name : NULL;
}

size_t perf_map_count(const struct perf_map *map)
{
	return map->count;
}

u64 perf_map_skipped_lines(const struct perf_map *map)
{
	return map->skipped_lines;
}
