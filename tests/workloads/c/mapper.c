/* Maps and unmaps known amounts of memory. A command takes a number of mappings and their size. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "commands.h"
#include "keep_frame.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static inline __attribute__((always_inline)) char *checked(void *mapping)
{
	if (mapping == MAP_FAILED)
		err(EXIT_FAILURE, "map memory");
	return mapping;
}

#define MAP(size, protection, flags) checked(mmap(NULL, size, protection, flags, -1, 0))

static KEEP_FRAME void keep_mapped(long count, long size)
{
	for (long i = 0; i < count; i++)
		memset(MAP(size, READ_WRITE, ANONYMOUS), 1, size);
}

/* Of four quarters, the second and the last are unmapped. */
static KEEP_FRAME void keep_half(long count, long size)
{
	for (long i = 0; i < count; i++) {
		char *mapping = MAP(size, READ_WRITE, ANONYMOUS);

		munmap(mapping + size / 4, size / 4);
		munmap(mapping + size / 4 * 3, size / 4);
	}
}

static KEEP_FRAME void keep_remapped(long count, long size)
{
	for (long i = 0; i < count; i++)
		checked(mremap(MAP(size / 4, READ_WRITE, ANONYMOUS), size / 4, size,
			       MREMAP_MAYMOVE));
}

/* It uses a quarter. */
static KEEP_FRAME void keep_reserved(long count, long size)
{
	for (long i = 0; i < count; i++) {
		char *mapping = MAP(size, PROT_NONE, ANONYMOUS);

		mprotect(mapping, size / 4, READ_WRITE);
		memset(mapping, 1, size / 4);
	}
}

static void *sleep_for_good(void *unused)
{
	pause();
	return NULL;
}

static KEEP_FRAME void keep_threads(long count, long size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, size);
	for (long i = 0; i < count; i++)
		if (pthread_create(&thread, &attributes, sleep_for_good, NULL) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
}

static KEEP_FRAME void tidy_unmapped(long count, long size)
{
	for (long i = 0; i < count; i++)
		munmap(MAP(size, READ_WRITE, ANONYMOUS), size);
}

static KEEP_FRAME void tidy_by_system_call(long count, long size)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_munmap, MAP(size, READ_WRITE, ANONYMOUS), size);
}

static KEEP_FRAME void tidy_files(long count, long size)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	for (long i = 0; i < count; i++)
		checked(mmap(MAP(size, READ_WRITE, ANONYMOUS), size, PROT_READ,
			     MAP_PRIVATE | MAP_FIXED, fd, 0));
	close(fd);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "keep_mapped", keep_mapped },
		{ "keep_half", keep_half },
		{ "keep_remapped", keep_remapped },
		{ "keep_reserved", keep_reserved },
		{ "keep_threads", keep_threads },
		{ "tidy_unmapped", tidy_unmapped },
		{ "tidy_by_system_call", tidy_by_system_call },
		{ "tidy_files", tidy_files },
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
