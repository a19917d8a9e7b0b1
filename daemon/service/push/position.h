/* How far pushing has come, kept in a file in the store's folder. */
#pragma once

#include "common/error.h"
#include "include/types.h"

#define POSITION_NAME "push-position"

struct position {
	u64 number;	 /* windows up to it were sent or given up on */
	u64 open_number; /* the last number of a file that is partly sent, or 0 */
	u64 open_parts;	 /* how many of its parts are done */
};

/* Fails with -ENOENT if there is none. */
int position_read(int folder_fd, struct position *out, struct error *err);
int position_write(int folder_fd, const struct position *position, struct error *err);
