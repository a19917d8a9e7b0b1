/* Reads a command's flags with getopt_long, and words its errors. */
#pragma once

#include <getopt.h>

#include "common/error.h"

/* Flags without a short form take values from here on. */
#define FIRST_LONG_FLAG 256

typedef int flag_handler(int flag, const char *value, void *context, struct error *err);

/*
 * A flag whose value in @flags is a letter has that short form. Stops at "--" or the first other
 * word, and returns the index of what follows, or -EINVAL.
 */
int flags_parse(int argc, char **argv, const struct option *flags, flag_handler *handle,
		void *context, struct error *err);
