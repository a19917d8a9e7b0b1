/* Picks samples from a store. The command line and HTTP both ask through this. */
#pragma once

#include "daemon/store/store.h"

#define QUERY_MAX_PIDS 64

/* Zero it for all CPU samples. A sample has to pass each filter that is set. */
struct query {
	enum profile_event event;
	u64 since_unix_ns;
	u64 until_unix_ns; /* 0: no end */
	u32 pids[QUERY_MAX_PIDS];
	size_t pid_count;
	/* These are borrowed. */
	const char *comm;      /* the process's whole name */
	const char *name;      /* a pattern for its name or main class */
	const char *unit;      /* ".service" may be left out */
	const char *container; /* the start of its id */
};

/*
 * Sets event, since, until, pid, comm, name, unit or container from what a user typed. Returns 1, 0
 * if @key is none of those, or -EINVAL. Relative times count back from @now_unix_ns.
 */
int query_set(struct query *query, const char *key, const char *value, u64 now_unix_ns,
	      struct error *err);

/*
 * The sum of the windows that overlap the range; for leaks, the newest report that has a match.
 * Notes in the result name damaged files. Fails with -ENODATA if the range holds no window, and
 * with -EINVAL if it ends before it begins.
 */
int query_run(const struct store *store, const struct query *query, struct profile **out,
	      struct error *err);

/* Whether @entry is of the query's event, and overlaps its range. */
bool query_covers(const struct query *query, const struct store_entry *entry);
bool query_has_filter(const struct query *query);
/* One file's samples that pass the filters. Fails as store_read() does. */
int query_read(const struct store *store, const struct query *query,
	       const struct store_entry *entry, struct profile **out, struct error *err);
