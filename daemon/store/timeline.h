/*
 * One event over a range of time, split by service. An amount is CPU time in nanoseconds, or else
 * the event's own value: nanoseconds or bytes.
 */
#pragma once

#include "daemon/store/name_tally.h"
#include "daemon/store/query.h"

#define TIMELINE_POINTS_ACROSS 1000
#define TIMELINE_MAX_MEMBERS 8

/* Neighbouring seconds, or windows that have no times, with no gap between them. */
struct timeline_point {
	u64 start_unix_ns, end_unix_ns;
	u64 sampled_ns;
	double amount;
	double peak_rate; /* the amount for each nanosecond, in its busiest second */
	u64 peak_unix_ns;
};

struct timeline_member {
	u32 pid;
	char *name, *main_class;
	double amount;
};

struct point_amount {
	size_t point;
	double amount;
};

/* What one service, or one process, adds to the timeline. */
struct timeline_band {
	char *service;
	VEC(struct timeline_member) members; /* its busiest processes, the busiest first */
	bool has_more_members;
	VEC(struct point_amount) amounts; /* a point may be there more than once */
};

enum timeline_names {
	NAMES_OF_SERVICES,
	NAMES_OF_JVMS,	    /* "com.shop.Main (pid 7)" */
	NAMES_OF_PROCESSES, /* and main classes */
	NAMES_OF_UNITS,
	NAMES_OF_CONTAINERS,
	NAMES_KIND_COUNT
};

/* Zero all but the first to start. */
struct timeline {
	bool is_by_process; /* so a band is one process, and not one service */
	VEC(struct timeline_point) points;
	struct name_tally ranking; /* of the bands, whose indexes are the ids */
	VEC(struct timeline_band) bands;
	struct name_tally names[NAMES_KIND_COUNT]; /* ranked; filters don't affect them */
	int unreadable_files;
};

void scoped_timeline(struct timeline *timeline);

/*
 * Takes each whole second that @query's range touches, which must have an end. Fails as
 * indexed_files_visit() and filter_check() do.
 */
int timeline_read(struct timeline *timeline, const struct store *store,
		  const struct store_listing *listing, const struct query *query,
		  struct error *err);
/* All the points as one. Its figures are the same however long a range they were part of. */
struct timeline_point timeline_total(const struct timeline *timeline);
