#include "symbolizer/memory/cgroup.h"

#include "common/alloc.h"
#include "common/text.h"
#include "symbolizer/identity.h"

/* Version 1 writes "no limit" as nearly the greatest signed number. */
#define UNLIMITED_BYTES (1ULL << 62)

static bool lists_memory(const char *list)
{
	SCOPED(free) char *padded = xasprintf(",%s,", list);

	return strstr(padded, ",memory,");
}

/* A host may have both versions mounted. Memory is then the first's, if that has it. */
static char *find_path(const char *cgroups, int *version)
{
	SCOPED(free) char *copy = xstrdup(cgroups);
	const char *path = NULL;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		const char *controllers = strsep(&line, ":");

		if (line && (lists_memory(controllers) || (!path && !controllers[0]))) {
			*version = controllers[0] ? 1 : 2;
			path = line;
		}
	}
	return path && strlen(path) < PATH_MAX ? xstrdup(path) : NULL;
}

/* mountinfo writes a space or a backslash in octal. */
static char *unescape(char *text)
{
	char *to = text;

	for (const char *at = text; *at; at++) {
		bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;

		*to++ = (char)(is_escape ? (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0')
					 : *at);
		at += is_escape ? 3 : 0;
	}
	*to = 0;
	return text;
}

/* A mount may show only the part of the hierarchy below some cgroup, as in a container. */
struct view {
	char *folder;
	size_t root_length; /* of that cgroup's path */
};

static struct view find_view(FILE *mounts, int version, const char *path)
{
	SCOPED(free) char *line = NULL;
	struct view best = { 0 };
	size_t capacity = 0;

	while (getline(&line, &capacity, mounts) > 0) {
		char root[PATH_MAX], folder[PATH_MAX], type[16], options[256];
		const char *tail = strstr(line, " - ");

		if (!tail || sscanf(line, "%*s %*s %*s %4095s %4095s", root, folder) != 2 ||
		    sscanf(tail, " - %15s %*s %255s", type, options) != 2 ||
		    strcmp(type, version == 1 ? "cgroup" : "cgroup2") != 0 ||
		    (version == 1 && !lists_memory(options)))
			continue;

		size_t length = strcmp(unescape(root), "/") == 0 ? 0 : strlen(root);

		/* A cgroup outside our namespace has a path that climbs out of the mount. */
		if (strncmp(path, root, length) != 0 || (path[length] && path[length] != '/') ||
		    text_starts_with(path + length, "/../") || strcmp(path + length, "/..") == 0 ||
		    (best.folder && best.root_length <= length))
			continue;
		free(best.folder);
		best = (struct view){ xstrdup(unescape(folder)), length };
	}
	return best;
}

/* The number after @label at the start of a line. "max" is none. */
static bool read_number(const struct view *view, const char *path, const char *name,
			const char *label, u64 *number)
{
	SCOPED(free)
	char *whole = xasprintf("%s%s/%s", view->folder, path + view->root_length, name);
	SCOPED(file) FILE *file = fopen(whole, "re");
	char line[128];

	while (file && fgets(line, sizeof(line), file))
		if (text_starts_with(line, label))
			return sscanf(line + strlen(label), "%llu", number) == 1;
	return false;
}

static void take_limit(struct cgroup_memory *memory, u64 bytes, const struct cgroup_usage *limiter)
{
	if (bytes >= (memory->has_limit ? memory->limit_bytes : UNLIMITED_BYTES))
		return;
	memory->has_limit = true;
	memory->limit_bytes = bytes;
	memory->limiter = *limiter;
}

static void read_level(const struct view *view, const char *path, struct cgroup_memory *memory)
{
	bool is_v1 = memory->version == 1;
	struct cgroup_usage usage = { 0 };
	u64 limit;

	if (!read_number(view, path, is_v1 ? "memory.usage_in_bytes" : "memory.current", "",
			 &usage.used_bytes))
		return;
	snprintf(usage.path, sizeof(usage.path), "%s", path[0] ? path : "/");
	if (!memory->own.path[0])
		memory->own = usage;
	if (read_number(view, path, is_v1 ? "memory.limit_in_bytes" : "memory.max", "", &limit))
		take_limit(memory, limit, &usage);
}

bool cgroup_memory_find(const char *cgroups, FILE *mounts, struct cgroup_memory *out)
{
	*out = (struct cgroup_memory){ 0 };

	SCOPED(free) char *path = find_path(cgroups, &out->version);
	struct view view = path ? find_view(mounts, out->version, path) : (struct view){ 0 };
	u64 limit;

	if (!view.folder)
		return false;
	read_level(&view, path, out);
	for (char *slash; (slash = strrchr(path + view.root_length, '/'));) {
		*slash = 0;
		read_level(&view, path, out);
	}
	if (read_number(&view, path, "memory.stat", "hierarchical_memory_limit ", &limit))
		take_limit(out, limit, &(struct cgroup_usage){ 0 });
	free(view.folder);
	return out->own.path[0];
}

bool cgroup_memory_read(struct target *target, struct cgroup_memory *out)
{
	SCOPED(free) char *cgroups = identity_cgroups(target);
	SCOPED(file) FILE *mounts = fopen("/proc/self/mountinfo", "re");

	return cgroups && mounts && cgroup_memory_find(cgroups, mounts, out);
}
