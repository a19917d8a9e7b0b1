/* What each JVM did over a range of time: how its memory grew, and when it paused. */
#pragma once

#include "daemon/store/memory_query.h"
#include "daemon/store/process_index.h"

#define JVM_HISTORY_STEPS 400
#define JVM_HISTORY_MAX_JVMS 4096

struct jvm_story {
	struct jvm_run run;		 /* without an id or a start, if it has no readings */
	const struct jvm_growth *growth; /* NULL if it has none */
	VEC(struct pause_group) pauses;	 /* about one for each step */
	struct pause_group all_pauses;
};

/* Zero it to start. */
struct jvm_history {
	VEC(struct jvm_story) jvms; /* by growth, and then by the longest pause */
	u64 step_ms;
	bool lacks_pauses; /* some were not recorded, or can't be read */
	struct series_set readings;
	struct growth_report report; /* its notes are NULL if there are no readings */
};

void scoped_jvm_history(struct jvm_history *history);

/* @query's range must have an end. Fails as indexed_files_visit() and filter_check() do. */
int jvm_history_read(struct jvm_history *history, const struct store *store,
		     const struct query *query, struct error *err);
