/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides which waits get a stack. A site is a place where one thread waits, known by its stack
 * pointer, which tells most callers apart and takes no walk. A wait that is long, or rare at its
 * site, is always walked. The others go into the site's pool, which has their exact time and count,
 * and only some are walked. User space shares the pool out among those; see estimates.h.
 */
#pragma once

#include "bpf/capture/process.h"
#include "bpf/walker/walk.h"
#include "include/events.h"

#define MAX_WAIT_ODDS (1 << 20)
/* User space holds the stacks of a pool until it is flushed. */
#define MAX_POOL_SAMPLES 32
/* When a thread's other slots are all in use, this one takes the rest of its sites. */
#define SHARED_SLOT (WAIT_SITES - 1)

/* Hashes of sites that stand for many places. */
enum {
	SITE_PREEMPTED = 1,
	SITE_SHARED = 2,
	SITE_OWN_PLACE = 4, /* a bit that all other hashes have */
};

/* What follows when a site sends the amounts that it has passed over. */
enum site_flush {
	SITE_KEEPS_POOL,
	SITE_STARTS_POOL, /* user space shares out the old one */
	SITE_ENDS,	  /* the same, and its slot becomes free */
};

const volatile bool waits_keep_times = false;

/* A site gets about one walk in this time. User space raises it with cost. With 0, all get one. */
u64 wait_stride_ns;
bool waits_were_passed_over;

static __always_inline u32 wait_site_hash(struct task_struct *task, bool is_blocked)
{
	const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	return is_blocked
		       ? hash_mix(hash_mix(0, REGS_SP(regs)), REGS_PC(regs)) >> 32 | SITE_OWN_PLACE
		       : SITE_PREEMPTED;
}

/* Where the current wait's site is, or would go. It takes a slot that has been idle for a stride.
 */
static __noinline u64 wait_site_slot(const struct thread_wait *wait, u64 now_ns)
{
	u64 oldest = 0, oldest_ns = ~0ULL;

	for (u32 i = 0; i < SHARED_SLOT; i++)
		if (wait->site_hashes[i] == wait->site_hash)
			return i;
	for (u32 i = 0; i < SHARED_SLOT; i++) {
		if (wait->sites[i].last_ns < oldest_ns) {
			oldest = i;
			oldest_ns = wait->sites[i].last_ns;
		}
	}
	return !oldest_ns || oldest_ns + wait_stride_ns < now_ns ? oldest : SHARED_SLOT;
}

static __always_inline u32 wait_site_key(const struct thread_wait *wait, u64 slot)
{
	return slot == SHARED_SLOT ? SITE_SHARED : wait->site_hash;
}

/* Whether user space has a stack of the site. */
static __always_inline bool wait_site_is_known(const struct thread_wait *wait, u64 slot)
{
	OPAQUE(slot);
	return wait->site_hashes[slot % WAIT_SITES] == wait_site_key(wait, slot);
}

static __always_inline struct wait_site *wait_site_at(struct thread_wait *wait, u64 slot)
{
	OPAQUE(slot);
	return &wait->sites[slot % WAIT_SITES];
}

/* One wait in so many is walked, of those that come @gap_ns apart. */
static __always_inline u32 wait_odds_for_gap(u64 gap_ns)
{
	return MAX(MIN(wait_stride_ns / (gap_ns + 1), MAX_WAIT_ODDS), 1);
}

/* Returns @odds if this is the one in so many, and 0 if not. */
static __always_inline u32 wait_draw(u32 odds)
{
	return odds <= 1 ? 1 : bpf_get_prandom_u32() % odds ? 0 : odds;
}

/*
 * For the @part of the current wait that ends at @now_ns. Its chance is never less than its share
 * of the pool so far, as in reservoir sampling. So a pool's first waits cost a few walks, whatever
 * the stride, and the estimate is unbiased whenever the profile ends.
 */
static __always_inline struct wait_choice wait_site_choose(struct thread_wait *wait,
							   const struct wait_amounts *part,
							   u64 now_ns, bool is_walked_anyway)
{
	u64 slot = wait_site_slot(wait, now_ns), ns = part->blocked_ns + part->queued_ns;
	const struct wait_site *site = wait_site_at(wait, slot);
	bool is_known = wait_site_is_known(wait, slot);
	u64 pool_ns = is_known ? site->pool_ns : 0;
	u64 odds = wait_odds_for_gap(is_known ? MAX(now_ns - MIN(site->last_ns, now_ns), ns) : ns);

	if (odds == 1 || (is_walked_anyway && pool_ns) ||
	    (ns >= LONG_WAIT_MIN_NS && pool_ns && ns * site->pool_count > OUTLIER_FACTOR * pool_ns))
		return (struct wait_choice){ .odds = 1 };
	odds = MIN(odds, pool_ns / (ns + 1) + 1);
	if (part->count)
		odds = MIN(odds, site->pool_count + 1);
	return (struct wait_choice){ wait_draw(odds), .is_pooled = true };
}

static __always_inline void wait_site_add(struct wait_site *site, const struct wait_amounts *part)
{
	site->pool_ns += part->blocked_ns + part->queued_ns;
	site->pool_count += part->count;
}

static __always_inline void wait_site_take(struct wait_site *site, struct wait_time_record *record)
{
	struct wait_amounts *amounts = &record->passed;

	record->passed_begin_ns = site->passed_begin_ns;
	amounts->blocked_ns = __sync_lock_test_and_set(&site->passed.blocked_ns, 0);
	amounts->queued_ns = __sync_lock_test_and_set(&site->passed.queued_ns, 0);
	amounts->count = __sync_lock_test_and_set(&site->passed.count, 0);
	record->passed_end_ns = site->passed_end_ns;
}

/* Makes @record that of a wait which was walked for the pool of the site with this @key. */
static __always_inline void wait_site_add_sample(struct wait_site *site, u32 key,
						 struct wait_time_record *record)
{
	wait_site_add(site, &record->own);
	wait_site_take(site, record);
	site->sample_count++;
	record->site = key;
}

static __always_inline void wait_send(struct wait_time_record *record, u32 pid, u32 serial)
{
	record->header = (struct record_header){
		.time_ns = bpf_ktime_get_ns(), .type = RECORD_WAIT, .pid = pid, .serial = serial
	};
	if (bpf_ringbuf_output(&records, record, sizeof(*record), BPF_RB_NO_WAKEUP))
		count_drop(DROP_RING_FULL, wait_record_ns(record));
}

/* It is global, so that the verifier checks it once and not for each call. */
__noinline int wait_site_send(struct thread_wait *wait, u32 pid, u32 thread, u64 slot, int next)
{
	REQUIRE(wait);
	OPAQUE(slot);
	slot %= WAIT_SITES;

	struct wait_time_record record = { .id = (u64)thread << 32,
					   .site = wait->site_hashes[slot],
					   .kind = next == SITE_KEEPS_POOL ? WAIT_SITE_TIME
									   : WAIT_SITE_FLUSH,
					   .is_over = next == SITE_ENDS };
	struct wait_site *site = &wait->sites[slot];

	if (!record.site || (next != SITE_ENDS && !site->pool_ns && !site->sample_count))
		return 0;
	if (next != SITE_KEEPS_POOL)
		site->pool_ns = site->pool_count = site->sample_count = 0;
	wait_site_take(site, &record);
	if (next == SITE_ENDS)
		wait->site_hashes[slot] = site->last_ns = site->long_ns = site->long_count = 0;
	wait_send(&record, pid, wait->serial);
	return 0;
}

static __always_inline void wait_site_flush(struct thread_wait *wait, struct task_struct *task,
					    u64 slot, enum site_flush next)
{
	wait_site_send(wait, process_pid(task), task->pid, slot, next);
}

static __always_inline void wait_sites_flush(struct thread_wait *wait, struct task_struct *task,
					     bool are_over)
{
	u32 pid = process_pid(task);

	for (u32 slot = 0; slot < WAIT_SITES; slot++)
		wait_site_send(wait, pid, task->pid, slot, are_over ? SITE_ENDS : SITE_STARTS_POOL);
}

static __always_inline bool wait_site_has_passed(const struct wait_site *site)
{
	return site->passed.blocked_ns || site->passed.queued_ns;
}

/* For a @part that ends at @end_ns. A sweep on another CPU may take these amounts at any time. */
static __always_inline void wait_site_pass_over(struct thread_wait *wait, struct task_struct *task,
						u64 slot, const struct wait_amounts *part,
						u64 end_ns)
{
	struct wait_site *site = wait_site_at(wait, slot);

	if (waits_keep_times && wait_site_has_passed(site) &&
	    end_ns > site->passed_begin_ns + MAX(wait_stride_ns, WAIT_SLICE_NS))
		wait_site_flush(wait, task, slot, SITE_KEEPS_POOL);
	if (!wait_site_has_passed(site))
		site->passed_begin_ns = end_ns - part->blocked_ns - part->queued_ns;
	site->passed_end_ns = end_ns;
	wait_site_add(site, part);
	__sync_fetch_and_add(&site->passed.blocked_ns, part->blocked_ns);
	__sync_fetch_and_add(&site->passed.queued_ns, part->queued_ns);
	__sync_fetch_and_add(&site->passed.count, part->count);
	if (!waits_were_passed_over)
		waits_were_passed_over = true;
}
