#include "target/thread_search.h"

#include <dirent.h>
#include <string.h>

#include "common/alloc.h"

/* More than come before a JVM's own first threads, which follow its collector's. */
#define MAX_SEARCHED_THREADS 4096

/* Whether the thread's status has a line for @key whose last column is @value. */
static bool has_status(u32 pid, const char *tid, const char *key, const char *value)
{
	SCOPED(free) char *path = xasprintf("/proc/%u/task/%s/status", pid, tid);
	SCOPED(file) FILE *status = fopen(path, "re");
	char line[512];

	while (status && fgets(line, sizeof(line), status)) {
		const char *tab = strrchr(line, '\t');

		line[strcspn(line, "\n")] = '\0';
		if (tab && strncmp(line, key, strlen(key)) == 0)
			return strcmp(tab + 1, value) == 0;
	}
	return false;
}

/* The kernel lists threads in the order in which they were made. */
static u32 find(u32 pid, const char *key, const char *value)
{
	SCOPED(free) char *path = xasprintf("/proc/%u/task", pid);
	SCOPED(dir) DIR *tasks = opendir(path);
	const struct dirent *entry;

	for (int i = 0; tasks && i < MAX_SEARCHED_THREADS && (entry = readdir(tasks)); i++)
		if (entry->d_name[0] != '.' && has_status(pid, entry->d_name, key, value))
			return strtoul(entry->d_name, NULL, 10);
	return 0;
}

u32 target_thread_named(const struct target *target, const char *name)
{
	return find(target->pid, "Name:", name);
}

u32 target_thread_known_as(const struct target *target, u32 own_tid)
{
	SCOPED(free) char *text = xasprintf("%u", own_tid);

	return find(target->pid, "NSpid:", text);
}
