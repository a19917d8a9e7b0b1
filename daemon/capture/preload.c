#include "daemon/capture/preload.h"

#include <fcntl.h>
#include <libgen.h>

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

void preload_jvm_of(struct files *files, const char *program)
{
	static const char *const libraries[] = { "lib", "jre/lib/amd64", "lib/amd64" };
	SCOPED(free) char *launcher = resolve_program(program);
	const char *home = launcher ? dirname(dirname(launcher)) : NULL;
	SCOPED(fd) int root_fd = open("/", O_PATH | O_CLOEXEC);

	for (size_t i = 0; home && i < ARRAY_SIZE(libraries); i++) {
		SCOPED(free) char *path = xasprintf("%s/%s/server/libjvm.so", home, libraries[i]);
		int fd = open_regular_in_root(root_fd, path);
		struct file *file = fd < 0 ? NULL : files_open(files, fd, path);

		if (file)
			file_load(file, NULL);
		file_put(file);
	}
}
