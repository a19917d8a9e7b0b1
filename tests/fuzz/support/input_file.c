#include "tests/fuzz/support/input_file.h"

#include <sys/mman.h>

#include "common/alloc.h"
#include "tests/fuzz/support/property.h"

int input_file_new(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	PROPERTY(write(fd, bytes, size) == (ssize_t)size);
	return fd;
}

struct short_text input_file_path(int fd)
{
	struct short_text path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

char *input_file_text(const void *bytes, size_t size)
{
	return memcpy(xcalloc(size + 1, 1), bytes, size);
}
