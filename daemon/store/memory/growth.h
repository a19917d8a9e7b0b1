/* Which part of each JVM's memory grew, and since when. */
#pragma once

#include "daemon/store/memory/trajectory.h"

struct jvm_growth {
	const struct series *series;
	size_t unlike_count; /* of readings that are left out, since they split the parts otherwise
			      */
	u64 caveats;	     /* of any that is kept */
	struct trajectory parts[FIGURE_RESIDENT + 1];
	enum figure leader; /* the part that grew most, or FIGURE_COUNT if none is notable */

	/* These are for the caller to fill in. */
	bool is_alive;
	u64 census_unix_ms; /* of its last census, or 0 */
};

/* It is 0 if no part leads. */
s64 growth_of_leader(const struct jvm_growth *jvm);

struct growth_report {
	VEC(struct jvm_growth) jvms; /* the one whose leader grew most comes first */
	u64 since_unix_ms, until_unix_ms;
	json_t *notes;
};

/* Puts the readings of @set in order, and borrows them. */
void growth_report_init(struct growth_report *report, struct series_set *set);
void scoped_growth_report(struct growth_report *report);
