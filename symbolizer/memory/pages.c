#include "symbolizer/memory/pages.h"

#include <fcntl.h>
#include <linux/kernel-page-flags.h>

#include "common/text.h"

#define MAX_MAPPINGS (1 << 20)

#define ENTRY_PRESENT (1ULL << 63)
#define ENTRY_EXCLUSIVE (1ULL << 56)
#define ENTRY_FILE (1ULL << 61)
#define ENTRY_FRAME ((1ULL << 55) - 1)

static void add_mapping(mapping_list *mappings, char *line)
{
	struct mapping mapping = { 0 };
	char access[5];
	u64 inode;
	int path_at = 0;

	line[strcspn(line, "\n")] = 0;
	if (sscanf(line, "%llx-%llx %4s %*x %*x:%*x %llu %n", &mapping.begin, &mapping.end, access,
		   &inode, &path_at) < 4)
		return;
	mapping.is_accessible = !text_starts_with(access, "---");
	mapping.is_writable = access[1] == 'w';
	mapping.is_shared = access[3] == 's';
	mapping.has_inode = inode;
	mapping.path = xstrdup(line + path_at);

	/* A mapping that grew while we read is listed again, so what it took in is emptied. */
	for (size_t i = mappings->count; i && mappings->items[i - 1].end > mapping.begin; i--) {
		struct mapping *stale = &mappings->items[i - 1];

		*stale = (struct mapping){ .begin = mapping.begin,
					   .end = mapping.begin,
					   .path = stale->path };
	}
	vec_push(mappings, mapping);
}

static void add_figure(struct mapping *mapping, const char *line)
{
	const struct {
		const char *label;
		u64 *bytes;
	} figures[] = {
		{ "Rss:", &mapping->resident_bytes },
		{ "Pss:", &mapping->proportional_bytes },
		{ "Swap:", &mapping->swapped_bytes },
		{ "Shared_Hugetlb:", &mapping->hugetlb_bytes },
		{ "Private_Hugetlb:", &mapping->hugetlb_bytes },
	};

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		if (text_starts_with(line, figures[i].label))
			*figures[i].bytes += strtoull(strchr(line, ':') + 1, NULL, 10) << 10;
}

int mappings_read(struct target *target, mapping_list *out, struct error *err)
{
	int fd = target_open_proc(target, "smaps", O_RDONLY);

	if (fd < 0)
		return error_set(err, fd, "read the mappings of pid %u: %s", target->pid,
				 strerror(-fd));

	SCOPED(file) FILE *smaps = fdopen(fd, "r");
	SCOPED(free) char *line = NULL;
	size_t capacity = 0;

	while (smaps && out->count < MAX_MAPPINGS && getline(&line, &capacity, smaps) > 0) {
		if (line[0] < 'A' || line[0] > 'Z')
			add_mapping(out, line);
		else if (out->count)
			add_figure(&out->items[out->count - 1], line);
	}
	if (out->count == MAX_MAPPINGS)
		return error_set(err, -E2BIG, "pid %u has too many mappings to list", target->pid);

	/* The list just ends if the process does, so a whole one can be told only afterwards. */
	char byte;

	if (!out->count || pread(fd, &byte, 1, 0) != 1)
		return error_set(err, -ESRCH, "pid %u has exited", target->pid);
	return 0;
}

void scoped_mappings(mapping_list *mappings)
{
	vec_for_each(mapping, mappings)
		free(mapping->path);
	vec_free(mappings);
}

void pagemap_open(struct pagemap *map, struct target *target)
{
	map->fd = target_open_proc(target, "pagemap", O_RDONLY);
	map->flags_fd = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);
	map->first_page = map->count = map->zero_frame = 0;
}

void scoped_pagemap(struct pagemap *map)
{
	scoped_fd(&map->fd);
	scoped_fd(&map->flags_fd);
}

/*
 * Memory that was only ever read is present as the kernel's page of zeros, which is not resident.
 * Only root can tell that from a page that is shared since a fork.
 */
static bool is_resident(struct pagemap *map, u64 entry)
{
	u64 frame = entry & ENTRY_FRAME, flags;

	if (!(entry & ENTRY_PRESENT))
		return false;
	if (entry & ENTRY_EXCLUSIVE)
		return true;
	if (frame && frame == map->zero_frame)
		return false;
	if (!frame || pread(map->flags_fd, &flags, sizeof(flags), (off_t)(frame * sizeof(flags))) !=
			      sizeof(flags))
		return entry & ENTRY_FILE;
	if (flags & 1ULL << KPF_ZERO_PAGE)
		map->zero_frame = frame;
	return frame != map->zero_frame;
}

u64 pagemap_next_resident(struct pagemap *map, u64 address, u64 end)
{
	u64 end_page = end / PAGE_BYTES + (end % PAGE_BYTES != 0);

	for (u64 page = address / PAGE_BYTES; address < end && page < end_page; page++) {
		if (page - map->first_page >= map->count) {
			ssize_t got = pread(map->fd, map->entries,
					    MIN(end_page - page, PAGEMAP_WINDOW) * sizeof(u64),
					    (off_t)(page * sizeof(u64)));

			map->first_page = page;
			map->count = MAX(got, 0) / sizeof(u64);
			if (!map->count)
				break;
		}
		if (is_resident(map, map->entries[page - map->first_page]))
			return MAX(address, page * PAGE_BYTES);
	}
	return end;
}

u64 pagemap_resident_bytes(struct pagemap *map, u64 begin, u64 end)
{
	u64 bytes = 0;

	for (u64 at = begin; (at = pagemap_next_resident(map, at, end)) < end;) {
		u64 page_end = MIN(round_up(at + 1, PAGE_BYTES), end);

		bytes += page_end - at;
		at = page_end;
	}
	return bytes;
}
