/* Reads the targets' memory sizes now and then, and names those that keep growing. */
#include "daemon/service/jobs/jobs.h"

#include "common/clock.h"
#include "common/hash.h"
#include "common/privileges.h"
#include "daemon/capture/workers.h"
#include "daemon/profile/growth.h"
#include "daemon/service/jobs/uplink.h"
#include "symbolizer/hotspot/standalone.h"
#include "symbolizer/identity.h"
#include "symbolizer/resident.h"

/* A process that has not answered by then no longer holds up the next. */
#define PATIENCE_NS NS_PER_S

struct watcher {
	const struct order *order;
	struct selector *selector; /* NULL if the targets are pids */
	struct workers *workers;
	struct subject *subjects;
	u64 sweep;
};

/* While it is busy, it belongs to a worker. */
struct subject {
	struct job job;
	const struct watcher *watcher;
	struct target target; /* holds on to the process, so that a reused pid starts over */
	bool is_busy, is_gone;
	u64 sweep;
	struct growth growth;
	UT_hash_handle hh;
};

/* Anonymous resident memory outside the Java heap. False if that can't be told. */
static bool read_size(struct subject *subject, u64 *bytes)
{
	SCOPED(standalone_jvm) struct standalone_jvm java;
	struct resident resident;
	struct error err;

	if ((standalone_jvm_open(&java, subject->target.pid, &err) < 0 && java.libjvm) ||
	    resident_read(&java.target, java.jvm, &resident, &err) < 0 ||
	    (java.jvm && resident.lacks_heap))
		return false;
	*bytes = resident.total - resident.bytes[RESIDENT_JAVA_HEAP] -
		 resident.bytes[RESIDENT_FILES];
	return true;
}

static void measure(struct job *job)
{
	struct subject *subject = (struct subject *)job;
	const struct selector *selector = subject->watcher->selector;
	struct identity identity;
	u64 bytes;

	subject->is_gone = (selector && !selector_matches(selector, subject->target.pid)) ||
			   !identity_read(&subject->target, &identity);
	if (!subject->is_gone && read_size(subject, &bytes))
		growth_add(&subject->growth, bytes);
	__atomic_store_n(&subject->is_busy, false, __ATOMIC_RELEASE);
}

static bool is_busy(const struct subject *subject)
{
	return __atomic_load_n(&subject->is_busy, __ATOMIC_ACQUIRE);
}

static void forget(struct watcher *watcher, struct subject *subject)
{
	/* NOLINTNEXTLINE(clang-analyzer-*): it does not follow uthash. */
	HASH_DEL(watcher->subjects, subject);
	target_close(&subject->target);
	free(subject);
}

static void report(const struct watcher *watcher, struct subject *subject)
{
	struct growth_finding finding = {
		subject->target.pid,
		growth_judge(&subject->growth, watcher->order->leak_watch.growth_bytes),
	};

	if (!finding.grown_bytes)
		return;
	uplink_send(MESSAGE_GROWTH, &finding, sizeof(finding), NULL);
	subject->growth.count = 0;
}

static void look_at(u32 pid, void *context)
{
	struct watcher *watcher = context;
	struct subject *subject;

	HASH_FIND(hh, watcher->subjects, &pid, sizeof(pid), subject);
	if (!subject) {
		subject = xcalloc(1, sizeof(*subject));
		*subject = (struct subject){ .job.run = measure, .watcher = watcher };
		target_init(&subject->target, pid);
		HASH_ADD(hh, watcher->subjects, target.pid, sizeof(pid), subject);
	}
	subject->sweep = watcher->sweep;
	/* A pid that was named stays with the process that had it. */
	if (is_busy(subject) || subject->is_gone)
		return;
	subject->is_busy = true;
	share_run(workers_share(watcher->workers, target_user(pid)), &subject->job);
	for (u64 end_ns = now_ns() + PATIENCE_NS; is_busy(subject) && now_ns() < end_ns;)
		workers_drain(watcher->workers, NS_PER_MS);
	if (is_busy(subject))
		return;
	if (subject->is_gone && watcher->selector)
		forget(watcher, subject);
	else
		report(watcher, subject);
}

static void sweep(struct watcher *watcher)
{
	const struct target_config *target = &watcher->order->capture.target;
	struct subject *subject, *following;

	watcher->sweep++;
	if (watcher->selector)
		identity_each_pid(look_at, watcher);
	for (size_t i = 0; i < target->pid_count; i++)
		look_at(target->pids[i], watcher);
	HASH_ITER(hh, watcher->subjects, subject, following)
		if (subject->sweep != watcher->sweep && !is_busy(subject))
			forget(watcher, subject);
}

int job_watch_growth(const struct order *order)
{
	static const struct selection jvms = { .kind = SELECT_ALL };
	const struct target_config *target = &order->capture.target;
	struct watcher watcher = { .order = order, .workers = workers_new() };
	struct error err;

	privileges_keep(PRIVILEGES_READ_TARGETS);
	if (!target->pid_count &&
	    selector_new(target->selection_count ? target->selections : &jvms,
			 MAX(target->selection_count, 1), true, &watcher.selector, &err) < 0)
		return uplink_fail(&err);
	for (;;) {
		u64 due_ns = now_ns() + order->leak_watch.period_ns / GROWTH_STEPS;
		struct timespec due = { (time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S) };

		sweep(&watcher);
		uplink_send(MESSAGE_READY, "", 0, NULL);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
}
