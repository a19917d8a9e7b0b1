/*
 * Estimates how much a lane allocated while it was paused, from its bursts. Probes slow a thread,
 * so a burst sees fewer calls than the same time would have had without them.
 */
#pragma once

#include "include/types.h"

struct burst_calls {
	u64 calls, bytes;
	u64 end_ns, open_ns;
	u64 spent_ns;
	u64 cpu_bound_ns; /* of that, on threads that seldom sleep */
	u64 crowded_ns;	  /* of that, in hits with next to no work between them */
	u64 queued_ns;	  /* that threads waited for a CPU, between their calls */
	u64 lag_ns;	  /* what the thread that ended it had lost since it last slept */
	u32 cpus;	  /* that were hit */
	bool is_spare;	  /* it probed frees, and other bursts of its lane do not */
	/* If one thread's true rate is known: its part of the calls, and its calls in a ns. */
	bool is_paced;
	u64 paced_calls;
	double paced_rate;
};

/* Whether the traps took so much of a thread's time that it fell behind. */
bool burst_is_saturated(const struct burst_calls *burst);
/* Whether its rate is only a lower bound, for that reason or since no CPU had time for them. */
bool burst_is_held_back(const struct burst_calls *burst);

/* Some bursts in a row, which stand for all the time from the first's pause to the last's end. */
struct burst_batch {
	u32 count;
	double calls, bytes, saturated_calls;
	u64 unslowed_ns; /* in which the target would have made those calls */
	u64 span_ns;
};

struct call_estimate {
	double calls, bytes;
	double least_calls; /* of those, what is only a lower bound */
};

/*
 * Bursts are longer when the load is lower, so a batch in which the load changed gives too little.
 * This counts the calls again, but only next to two bursts in a row that agree on the rate.
 */
struct steady_count {
	double calls;
	struct burst_batch latest;
	bool latest_agreed; /* with the one before it */
};

/* Zero it to start. */
struct call_rate {
	struct call_estimate settled;
	struct steady_count steady;
	struct burst_batch last, busy, quiet; /* in the order of time; the first is settled */
	u64 until_ns;			      /* what they cover; 0 unless the lane is paused */
	bool has_paced_burst;
};

void call_rate_pause(struct call_rate *rate, u64 time_ns);
/* @is_quiet says that it may be the start of a quiet time, which is then kept apart. */
void call_rate_add_burst(struct call_rate *rate, const struct burst_calls *burst, bool is_quiet);
/* So much of the pause was no part of the capture, since mixstack was stopped. */
void call_rate_skip(struct call_rate *rate, u64 skipped_ns, u64 time_ns);
void call_rate_end_pause(struct call_rate *rate, u64 time_ns);
/* The calls in a nanosecond of its last busy bursts. 0 if there were too few to tell. */
double call_rate_of_late(const struct call_rate *rate);
/* For all the pauses up to @time_ns, with their bursts. */
struct call_estimate call_rate_estimate(const struct call_rate *rate, u64 time_ns);
