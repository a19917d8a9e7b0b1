/*
 * A file's index of processes: each one's value and pauses in each second. With it, a timeline that
 * is filtered, or split by service, need not read any stacks. docs/store.md has the format.
 */
#pragma once

#include "common/reader.h"
#include "daemon/store/seconds.h"

#define PROCESS_INDEX_MAX_BYTES (64 << 20)

struct row_value {
	u64 row; /* in the index of seconds; 0 if that has no rows */
	u64 value;
};

/* The pauses of one JVM that began in one second, or in any other step of time. */
struct pause_group {
	u64 unix_ms; /* when the longest began */
	u64 longest_us, paused_us, count;
};

void pause_group_add(struct pause_group *sum, const struct pause_group *more);

/* A cursor over the processes. Zero it to start. */
struct process_index {
	u8 *bytes;
	struct reader in;
	u32 pause_gaps; /* see enum pause_gap */

	/* These are of the current process. Lost weight has no pid and no name. */
	struct profile_origin origin;
	struct label_set labels;
	VEC(struct row_value) values;
	VEC(struct pause_group) pauses;
};

void scoped_process_index(struct process_index *index);

/* @seconds has the rows of @profile, or none. The caller frees it. */
u8 *process_index_encode(const struct profile *profile, const struct seconds *seconds,
			 size_t *size);
/* Takes @bytes over. False unless they are well formed, fit @seconds, and add up to @total. */
bool process_index_open(struct process_index *index, u8 *bytes, size_t size,
			const struct seconds *seconds, u64 total);
/* Moves to the first process, and then to each next one. False at the end. */
bool process_index_next(struct process_index *index);
