/* With shapes_x86.S, a library that has a little of all that is looked for in one. */
#include <stddef.h>

void *imported(size_t size);
void *pool_take(size_t size) __asm__("_ZN4Pool4takeEm");

void *pool_take(size_t size)
{
	return imported(size + 1);
}

static void *(*choose(void))(size_t)
{
	return pool_take;
}

static void *chosen(size_t size) __attribute__((ifunc("choose")));

void *malloc(size_t size)
{
	return size ? chosen(size) : imported(1);
}

void free(void *block)
{
	imported((size_t)block);
}
