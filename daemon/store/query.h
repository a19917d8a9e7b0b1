/* Picks samples from a store. The command line and HTTP both ask through this. */
#pragma once

#include "daemon/store/store.h"

#define QUERY_MAX_PIDS 64
#define QUERY_MAX_WORDS 16
#define QUERY_WORD_BYTES 256
/* A merge that removes a file under a query makes it start over. They come a minute apart. */
#define QUERY_MAX_ATTEMPTS 20
/* A pause or a wait is stored when it ends. Files are searched for so long after the range. */
#define QUERY_HOLDUP_SEARCH_NS (600 * NS_PER_S)

enum query_filter {
	FILTER_COMM,	  /* the process's whole name */
	FILTER_NAME,	  /* a pattern for its name or main class */
	FILTER_UNIT,	  /* ".service" may be left out */
	FILTER_CONTAINER, /* the start of its id */
	FILTER_SERVICE,	  /* its service's whole name */
	FILTER_PROCESS,	  /* any of the ways in which results and the page name it */
	FILTER_COUNT,
};

/* A sample passes if any of them matches. */
struct query_words {
	char items[QUERY_MAX_WORDS][QUERY_WORD_BYTES];
	size_t count;
};

/* Zero it for all CPU samples. A sample has to pass each filter that is set. */
struct query {
	enum profile_event event;
	u64 since_unix_ns;
	u64 until_unix_ns; /* 0: no end */
	u32 pids[QUERY_MAX_PIDS];
	size_t pid_count;
	struct query_words filters[FILTER_COUNT];
	u64 report_id;		/* the first number of the one file that is wanted, or 0 */
	const char *until_text; /* borrowed */
	bool keeps_times;	/* so the result has a log, if any of its windows has */
	/* If it is set, any thread may ask it whether @asker has left. */
	bool (*is_abandoned)(const void *asker);
	const void *asker;
};

/*
 * Sets event, since, until, pid or one of the other filters from what a user typed. Returns 1, 0
 * if @key is none of those, or -EINVAL. Relative times count back from @now_unix_ns.
 */
int query_set(struct query *query, const char *key, const char *value, u64 now_unix_ns,
	      struct error *err);

/*
 * The sum of the seconds that overlap the range, or of whole windows where those have no times. For
 * leaks it is the newest report that has a match, unless that is a stub. Notes in the result name
 * damaged files. Fails with -ENODATA if the range holds no window, with -EINVAL if it ends before
 * it begins, and as query_check_wanted() does.
 */
int query_run(const struct store *store, const struct query *query, struct profile **out,
	      struct error *err);

/* Fails with -EINVAL if the range ends before it begins. */
int query_check_range(const struct query *query, struct error *err);
/* Makes the range take all of each second that it touches. */
void query_widen_to_seconds(struct query *query);
/* Whether a query can go on without a file whose reading failed so. */
bool query_can_leave_out(const struct error *err);
/* Fails with -ECANCELED once the query is abandoned. */
int query_check_wanted(const struct query *query, struct error *err);
/* Whether @entry is of the query's event, and overlaps its range. */
bool query_covers(const struct query *query, const struct store_entry *entry);
const char *query_filter_key(enum query_filter filter);
bool query_has_filter(const struct query *query);
/* One file's samples that pass the filters, whatever the range. Fails as store_read() does. */
int query_read(const struct store *store, const struct query *query,
	       const struct store_entry *entry, struct profile **out, struct error *err);
