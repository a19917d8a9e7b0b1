/*
 * A place that a result is written to. A file is replaced in one step, by renaming a temporary
 * file over it, so a symlink there is replaced too. A stream (stdout, a device, a FIFO) is written
 * in place, unless another user may have laid it in our way.
 */
#pragma once

#include <stdbool.h>

#include "common/alloc.h"

struct destination;

/* Proves that @path can be written, and leaves nothing on disk. NULL or "-" is stdout. */
int destination_open(const char *path, struct destination **out, struct error *err);
void destination_free(struct destination *destination);
DEFINE_SCOPED(destination, struct destination *, destination_free)

bool destination_is_stream(const struct destination *destination);
bool destination_is_terminal(const struct destination *destination);

/* Stores what @produce prints. A closed pipe or a file size limit is an error, not a signal. */
int destination_write(struct destination *destination, void (*produce)(FILE *out, void *context),
		      void *context, struct error *err);
