/* How a stack's live memory changed over a capture, and what that says of it. */
#pragma once

#include "include/types.h"

#define TREND_POINTS 32

/* Point i of every series in a profile is at i * step_ns from the start. */
struct trend_scale {
	u64 step_ns;
	u32 points;
};

/* Everything here but the lifetime adds up, so that stacks can merge before they are judged. */
struct trend {
	u64 live_bytes[TREND_POINTS];
	u64 final_bytes;
	u64 born_bytes;	    /* freed since, or not */
	u64 unproven_bytes; /* of the final ones, those whose free could have been missed */
	double age_sum, age_square_sum;	  /* in seconds, over the final bytes */
	u64 mapped_bytes, resident_bytes; /* of mappings; 0 for blocks */
	u64 lifetime_ns; /* until its last process died or the capture ended; 0 if unknown */
};

/* In the order of interest. */
enum verdict {
	VERDICT_GROWING,
	VERDICT_SUSPECT, /* its blocks outlive the stretches in which frees were watched */
	VERDICT_LEVEL,
	VERDICT_TRANSIENT,
};

struct judgement {
	enum verdict verdict;
	double bytes_per_second; /* if it is growing */
	double mean_age_seconds;
	double kept_share; /* of the bytes that were born */
};

void trend_add(struct trend *sum, const struct trend *part);
struct judgement trend_judge(const struct trend *trend, struct trend_scale scale, u64 duration_ns);
/*
 * The rate at which many mappings grow, or 0. What is resident in them is read only now and then,
 * so their series can lag by seconds, but the time at which each was made is exact.
 */
double trend_rate_of_mappings(const struct trend *trend, u64 count, u64 duration_ns);
const char *verdict_name(enum verdict verdict);
