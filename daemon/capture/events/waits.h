/* Joins one process's waits to their stacks, which may be named before or after their time comes.
 */
#pragma once

#include "daemon/capture/events/estimates.h"
#include "daemon/capture/naming.h"

struct waits {
	struct naming *naming;
	const struct labels *labels;
	u64 *unplaced_value; /* shared: time that has come, and is not yet in the collector */
	bool splits_queue;   /* time on the run queue gets a leaf of its own */

	struct wait *by_id;
	struct estimates estimates;
	u64 next_purge_ns;
};

void waits_init(struct waits *waits, struct naming *naming, const struct labels *labels,
		u64 *unplaced_value, bool splits_queue);
/* The stack is the one that has just been named. */
void waits_take_stack(struct waits *waits, const struct stack_record *record);
/* Its stack can't be had. With @counts, its time is lost; otherwise that is of no interest. */
void waits_give_up(struct waits *waits, const struct stack_record *record, bool counts);
void waits_take_time(struct waits *waits, const struct wait_record *record);
void waits_clear(struct waits *waits);
