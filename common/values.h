/* The numbers that users type. Each fails with -EINVAL and a message that names @flag. */
#pragma once

#include <stddef.h>

#include "common/error.h"
#include "include/types.h"

/* "250us", "10ms", "1.5s", "2m", "1h". A bare number is in @bare_unit_ns; if that is 0, only 0 is.
 */
int value_duration(const char *flag, const char *text, u64 bare_unit_ns, u64 *ns,
		   struct error *err);
/* "4096", "64k", "1.5MiB". */
int value_bytes(const char *flag, const char *text, u64 *bytes, struct error *err);
/* "10%", "2.5": a number of percent above 0, as a share. "off" gives 0. */
int value_budget(const char *flag, const char *text, double *share, struct error *err);
int value_pid(const char *text, u32 *pid, struct error *err);
/* Adds those of "12,34 56" that are new to the @count pids at @pids, which has room for @limit. */
int value_pids(const char *text, u32 *pids, size_t *count, size_t limit, struct error *err);
