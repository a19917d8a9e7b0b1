#include "tests/unit/support/fixture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>

#include "tests/unit/support/unit.h"

char *fixture_path(const char *name)
{
	SCOPED(free) char *self = realpath("/proc/self/exe", NULL);

	return xasprintf("%s/%s", dirname(self), name);
}

void *fixture_address(const char *symbol)
{
	SCOPED(free) char *path = fixture_path(FIXTURE);
	void *address = dlsym(dlopen(path, RTLD_LAZY), symbol);

	if (!address)
		fail_msg("%s", dlerror());
	return address;
}

u64 fixture_vaddr(const char *symbol)
{
	Dl_info info;

	assert_true(dladdr(fixture_address("shape_outer"), &info));
	return (u64)fixture_address(symbol) - (u64)info.dli_fbase;
}

u8 *fixture_bytes(const char *name, size_t *size)
{
	SCOPED(free) char *path = fixture_path(name);
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	assert_true(fd >= 0);
	*size = lseek(fd, 0, SEEK_END);

	u8 *bytes = xcalloc(*size, 1);

	assert_int_equal(pread(fd, bytes, *size, 0), *size);
	return bytes;
}

int fixture_file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("fixture", MFD_CLOEXEC);

	assert_int_equal(write(fd, bytes, size), size);
	return fd;
}

struct module *fixture_module_of(const void *bytes, size_t size)
{
	struct module *module = NULL;
	struct error err;

	if (module_open(fixture_file_of(bytes, size), "/lib/fixture", &module, &err) == 0)
		module_load(module, -1);
	return module;
}

struct module *fixture_module(const char *name)
{
	size_t size;
	SCOPED(free) u8 *bytes = fixture_bytes(name, &size);
	struct module *module = fixture_module_of(bytes, size);

	assert_non_null(module);
	return module;
}

const char *fixture_name_at(const struct module *module, u64 vaddr)
{
	static char name[MAX_NAME_BYTES];

	module_name_at(module, vaddr, name);
	return name;
}
