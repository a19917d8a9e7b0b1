/* The timers that drive CPU sampling, one on each CPU that is online. */
#pragma once

#include "common/vec.h"
#include "include/types.h"

struct timers {
	VEC(int) fds;
	u64 period_ns;
};

/* Runs the BPF program @program_fd about every @interval_ns, and sets the true period. */
int timers_start(struct timers *timers, u64 interval_ns, int program_fd, struct error *err);
void timers_stop(struct timers *timers);
/* The time between ticks for which a user asks with @interval_ns. */
u64 timers_period_ns(u64 interval_ns);
