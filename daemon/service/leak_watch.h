/* Traces each target whose memory keeps growing, one at a time, and stores the reports. */
#pragma once

#include "common/vec.h"
#include "daemon/service/child.h"
#include "daemon/service/history.h"

struct suspect {
	struct growth_finding finding;
	int pid_fd;
};

/* Set the first two, and zero the rest. */
struct leak_watch {
	struct history *history;
	struct status *status;

	struct order order;
	struct child *watcher, *tracer;
	u64 restart_at_ns;
	VEC(struct suspect) suspects; /* the first is being traced, if any is */
	u64 first_number;	      /* of that trace's reports */
};

/* If anything that it depends on has changed, it starts over. */
void leak_watch_apply(struct leak_watch *watch, const struct config *config);
void leak_watch_tend(struct leak_watch *watch);
/* Stores the report of a trace that is under way. */
void leak_watch_stop(struct leak_watch *watch);
