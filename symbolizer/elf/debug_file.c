#include "symbolizer/elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <zlib.h>

#include "common/text.h"
#include "symbolizer/target.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64
#define MAX_CHECKSUMMED_BYTES (1ULL << 30)
#define MAX_MINI_DEBUG_BYTES (1ULL << 27)

struct identity {
	const u8 *build_id;
	ssize_t build_id_size;
	GElf_Word checksum; /* of the debug file; used if there is no build id */
};

static bool has_checksum(const struct elf_file *debug, u32 expected)
{
	u8 buffer[1 << 16];
	uLong checksum = 0;
	ssize_t got;

	if (debug->size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (off_t at = 0; (size_t)at < debug->size; at += got) {
		got = pread(debug->fd, buffer, sizeof(buffer), at);
		if (got <= 0)
			return false;
		checksum = crc32(checksum, buffer, got);
	}
	return checksum == expected;
}

/* A debug file of another build would give believable, wrong names. */
static bool matches(const struct elf_file *debug, const struct identity *wanted)
{
	const void *build_id;

	if (wanted->build_id_size <= 0)
		return has_checksum(debug, wanted->checksum);
	return dwelf_elf_gnu_build_id(debug->elf, &build_id) == wanted->build_id_size &&
	       memcmp(build_id, wanted->build_id, wanted->build_id_size) == 0;
}

static bool add_from(struct symtab *tab, int root_fd, const char *path,
		     const struct identity *wanted)
{
	SCOPED(fd) int fd = root_fd < 0 ? -1 : open_regular_in_root(root_fd, path);
	SCOPED(elf_file) struct elf_file *debug = NULL;
	struct error ignored;

	return fd >= 0 && elf_file_open(fd, &debug, &ignored) == 0 && matches(debug, wanted) &&
	       symtab_add_static(tab, debug);
}

static bool add_by_build_id(struct symtab *tab, int root_fd, const struct identity *wanted)
{
	char digits[2 * MAX_BUILD_ID_BYTES + 1];

	if (wanted->build_id_size < 2 || wanted->build_id_size > MAX_BUILD_ID_BYTES)
		return false;
	for (ssize_t i = 0; i < wanted->build_id_size; i++)
		snprintf(digits + 2 * i, 3, "%02x", wanted->build_id[i]);

	SCOPED(free)
	char *path = xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", digits, digits + 2);
	SCOPED(fd) int our_root = open("/", O_PATH | O_CLOEXEC);

	return add_from(tab, root_fd, path, wanted) || add_from(tab, our_root, path, wanted);
}

/* The kernel spells a chrooted process's paths from our root, not from its own. */
static const char *path_within(int root_fd, const char *path)
{
	char link[32], root[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", root_fd);

	ssize_t length = readlink(link, root, sizeof(root) - 1);

	return length > 1 && text_starts_with(path, root) && path[length] == '/' ? path + length
										 : path;
}

static bool add_by_link(struct symtab *tab, const struct elf_file *file, int root_fd,
			const char *path, struct identity *wanted)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", "/.debug" }, { DEBUG_FOLDER, "" } };
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &wanted->checksum);

	if (!link || strchr(link, '/'))
		return false;
	path = path_within(root_fd, path);

	const char *slash = strrchr(path, '/');

	for (size_t i = 0; slash && i < ARRAY_SIZE(places); i++) {
		SCOPED(free)
		char *candidate = xasprintf("%s%.*s%s/%.255s", places[i].before,
					    (int)(slash - path), path, places[i].after, link);

		if (add_from(tab, root_fd, candidate, wanted))
			return true;
	}
	return false;
}

static void add_mini_debug_info(struct symtab *tab, const struct elf_file *file)
{
	GElf_Shdr header;
	struct reader packed =
		elf_file_section_bytes(elf_file_section(file, ".gnu_debugdata", 0, &header));

	if (!packed.size)
		return;

	/* The buffer is large enough to be mapped afresh, so only the part that is used costs. */
	SCOPED(free) u8 *image = xcalloc(MAX_MINI_DEBUG_BYTES, 1);
	SCOPED(elf_file) struct elf_file *debug = NULL;
	uint64_t memory_limit = MAX_MINI_DEBUG_BYTES;
	size_t size = 0;
	struct error ignored;

	if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.bytes, &packed.at, packed.size,
				      image, &size, MAX_MINI_DEBUG_BYTES) == LZMA_OK &&
	    elf_file_from_image(MOVE(image), size, &debug, &ignored) == 0)
		symtab_add_static(tab, debug);
}

bool debug_file_add_symbols(struct symtab *tab, const struct elf_file *file, int root_fd,
			    const char *path)
{
	struct identity wanted = { 0 };
	size_t known = tab->functions.count;

	wanted.build_id_size = dwelf_elf_gnu_build_id(file->elf, (const void **)&wanted.build_id);
	if (!add_by_build_id(tab, root_fd, &wanted) &&
	    !add_by_link(tab, file, root_fd, path, &wanted))
		add_mini_debug_info(tab, file);
	return tab->functions.count > known;
}
