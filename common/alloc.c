#include "common/alloc.h"

#include <stdarg.h>
#include <string.h>

static void *require(void *memory)
{
	if (memory)
		return memory;
	fputs("mixstack: out of memory\n", stderr);
	_exit(1);
}

void *xcalloc(size_t count, size_t size)
{
	return require(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return require(reallocarray(old, count ?: 1, size ?: 1));
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = require(malloc(size ?: 1));

	return size ? memcpy(copy, bytes, size) : copy;
}

char *xstrdup(const char *text)
{
	return require(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return require(length < 0 ? NULL : text);
}
