/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Joins the sleeps of one attempt to take a lock. A waiter is often woken only to sleep again:
 * another thread has barged in, or it is the one whose park is timed, for 1, 8, 64 ms and so on
 * (ObjectMonitor::enter_internal(), formerly EnterI(), in HotSpot's runtime/objectMonitor.cpp).
 *
 * The JVM exports no count of contentions. So a sleep continues the last one if it is for the same
 * lock, and nothing shows that the thread has had the lock in between.
 */
#pragma once

#include "bpf/capture/capture.h"
#include "include/events.h"

/* A waiter that is woken in vain spins for much less than this. */
#define MAX_FUTILE_RUN_NS (500 * NS_PER_US)

/* Each contention for a lock of java.util.concurrent allocates a node for its queue. */
static __always_inline bool contention_has_allocated(struct contention *contention,
						     const struct hotspot_tlab_layout *at,
						     u64 thread)
{
	u64 earlier_bytes = contention->allocated_bytes;

	if (!at->counter || !at->start || !at->top)
		return !contention->monitor;
	contention->allocated_bytes = object_read_word(NULL, thread + at->counter) +
				      object_read_word(NULL, thread + at->top) -
				      object_read_word(NULL, thread + at->start);
	return contention->allocated_bytes != earlier_bytes;
}

/*
 * A monitor stays where it is while it has a waiter. An object does only between two collections,
 * and under ZGC and Shenandoah not even then. A lock that may be moving has a key for each waiter.
 */
static __always_inline u64 contention_blocker_key(const struct hotspot_layout *jvm, u64 thread)
{
	u64 blocker = object_park_blocker(NULL, &jvm->object, thread);
	const struct thread_name_layout *at = &jvm->thread_name;
	u64 collections = (u32)object_read_word(NULL, at->collection_count);
	bool may_move = !at->name || jvm->zgc.bad_mask || at->marks_forward ||
			(u8)object_read_word(NULL, at->is_collecting) ||
			object_park_blocker(NULL, &jvm->object, thread) != blocker;

	return hash_mix(hash_mix(collections, blocker), may_move ? thread : 0) | 1;
}

/* Whether the current thread sleeps for a lock. It has run for @ran_ns since its last sleep. */
__noinline int contention_begin_sleep(struct contention *contention, u32 serial, u64 ran_ns)
{
	REQUIRE(contention);
	const struct walk_target *target = bpf_map_lookup_elem(&walk_targets, &serial);
	u64 thread_pointer = THREAD_POINTER(bpf_get_current_task_btf()), klass = 0;

	if (!target || !object_find_lock(NULL, &target->jvm, thread_pointer,
					 &contention->harmless_class, &klass))
		return false;

	u64 thread = object_java_thread(NULL, &target->jvm.thread, thread_pointer);
	u64 monitor = object_read_word(NULL, thread + target->jvm.object.pending_monitor);
	bool is_same_lock =
		monitor == contention->monitor && (monitor || klass == contention->klass);

	/*
	 * No new contention begins for a free monitor. JDK 8 wakes a waiter while it holds the
	 * event's mutex, so the waiter may sleep once more, on that (PlatformEvent::unpark() in
	 * os_linux.cpp).
	 */
	if (monitor && target->jvm.object.monitor_owner &&
	    !object_read_word(NULL, monitor + target->jvm.object.monitor_owner))
		contention->may_go_on = true;
	contention->monitor = monitor;
	if (contention_has_allocated(contention, &target->jvm.tlab, thread) || !is_same_lock ||
	    !contention->may_go_on || ran_ns > MAX_FUTILE_RUN_NS)
		contention->waited_ns = contention->klass = contention->key = 0;
	contention->key = contention->key ?: monitor ?: contention_blocker_key(&target->jvm, thread);
	contention->klass = klass ?: contention->klass;
	contention->may_go_on = false;
	return true;
}

/* For the current thread, which is back on a CPU and still in the kernel. */
static __noinline void contention_end_sleep(struct contention *contention, u32 serial)
{
	const struct walk_target *target = bpf_map_lookup_elem(&walk_targets, &serial);
	u64 monitor = contention->monitor;

	if (!target)
		return;

	const struct hotspot_object_layout *at = &target->jvm.object;

	/* A thread that finds the monitor free is about to take it. */
	contention->may_go_on = !monitor || (at->monitor_owner &&
					     object_read_word(NULL, monitor + at->monitor_owner));
	/* A collector may have been moving the object when the sleep began. */
	if (monitor && !contention->klass)
		contention->klass = object_monitor_class(NULL, at, monitor);
}
