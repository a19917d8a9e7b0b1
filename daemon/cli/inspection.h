/* What `memory` and `threads` share: one look at one process, which is then written as a report. */
#pragma once

#include <stdio.h>

#include "target/progress.h"
#include "daemon/capture/workers.h"
#include "daemon/cli/flags.h"

/* The flags that every such command has. Its own are switches, from FIRST_LONG_FLAG on. */
/* clang-format off */
#define INSPECTION_FLAGS \
	{ "pid", no_argument, NULL, 'p' }, /* as other commands have it before a pid */ \
	{ "file", required_argument, NULL, 'f' }, \
	{ "output", required_argument, NULL, 'o' }, \
	{ "help", no_argument, NULL, 'h' }
/* clang-format on */

struct inspection;

struct inspection_format {
	const char *name, *ending;
	void (*write)(FILE *out, const struct inspection *inspection);
};

struct inspection_type {
	const char *help;
	const struct option *flags;
	const struct inspection_format *formats; /* the default first, and a NULL name last */
	bool takes_any_ending;			 /* for the default format */
	bool counts_bytes;			 /* in its progress */
	/* Fails if the switches don't go together. It may be NULL. */
	int (*check)(const struct inspection *inspection, struct error *err);
	/* Runs on a worker. */
	int (*inspect)(struct inspection *inspection, struct error *err);
};

/* The first member of a command's state, which is static, since a stuck worker outlives the call.
 */
struct inspection {
	struct job job;
	const struct inspection_type *type;
	u32 pid;
	u32 switches; /* see inspection_has() */
	bool wants_help;
	const char *path, *format_name;
	const struct inspection_format *format;
	struct progress progress;
	struct error err; /* the worker's */
};

static inline bool inspection_has(const struct inspection *inspection, int flag)
{
	return inspection->switches >> (flag - FIRST_LONG_FLAG) & 1;
}

/* Runs the whole command, and returns its exit status. */
int inspection_run(struct inspection *inspection, const struct inspection_type *type, int argc,
		   char **argv);
