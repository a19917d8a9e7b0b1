/*
 * Allocation and scoped cleanup. Every size that a target controls is checked against a limit
 * before it gets here, so running out of memory is not an input error: it ends the program.
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/error.h"

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* `SCOPED(fd) int fd = open(...)` runs scoped_fd(&fd) when the variable leaves its scope. */
#define SCOPED(kind) __attribute__((cleanup(scoped_##kind)))

/* Defines SCOPED(@kind) for pointers of @type, which @release frees unless they are NULL. */
#define DEFINE_SCOPED(kind, type, release)                    \
	static inline void scoped_##kind(typeof(type) *owner) \
	{                                                     \
		if (*owner)                                   \
			release(*owner);                      \
	}

/* Hands a scoped pointer or descriptor to a new owner. */
#define MOVE(pointer)                               \
	({                                          \
		typeof(pointer) moved_ = (pointer); \
		(pointer) = NULL;                   \
		moved_;                             \
	})
#define MOVE_FD(fd)                \
	({                         \
		int moved_ = (fd); \
		(fd) = -1;         \
		moved_;            \
	})

static inline void scoped_free(void *owner)
{
	free(*(void **)owner);
}

static inline void scoped_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_SCOPED(file, FILE *, fclose)
DEFINE_SCOPED(dir, DIR *, closedir)
