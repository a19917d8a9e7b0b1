/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Time off a CPU. Every wait is timed. Its stack is taken when its thread is back on a CPU and
 * still in the kernel: the stack is then as it was left, and the length of the wait is known.
 */
#pragma once

#include "bpf/triggers/contention.h"
#include "bpf/triggers/holders.h"
#include "bpf/triggers/wait_sites.h"

/* A thread that waits more often than this is not asked again at once whether it is for a lock. */
#define HARMLESS_GAP_NS NS_PER_MS
/* A new site's share of its thread's time is reckoned from at most so long before its first wait.
 */
#define SITE_LEAD_NS (30 * NS_PER_S)

const volatile u64 min_wait_ns = 0;
const volatile bool waits_are_for_locks = false;

/* If the kernel has no hook for that moment, stacks are taken only as their threads leave. */
bool resumes_are_seen;

/* Waits whose stacks user space has read while they went on, by their thread's id. */
u64 waits_read[READ_WAIT_SLOTS];

/* It is too large for the stack. */
static const struct thread_wait no_wait;

static __always_inline struct thread_wait *wait_find(struct task_struct *task)
{
	return bpf_map_lookup_elem(&thread_waits, &(u32){ task->pid });
}

/* A thread's id may be used again while user space still holds waits of the last one. */
static __always_inline u64 wait_first_id(u32 thread)
{
	return (u64)thread << 32 | bpf_get_prandom_u32() >> 1;
}

static __always_inline struct thread_wait *wait_create(struct task_struct *task)
{
	u32 thread = task->pid;
	bool is_new = !bpf_map_update_elem(&thread_waits, &thread, &no_wait, BPF_NOEXIST);
	struct thread_wait *wait = bpf_map_lookup_elem(&thread_waits, &thread);

	if (!wait)
		count_drop(DROP_TOO_MANY_THREADS, 0);
	else if (is_new)
		wait->id = wait_first_id(thread);
	if (wait && is_new)
		wait->first_ns = bpf_ktime_get_ns();
	return wait;
}

/* A switch between two watched threads reads the clock once, and any other switch not at all. */
static __always_inline u64 wait_now_ns(u64 *clock_ns)
{
	return *clock_ns = *clock_ns ?: waits_end_ns ?: bpf_ktime_get_ns();
}

static __always_inline bool waits_join_sleeps(void)
{
	return waits_are_for_locks || min_wait_ns;
}

/* The sleeps of one contention count as one wait, also for the minimum. */
static __always_inline u64 wait_earlier_ns(const struct thread_wait *wait)
{
	return waits_join_sleeps() && wait->is_for_lock ? wait->contention.waited_ns : 0;
}

static __always_inline bool wait_is_long_enough(const struct thread_wait *wait, u64 now_ns)
{
	return now_ns - MIN(wait->begin_ns, now_ns) + wait_earlier_ns(wait) >= min_wait_ns;
}

/* The part of the wait from @since_ns to @now_ns. */
static __always_inline struct wait_amounts wait_part(const struct thread_wait *wait, u64 since_ns,
						     u64 now_ns)
{
	u64 woken_ns = MIN(MAX(wait->woken_ns ?: now_ns, since_ns), now_ns);
	u64 earlier_ns = wait_earlier_ns(wait);
	bool is_first = since_ns == wait->begin_ns && (!earlier_ns || earlier_ns < min_wait_ns);

	return (struct wait_amounts){ .blocked_ns =
					      woken_ns - since_ns + (is_first ? earlier_ns : 0),
				      .queued_ns = now_ns - woken_ns,
				      .count = is_first };
}

static __always_inline bool wait_was_swept(const struct thread_wait *wait)
{
	return wait->swept_id == wait->id;
}

static __always_inline bool wait_was_read(const struct thread_wait *wait)
{
	u64 slot = wait_thread(wait->id);

	OPAQUE(slot);
	return wait_was_swept(wait) && waits_read[slot % READ_WAIT_SLOTS] == wait->id;
}

/* From here on no sweep takes a part of it, and user space trusts no stack that it reads. */
static __always_inline void wait_end(struct thread_wait *wait, u64 now_ns)
{
	u64 since_ns = __sync_lock_test_and_set(&wait->since_ns, 0);

	if (!since_ns)
		return;
	wait->last_part_ns = since_ns;
	wait->end_ns = MAX(now_ns, since_ns);
}

static __always_inline bool wait_counts(const struct thread_wait *wait)
{
	return !wait->is_for_no_lock && wait_is_long_enough(wait, wait->end_ns);
}

/*
 * Whether the thread does little but wait like this: it has spent most of its time in long waits at
 * the site, and this one is no outlier among those. A wait that was under way at the start tells
 * nothing of their length. Waits that are pooled are ordinary for their site.
 */
static __always_inline bool wait_is_routine(struct thread_wait *wait, u64 slot, u64 end_ns)
{
	const struct wait_site *site = wait_site_at(wait, slot);
	u64 begin_ns = wait->begin_ns, ns = end_ns - begin_ns;

	if (wait->is_adopted || wait->choice.is_pooled)
		return true;
	if (!wait_site_is_known(wait, slot) || !site->last_ns)
		return false;
	if (site->last_was_adopted && begin_ns < site->last_ns + ns / ROUTINE_GAP_DIVISOR)
		return true;
	return site->long_ns > (begin_ns - site->counted_since_ns) / 2 &&
	       ns * site->long_count <= OUTLIER_FACTOR * site->long_ns;
}

/* Tells of the whole wait up to @end_ns, for the list of the longest. */
static __always_inline void wait_describe(struct thread_wait *wait, u64 slot, u64 end_ns,
					  struct wait_time_record *record)
{
	record->end_ns = end_ns;
	record->begin_ns = wait_whole_begin_ns(wait);
	record->woken_ns = wait->woken_ns;
	record->lock_key = wait_lock_key(wait);
	record->is_for_lock = wait->is_for_lock;
	record->began_earlier =
		wait_continues_contention(wait) ? wait->contention.began_earlier : wait->is_adopted;
	record->goes_on = !record->is_over || end_ns == waits_end_ns;
	record->is_routine = wait_is_routine(wait, slot, end_ns);
}

/* A record is large, so the functions that hold one do not call each other. */
static __noinline void wait_send_last_part(struct thread_wait *wait, struct task_struct *task,
					   u64 slot, bool is_wanted)
{
	struct wait_time_record record = { .id = wait->id,
					   .odds = wait->choice.odds,
					   .kind = is_wanted ? WAIT_PART : WAIT_UNWANTED,
					   .is_over = true };

	if (is_wanted) {
		record.own = wait_part(wait, wait->last_part_ns, wait->end_ns);
		wait_describe(wait, slot, wait->end_ns, &record);
	}
	if (is_wanted && wait->choice.is_pooled)
		wait_site_add_sample(wait_site_at(wait, slot), wait_site_key(wait, slot), &record);
	wait_send(&record, process_pid(task), wait->serial);
}

/* Sends the last part of a wait that has ended, or else passes it over. */
static __noinline void wait_report(struct thread_wait *wait, struct task_struct *task)
{
	bool is_sent = wait->has_stack || wait_was_swept(wait);

	if (!wait_counts(wait) || (wait->may_be_no_lock && !is_sent)) {
		if (is_sent)
			wait_send_last_part(wait, task, 0, false);
		return;
	}

	u64 slot = wait_site_slot(wait, wait->end_ns), ns = wait->end_ns - wait->begin_ns;
	struct wait_site *site = wait_site_at(wait, slot);
	bool is_known = wait_site_is_known(wait, slot);
	struct wait_amounts own = wait_part(wait, wait->last_part_ns, wait->end_ns);
	u32 odds = wait->choice.odds;

	if (!is_sent && (odds || !is_known || !(site->pool_ns || wait->choice.is_pooled))) {
		count_drop(odds ? DROP_RING_FULL : DROP_UNSEEN_RESUME,
			   own.blocked_ns + own.queued_ns);
		return;
	}
	if (!is_known) {
		wait_site_flush(wait, task, slot, SITE_ENDS);
		site->counted_since_ns =
			MAX(wait->first_ns + SITE_LEAD_NS, wait->begin_ns) - SITE_LEAD_NS;
	}
	OPAQUE(slot);
	wait->site_hashes[slot % WAIT_SITES] = wait_site_key(wait, slot);
	if (is_sent)
		wait_send_last_part(wait, task, slot, true);
	else
		wait_site_pass_over(wait, task, slot, &own, wait->end_ns);
	site->last_ns = wait->end_ns;
	site->last_was_adopted = wait->is_adopted;
	site->long_count += ns >= LONG_WAIT_MIN_NS;
	site->long_ns += ns >= LONG_WAIT_MIN_NS ? ns : 0;
	if (site->sample_count >= MAX_POOL_SAMPLES)
		wait_site_flush(wait, task, slot, SITE_STARTS_POOL);
}

static __always_inline void wait_settle(struct thread_wait *wait, struct task_struct *task)
{
	wait_report(wait, task);
	if (wait->is_for_lock && !wait->contention.waited_ns) {
		wait->contention.begin_ns = wait->begin_ns;
		wait->contention.began_earlier = wait->is_adopted;
	}
	if (wait->is_for_lock)
		wait->contention.waited_ns += wait->end_ns - wait->begin_ns;
	wait->end_ns = 0;
}

/*
 * The kernel skips a program that is already running on this CPU (__bpf_trace_run() in
 * kernel/trace/bpf_trace.c). If it skipped the switch to this thread, we take the wait to have
 * ended as long ago as the thread has run since. Its stack has changed, and can't be taken now.
 */
static __noinline void wait_settle_unseen(struct thread_wait *wait)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 end_ns = bpf_ktime_get_ns() - (task->se.sum_exec_runtime - wait->ran_ns);

	wait_end(wait, MIN(end_ns, waits_end_ns ?: end_ns));
	if (wait->end_ns)
		wait_settle(wait, task);
}

static __noinline void wait_flush_own_sites(struct thread_wait *wait)
{
	wait_sites_flush(wait, bpf_get_current_task_btf(), true);
}

/* Walks the current thread. Returns whether user space was sent the stack. */
static __always_inline bool wait_send_stack(void *context, u64 id, u32 serial,
					    const struct contention *lock)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walk *w = capture_claim_scratch();

	if (!w)
		return false;
	capture_begin(w, task, RECORD_WAIT_STACK, process_pid(task), serial);
	w->record.key = id;
	if (!waits_are_for_locks)
		capture_kernel_stack(w, context);
	capture_user_stack(w, CAPTURE_INTERRUPTED);
	if (waits_are_for_locks && lock)
		walk_set_leaf(w, lock->klass);

	bool is_sent = capture_submit(w);

	capture_end(w);
	return is_sent;
}

/* Two locks that a thread takes from one place are two sites. */
static __always_inline void wait_mix_in_lock(struct thread_wait *wait)
{
	if (waits_are_for_locks)
		wait->site_hash =
			hash_mix(wait->site_hash, wait->contention.klass) >> 32 | SITE_OWN_PLACE;
}

/*
 * A wait that ends with its process is walked too late for Java's names to be read. So the first
 * wait at a new site is walked as it begins, as far as the budget allows.
 */
static __always_inline struct wait_choice wait_choose_early(struct thread_wait *wait, u64 gap_ns)
{
	u64 now_ns = wait->begin_ns;

	if (!resumes_are_seen)
		return (struct wait_choice){ wait_draw(wait_odds_for_gap(gap_ns)),
					     .is_pooled = wait_odds_for_gap(gap_ns) > 1 };
	if (min_wait_ns || wait->woken_ns || (wait->is_for_lock && !wait->contention.klass) ||
	    (wait->early_walk_ns && now_ns < wait->early_walk_ns + wait_stride_ns) ||
	    wait_site_is_known(wait, wait_site_slot(wait, now_ns)))
		return (struct wait_choice){ 0 };
	wait->early_walk_ns = now_ns;
	return (struct wait_choice){ .odds = 1 };
}

static __always_inline void wait_open(struct thread_wait *wait, struct task_struct *task,
				      bool is_blocked, u64 now_ns)
{
	wait->id++;
	wait->begin_ns = now_ns;
	wait->woken_ns = is_blocked ? 0 : now_ns;
	wait->ran_ns = task->se.sum_exec_runtime;
	wait->site_hash = wait_site_hash(task, is_blocked);
	wait->choice = (struct wait_choice){ 0 };
	wait->thread_pointer = THREAD_POINTER(task);
	wait->has_stack = wait->may_be_no_lock = wait->is_for_no_lock = wait->is_adopted = false;
}

/* It takes several reads to tell, which a profile of all waits can't afford for each of them. */
static __always_inline bool wait_is_for_lock(struct thread_wait *wait, struct task_struct *task,
					     bool is_blocked, u64 now_ns)
{
	u32 site = waits_join_sleeps() ? 0 : wait_site_hash(task, is_blocked);
	bool is_harmless = site == wait->harmless_sites[0] || site == wait->harmless_sites[1];

	if (site && (!is_blocked || (is_harmless && now_ns - wait->begin_ns < HARMLESS_GAP_NS)))
		return false;
	if (contention_begin_sleep(&wait->contention, wait->serial,
				   task->se.sum_exec_runtime - wait->ran_ns))
		return true;
	if (!is_harmless) {
		wait->harmless_sites[1] = wait->harmless_sites[0];
		wait->harmless_sites[0] = site;
	}
	return false;
}

/*
 * Begins a wait of the current thread. Returns it if its stack is wanted now. This is a function of
 * its own so that its variables take no stack from the walker.
 */
static __noinline struct thread_wait *wait_begin(bool is_blocked, u64 clock_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct watch *watch = bpf_map_lookup_elem(&watches, &(u32){ process_pid(task) });
	bool is_exiting = task->flags & PF_EXITING;
	u32 serial = watch ? watch->serial : 0;
	struct thread_wait *wait = serial || is_exiting ? wait_find(task) : NULL;

	if (wait && (wait->since_ns || wait->end_ns))
		wait_settle_unseen(wait);
	if (wait && (is_exiting || wait->serial != serial))
		wait_flush_own_sites(wait);
	if (wait && is_exiting)
		bpf_map_delete_elem(&thread_waits, &(u32){ task->pid });
	if (!serial || !triggers_are_live || waits_end_ns || !capture_has_user_stack(task) ||
	    task->flags & PF_IO_WORKER || !(wait = wait ?: wait_create(task)))
		return NULL;
	wait->serial = serial;
	wait->left_ns = wait_now_ns(&clock_ns);
	wait->is_for_lock = wait_is_for_lock(wait, task, is_blocked, clock_ns);
	if (is_blocked && !wait->is_for_lock) {
		wait->contention.may_go_on = false;
		wait->contention.monitor = 0;
	}
	if (waits_are_for_locks && !wait->is_for_lock)
		return NULL;

	u64 gap_ns = clock_ns - wait->begin_ns;

	wait_open(wait, task, is_blocked, clock_ns);
	wait_mix_in_lock(wait);
	wait->choice = wait_choose_early(wait, gap_ns);
	wait->since_ns = clock_ns;
	if (wait->is_for_lock)
		holders_add_waiter(task->pid, wait->contention.key);
	return wait->choice.odds ? wait : NULL;
}

/* Returns the time, if it had to be read. */
static __noinline u64 wait_end_at_switch(struct task_struct *coming)
{
	struct thread_wait *wait = wait_find(coming);
	u64 clock_ns = 0;

	if (!wait || !wait->since_ns)
		return 0;
	wait_end(wait, wait_now_ns(&clock_ns));
	if (!resumes_are_seen && wait->end_ns)
		wait_settle(wait, coming);
	return clock_ns;
}

static __always_inline void wait_switch(void *context, struct task_struct *leaving,
					struct task_struct *coming, bool is_blocked)
{
	u64 clock_ns = coming->pid ? wait_end_at_switch(coming) : 0;
	struct thread_wait *wait = leaving->pid ? wait_begin(is_blocked, clock_ns) : NULL;

	if (wait)
		wait->has_stack =
			wait_send_stack(context, wait->id, wait->serial, &wait->contention);
}

static __always_inline void wait_wake(struct task_struct *task)
{
	struct thread_wait *wait = wait_find(task);

	if (wait && wait->since_ns && !wait->woken_ns)
		wait->woken_ns = bpf_ktime_get_ns();
}

/* For the current thread's wait, which has just ended. */
static __noinline bool wait_wants_stack(struct thread_wait *wait)
{
	if (wait->may_be_no_lock) {
		wait->is_for_lock = contention_begin_sleep(&wait->contention, wait->serial, ~0ULL);
		wait->is_for_no_lock = !wait->is_for_lock;
		wait->may_be_no_lock = false;
		wait_mix_in_lock(wait);
	} else if (wait->is_adopted) {
		wait->is_for_lock = contention_begin_sleep(&wait->contention, wait->serial, ~0ULL);
	}
	if (wait->is_for_lock)
		contention_end_sleep(&wait->contention, wait->serial);
	if (!wait_counts(wait))
		return false;

	struct wait_amounts part = wait_part(wait, wait->last_part_ns, wait->end_ns);

	wait->choice = wait_site_choose(wait, &part, wait->end_ns,
					wait->has_stack || wait_was_swept(wait));
	/* The last sweep may have closed the pool already. */
	if (waits_end_ns)
		wait->choice = (struct wait_choice){ .odds = 1 };
	/* A sleeper is walked again, unless user space has read its stack in time. */
	return wait->choice.odds && !wait->has_stack && !wait_was_read(wait);
}

static __always_inline void wait_close(void *context, struct thread_wait *wait,
				       struct task_struct *task)
{
	/* A sweep may have taken the thread for asleep just as it began to run. */
	if (wait->since_ns)
		wait_end(wait, waits_end_ns ?: bpf_ktime_get_ns());
	if (!wait->end_ns)
		return;
	if (wait_wants_stack(wait))
		wait->has_stack =
			wait_send_stack(context, wait->id, wait->serial, &wait->contention);
	wait_settle(wait, task);
	/* Another thread's exit, which ends the process for user space, may overtake this one's. */
	if (task->signal->flags & SIGNAL_GROUP_EXIT)
		wait_flush_own_sites(wait);
}

static __always_inline void wait_resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_wait *wait = task->pid ? wait_find(task) : NULL;

	if (!wait)
		return;
	wait_close(context, wait, task);

	u64 left_ns = wait->left_ns;

	wait->left_ns = 0;
	if (left_ns)
		holder_look(wait->serial, left_ns);
}

static __always_inline void wait_exit(struct task_struct *task)
{
	struct thread_wait *wait = wait_find(task);

	if (wait)
		wait_flush_own_sites(wait);
}
