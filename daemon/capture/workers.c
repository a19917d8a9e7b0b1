#include "daemon/capture/workers.h"

#include <pthread.h>
#include <utlist.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/lock.h"

#define WORKER_STACK_BYTES (4 << 20)
/* A user with subordinate ids has a block of so many, above those of the host's own users. */
#define BLOCK_UIDS 65536U

struct share {
	struct workers *workers;
	u32 uid;
	u32 admitted_count; /* of strands that are ready or running */
	struct strand *parked;
	size_t backlog_bytes;
	UT_hash_handle hh;
};

struct strand {
	struct share *share;
	struct job *jobs;
	bool is_held, is_closed;
	bool is_scheduled; /* it is parked, ready or running */
	struct strand *prev, *next;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t has_work, is_drained;
	struct share own_share, *shares;
	struct strand *ready;
	u32 ready_count, thread_count, running_count;
	u64 posted_jobs, finished_jobs;
	bool is_unhurried; /* since the last wake was not urgent */
};

struct workers *workers_new(void)
{
	struct workers *workers = xcalloc(1, sizeof(*workers));

	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->has_work, NULL);
	pthread_cond_init(&workers->is_drained, NULL);
	workers->own_share.workers = workers;
	return workers;
}

struct share *workers_share(struct workers *workers, u32 uid)
{
	LOCKED(&workers->lock);
	struct share *share;

	uid = uid < BLOCK_UIDS ? uid : uid - uid % BLOCK_UIDS;
	HASH_FIND(hh, workers->shares, &uid, sizeof(uid), share);
	if (share)
		return share;
	share = xcalloc(1, sizeof(*share));
	*share = (struct share){ .workers = workers, .uid = uid };
	HASH_ADD(hh, workers->shares, uid, sizeof(uid), share);
	return share;
}

struct share *workers_own_share(struct workers *workers)
{
	return &workers->own_share;
}

size_t *share_backlog_bytes(struct share *share)
{
	return &share->backlog_bytes;
}

static void admit_next(struct share *share)
{
	struct strand *strand = share->parked;

	if (!strand || share->admitted_count == MAX_WORKERS_PER_USER)
		return;
	DL_DELETE(share->parked, strand);
	share->admitted_count++;
	DL_APPEND(share->workers->ready, strand);
	share->workers->ready_count++;
}

/* Queues, keeps or frees a strand whose state has changed. */
static void settle(struct strand *strand)
{
	if (strand->is_scheduled || strand->is_held)
		return;
	if (strand->jobs) {
		strand->is_scheduled = true;
		DL_APPEND(strand->share->parked, strand);
		admit_next(strand->share);
	} else if (strand->is_closed) {
		free(strand);
	}
}

static void *work(void *argument);

/* So many ready strands get a thread each, since those that are running may never finish. */
static void wake_locked(struct workers *workers, u32 count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	count = MIN(count, MAX_WORKERS_PER_USER);
	for (u32 i = 0; i < count; i++)
		pthread_cond_signal(&workers->has_work);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
	while (workers->thread_count < MIN(workers->running_count + count, MAX_WORKERS) &&
	       pthread_create(&thread, &attributes, work, workers) == 0)
		workers->thread_count++;
	pthread_attr_destroy(&attributes);
}

static void run_strand(struct workers *workers, struct strand *strand)
{
	struct job *jobs = MOVE(strand->jobs), *job, *following;
	u64 count = 0;

	workers->running_count++;
	pthread_mutex_unlock(&workers->lock);
	DL_FOREACH_SAFE(jobs, job, following) {
		job->run(job);
		count++;
	}
	pthread_mutex_lock(&workers->lock);
	workers->running_count--;
	workers->finished_jobs += count;
	strand->is_scheduled = false;
	strand->share->admitted_count--;
	admit_next(strand->share);
	settle(strand);
	if (workers->finished_jobs == workers->posted_jobs)
		pthread_cond_broadcast(&workers->is_drained);
}

static void *work(void *argument)
{
	struct workers *workers = argument;

	pthread_mutex_lock(&workers->lock);
	for (;;) {
		while (!workers->ready)
			pthread_cond_wait(&workers->has_work, &workers->lock);

		struct strand *strand = workers->ready;

		DL_DELETE(workers->ready, strand);
		workers->ready_count--;
		run_strand(workers, strand);
	}
	return NULL;
}

void workers_wake(struct workers *workers)
{
	LOCKED(&workers->lock);
	workers->is_unhurried = false;
	if (workers->ready)
		wake_locked(workers, workers->ready_count);
}

bool workers_wake_gently(struct workers *workers, bool is_urgent)
{
	LOCKED(&workers->lock);
	workers->is_unhurried = !is_urgent;
	if (workers->ready)
		wake_locked(workers, workers->running_count ? workers->ready_count : 1);
	return is_urgent && !workers->running_count && workers->ready_count > 1;
}

bool workers_drain(struct workers *workers, u64 timeout_ns)
{
	LOCKED(&workers->lock);
	u64 end_ns = now_ns() + timeout_ns;
	struct timespec end = { (time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S) };

	wake_locked(workers, workers->ready_count);
	while (workers->finished_jobs != workers->posted_jobs)
		if (pthread_cond_clockwait(&workers->is_drained, &workers->lock, CLOCK_MONOTONIC,
					   &end))
			return false;
	return true;
}

u64 workers_finished_jobs(struct workers *workers)
{
	LOCKED(&workers->lock);
	return workers->finished_jobs;
}

struct strand *strand_new(struct share *share, bool is_held)
{
	struct strand *strand = xcalloc(1, sizeof(*strand));

	strand->share = share;
	strand->is_held = is_held;
	return strand;
}

void strand_release(struct strand *strand)
{
	struct workers *workers = strand->share->workers;

	LOCKED(&workers->lock);
	strand->is_held = false;
	settle(strand);
	if (workers->ready && !(workers->is_unhurried && workers->running_count))
		wake_locked(workers, 1);
}

void strand_post(struct strand *strand, struct job *job)
{
	LOCKED(&strand->share->workers->lock);
	DL_APPEND(strand->jobs, job);
	strand->share->workers->posted_jobs++;
	settle(strand);
}

void strand_close(struct strand *strand)
{
	LOCKED(&strand->share->workers->lock);
	strand->is_closed = true;
	settle(strand);
}

void share_run(struct share *share, struct job *job)
{
	struct strand *strand = strand_new(share, false);

	strand_post(strand, job);
	strand_close(strand);
	workers_wake(share->workers);
}

void workers_run(struct workers *workers, struct job *job)
{
	share_run(&workers->own_share, job);
}
