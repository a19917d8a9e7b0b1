/* When one set of probes was in place, which says how many blocks a caught one stands for. */
#pragma once

#include "include/types.h"

#define COVERAGE_SLOTS 512
#define REMEMBERED_BURSTS 64

struct burst {
	u64 begin_ns, end_ns; /* the end is 0 while it lasts */
	bool sees_frees;
};

struct coverage {
	u64 start_ns, slot_ns;	   /* slots get longer as the capture does */
	u64 on_ns[COVERAGE_SLOTS]; /* of the bursts that are over */
	u64 burst_count;
	struct burst bursts[REMEMBERED_BURSTS]; /* the latest, as a ring */
	u64 first_pause_ns;			/* 0 if there was none */
	u64 held_back_count; /* of the bursts, those that kept threads from their own pace */
};

/* The probes are out until the first resume. */
void coverage_init(struct coverage *coverage, u64 time_ns);
void coverage_resume(struct coverage *coverage, u64 time_ns, bool sees_frees);
void coverage_pause(struct coverage *coverage, u64 time_ns);

/* The share of the time from @begin_ns to @end_ns in which they were in place. */
double coverage_share(const struct coverage *coverage, u64 begin_ns, u64 end_ns);
/* The same for the seconds around @time_ns, but none after @now_ns. It is never 0. */
double coverage_around(const struct coverage *coverage, u64 time_ns, u64 now_ns);
/* When the probes were last in place, which is UINT64_MAX if they still are. */
u64 coverage_last_ns(const struct coverage *coverage);
/* Whether the bursts saw whole requests at the threads' own pace. */
bool coverage_is_unhurried(const struct coverage *coverage);
/* For a @time_ns that is recent, or before the first pause. */
bool coverage_saw_frees(const struct coverage *coverage, u64 time_ns);
