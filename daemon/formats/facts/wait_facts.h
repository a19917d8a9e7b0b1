/* The longest waits as the text report and the page tell them: in groups of those that are alike.
 */
#pragma once

#include "daemon/profile/view.h"

#define WAIT_PLACE_FRAMES 5

/* The frames that say most about a stack, the innermost first. */
struct wait_place {
	const char *names[WAIT_PLACE_FRAMES];
	u32 count;
};

struct wait_group {
	VEC(const struct view_wait *) waits; /* the longest first */
	const char *awaited;		     /* the lock's class, or the run queue; or NULL */
	struct wait_place place, holder_place;
};

typedef VEC(struct wait_group) wait_group_list;

/* In the order of their longest waits, with the routine ones last. */
wait_group_list wait_groups_of(const struct view *view);
void scoped_wait_groups(wait_group_list *groups);

/* The caller frees each of these. The first three tell of the group's longest wait. */

/* "301 ms from 14:05:09.120 (7.0 s in)" */
char *wait_fact_time(const struct view *view, const struct wait_group *group);
/* "\"worker-1\" (tid 12) waited for a lock of class app/Config" */
char *wait_fact_waiter(const struct view *view, const struct wait_group *group);
/* NULL unless it is for a lock. */
char *wait_fact_holder(const struct wait_group *group);
/* "2 more waits at the same time. 1 more stall like it: ...", or NULL if it has no other wait. */
char *wait_fact_others(const struct view *view, const struct wait_group *group);
/* NULL unless the list had no room for some. */
char *wait_fact_dropped(const struct view *view);
