#include "common/folders.h"

#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"

#define PARENT_MODE 0755

int folders_make(const char *path, mode_t mode)
{
	SCOPED(free) char *copy = xstrdup(path);

	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = 0;
		mkdir(copy, PARENT_MODE);
		*slash = '/';
	}
	return mkdir(path, mode) < 0 && errno != EEXIST ? -1 : 0;
}
