/*
 * A file's index of seconds. It comes before the profile, so that a timeline or a plan of merges
 * need not read that. It also says which seconds of a merged file were recorded.
 */
#pragma once

#include "common/vec.h"
#include "daemon/profile/profile.h"

/* A merged file has an hour, and the ends of its first and last window. */
#define SECONDS_MAX_ROWS (4 * 3600)

struct second {
	u64 unix_s;
	u64 recorded_ns; /* over a second where two captures overlap */
	u64 value;
};

/* What a file has beside its stacks. A merge has room for only so many of each. */
struct seconds_load {
	u64 log_entries, long_waits, pauses;
};

/* Zero it to start. A file whose samples have no times has no rows. */
struct seconds {
	struct seconds_load load;
	u64 first_holdup_unix_ns; /* when its earliest pause or long wait began; 0 if it has none */
	VEC(struct second) rows;  /* in the order of time */
};

static inline void scoped_seconds(struct seconds *seconds)
{
	vec_free(&seconds->rows);
}

/* Counts a window's time as recorded. */
void seconds_add_window(struct seconds *seconds, const struct profile_info *window);
/* The same for all that @part counts. */
void seconds_add(struct seconds *seconds, const struct seconds *part);
/* From the row @first up to the row @end. */
struct row_range {
	size_t first, end;
};

/* Adds the value of @entry to the rows, of which there must be some. Returns those that it touched.
 */
struct row_range seconds_add_entry(struct seconds *seconds, const struct timed_sample *entry);
/* Sets all but the recorded time from @profile. Drops the rows if that has no log. */
void seconds_describe(struct seconds *seconds, const struct profile *profile);

/* The caller frees it. */
u8 *seconds_encode(const struct seconds *seconds, size_t *size);
size_t seconds_max_bytes(void);
/* Fails with -EBADMSG. */
int seconds_decode(const u8 *bytes, size_t size, struct seconds *out, struct error *err);
