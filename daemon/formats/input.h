/* Reads a profile from a file or from stdin. Its content, not its name, tells its format. */
#pragma once

#include "daemon/profile/profile.h"

/* Zero it for the defaults. */
struct input_options {
	const char *sample_type; /* pprof: which of its values to take */
	const char *event;	 /* folded: the name of the event that it counts */
	u64 scale;		 /* folded: multiplies each count */
};

/* "-" is stdin. Fails with -EINVAL if the options don't suit the file. */
int input_read(const char *path, const struct input_options *options, struct profile **out,
	       struct error *err);
/* What to call @path in a message. */
const char *input_name(const char *path);
