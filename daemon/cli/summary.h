/* What a capture tells the user on stderr: that it has begun, how it goes, and how it went. */
#pragma once

#include "daemon/capture/session.h"
#include "daemon/profile/view.h"

#define SUMMARY_PROGRESS_NS (500 * NS_PER_MS)

struct own_cost {
	u64 cpu_ns, resident_bytes;
	u64 walking_ns, walk_count; /* in the kernel */
};

void summary_print_start(const struct profile_info *info, const struct capture_options *options);
void summary_print_start_of(const char *target, const char *events,
			    const struct capture_options *options);
/* Says so the first time that leak tracing backs off, and each way in which it does. */
void summary_print_backoff(struct session_progress progress);
void summary_print_progress(const struct profile_info *info, struct session_progress progress);
/* Of this process so far. @profile may be NULL. */
struct own_cost summary_own_cost(const struct profile *profile, u64 walking_ns);
void summary_print_result(const struct profile *profile, const struct view_options *options,
			  const struct own_cost *cost);
/* The pauses and the throttling, which all profiles of one capture share. */
void summary_print_pauses(const struct profile *profile);
void summary_print_cost(const struct own_cost *cost);
