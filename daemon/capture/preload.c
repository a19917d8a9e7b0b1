#include "daemon/capture/preload.h"

#include <fcntl.h>
#include <libgen.h>

#include "common/text.h"

static char *resolve_program(const char *program)
{
	SCOPED(free) char *folders = xstrdup(getenv("PATH") ?: "");
	char *rest = folders;

	if (strchr(program, '/'))
		return realpath(program, NULL);
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		SCOPED(free) char *path = xasprintf("%s/%s", folder, program);

		if (access(path, X_OK) == 0)
			return realpath(path, NULL);
	}
	return NULL;
}

/* Returns whether @program is in a JDK. */
static bool preload_beside(struct files *files, const char *program)
{
	static const char *const libraries[] = { "lib", "jre/lib/amd64", "lib/amd64" };
	SCOPED(free) char *launcher = resolve_program(program);
	const char *home = launcher ? dirname(dirname(launcher)) : NULL;
	SCOPED(fd) int root_fd = open("/", O_PATH | O_CLOEXEC);
	bool is_found = false;

	for (size_t i = 0; home && i < ARRAY_SIZE(libraries); i++) {
		SCOPED(free) char *path = xasprintf("%s/%s/server/libjvm.so", home, libraries[i]);
		int fd = open_regular_in_root(root_fd, path);
		struct file *file = fd < 0 ? NULL : files_open(files, fd, path);

		if (file)
			file_load(file, NULL);
		is_found |= file != NULL;
		file_put(file);
	}
	return is_found;
}

void preload_jvm_of(struct files *files, char *const *command, bool expects_jvm)
{
	if (preload_beside(files, *command) || !expects_jvm)
		return;
	/* As in `taskset -c 0 /opt/jdk/bin/java`. */
	while (*++command)
		if ((strcmp(*command, "java") == 0 || text_ends_with(*command, "/java")) &&
		    preload_beside(files, *command))
			return;

	const char *home = getenv("JAVA_HOME");
	SCOPED(free) char *chosen = home ? xasprintf("%s/bin/java", home) : NULL;

	/* Start scripts take one of these two. */
	if (chosen)
		preload_beside(files, chosen);
	preload_beside(files, "java");
}
