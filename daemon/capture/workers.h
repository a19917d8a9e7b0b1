/*
 * Threads for work that may block on a target. Jobs on one strand run one at a time, in order, so
 * a target that never answers stalls its own strand and no other. A user can start any number of
 * such targets, so each user's strands get only a share of the threads.
 */
#pragma once

#include "include/types.h"

#define MAX_WORKERS 256
#define MAX_WORKERS_PER_USER 64

struct workers;
struct strand;
struct share;

/* Embed it first in a larger struct. @run owns the job. */
struct job {
	void (*run)(struct job *);
	struct job *prev, *next;
};

/* The threads are never joined, since one may be stuck; they end with the program. */
struct workers *workers_new(void);
/* Starts the jobs that were posted. Posting many and waking once saves context switches. */
void workers_wake(struct workers *workers);
/*
 * The same, but if all are idle, one worker takes every job, which is cheaper. It may get stuck, so
 * this returns whether urgent jobs are then behind it, and the call should be repeated soon.
 */
bool workers_wake_gently(struct workers *workers, bool is_urgent);
/* Waits until no job is left, for at most @timeout_ns. Returns whether that happened. */
bool workers_drain(struct workers *workers, u64 timeout_ns);
u64 workers_finished_jobs(struct workers *workers);

/* A share lives as long as the workers. The second is for work that is for no one target. */
struct share *workers_share(struct workers *workers, u32 uid);
struct share *workers_own_share(struct workers *workers);
/* A counter for the memory that the share's waiting jobs hold, which their posters keep. */
size_t *share_backlog_bytes(struct share *share);

/* A strand that is held runs nothing until strand_release(). */
struct strand *strand_new(struct share *share, bool is_held);
void strand_release(struct strand *strand);
void strand_post(struct strand *strand, struct job *job);
/* Frees the strand once its jobs have run. Nothing may be posted afterwards. */
void strand_close(struct strand *strand);

/* Runs @job on a strand of its own, at once. */
void share_run(struct share *share, struct job *job);
void workers_run(struct workers *workers, struct job *job);
