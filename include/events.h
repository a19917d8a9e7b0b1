/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the triggers for waits, Java allocation and safepoints share with user space. */
#pragma once

#include "include/record.h"

#define READ_WAIT_SLOTS 8192
#define MAX_WAITING_THREADS 32768

#define WAIT_SITES 8

/* A shorter wait is not listed by itself. */
#define LONG_WAIT_MIN_NS (10 * NS_PER_MS)
/* One that lasts over so many times the mean of its site is always walked, and is not routine. */
#define OUTLIER_FACTOR 8
/* A thread goes straight from one wait to the next if it takes under this part of their length. */
#define ROUTINE_GAP_DIVISOR 4
/* The time of pooled waits is known to within this, or the time between walks if that is more. */
#define WAIT_SLICE_NS (100 * NS_PER_MS)
#define LOCK_WAITER_SLOTS 64

struct wait_amounts {
	u64 blocked_ns, queued_ns;
	u64 count;
};

/* A place where one thread waits. */
struct wait_site {
	u64 last_ns; /* when a wait there last ended; 0 if the slot is free */
	u64 pool_ns;
	u32 pool_count, sample_count;
	struct wait_amounts passed; /* of the pool: what got no stack, and is not yet sent */
	u64 passed_begin_ns, passed_end_ns;
	u64 long_ns;	      /* of all the long waits there */
	u64 counted_since_ns; /* the time that this is compared with begins here */
	u32 long_count;
	bool last_was_adopted;
};

struct wait_choice {
	u32 odds; /* it is walked, as one in so many; or 0 */
	u32 is_pooled;
};

/* A thread's current or last attempt to take a Java lock. */
struct contention {
	u64 monitor;	     /* 0 for a lock of java.util.concurrent */
	u64 klass;	     /* 0 until it is proven */
	u64 waited_ns;	     /* in the sleeps that have ended */
	u64 allocated_bytes; /* by the thread, up to the last sleep */
	u64 harmless_class;  /* the last thing that it parked on that was no lock */
	u64 key;	     /* the same for waiters only if their lock is */
	u64 begin_ns;	     /* once @waited_ns is not 0 */
	bool began_earlier;
	bool may_go_on;
};

/* A thread's current or last time off its CPU, by the kernel's own thread id. */
struct thread_wait {
	u64 id;
	u64 begin_ns;
	u64 since_ns; /* up to when it has been reported; 0 if the thread is not in a wait */
	u64 woken_ns; /* 0 while it is blocked */
	u64 ran_ns;   /* the thread's CPU time when the wait began */
	u64 last_part_ns, end_ns; /* what is left to report once it has ended; or @end_ns is 0 */
	u64 swept_id;		  /* of the last wait whose stack user space was to read */
	u64 early_walk_ns;	  /* when a wait was last walked as it began */
	u64 first_ns;		  /* when the thread was first seen */
	u64 left_ns;		  /* when it left its CPU, also for no lock; 0 once it is back */
	u64 next_look_ns;	  /* for the holder of its lock */
	u64 thread_pointer;
	u32 harmless_sites[2]; /* the last at which it waited for no lock */
	u32 serial;
	u32 site_hash;
	struct wait_choice choice;
	bool has_stack;
	bool is_for_lock;
	bool is_adopted;		     /* it began before the thread was watched */
	bool may_be_no_lock, is_for_no_lock; /* of a wait from before the capture of locks began */
	u32 site_hashes[WAIT_SITES];
	struct wait_site sites[WAIT_SITES];
	struct contention contention;
};

enum wait_record_kind {
	WAIT_PART,	 /* of the wait with the id, since its last record */
	WAIT_UNWANTED,	 /* the wait with the id has turned out not to count */
	WAIT_SITE_FLUSH, /* the id has only the thread; @is_over is for the site */
	WAIT_SITE_TIME,	 /* the same, but the site's pool goes on */
};

struct wait_time_record {
	struct record_header header;
	u64 id;
	struct wait_amounts own;
	struct wait_amounts passed; /* at the site, since its last record */
	u32 site;		    /* 0 unless @own is part of its pool */
	u32 odds;
	u64 passed_begin_ns, passed_end_ns;
	u64 end_ns; /* of @own */
	/* Of the whole wait, which for a lock may be several sleeps. @begin_ns may be 0. */
	u64 begin_ns, woken_ns;
	u64 lock_key;
	u8 kind;
	bool is_over;
	bool is_for_lock, began_earlier, goes_on, is_routine;
};

/* The thread has had the lock from @since_ns up to the record's time. */
struct hold_record {
	struct record_header header;
	u64 lock_key;
	u64 since_ns;
};

/* The first of a lock's two slots among the waiters. */
static inline __attribute__((unused)) u64 lock_waiter_slot(u64 lock_key)
{
	return (hash_mix(0, lock_key) >> 32) % (LOCK_WAITER_SLOTS / 2) * 2;
}

/* What it adds to the profile's total. */
static inline __attribute__((unused)) u64 wait_record_ns(const struct wait_time_record *record)
{
	return record->own.blocked_ns + record->own.queued_ns + record->passed.blocked_ns +
	       record->passed.queued_ns;
}

static inline __attribute__((unused)) u32 wait_thread(u64 id)
{
	return id >> 32;
}

enum sweep_kind {
	SWEEP_LASTING, /* takes new threads, and waits that have lasted */
	SWEEP_ALL,     /* accounts for all time so far, to close a profile */
};

enum jvm_probe {
	JVM_PROBE_NONE, /* it is there only to be timed */
	JVM_PROBE_NEW_TLAB,
	JVM_PROBE_OUTSIDE_TLAB,
	JVM_PROBE_THREAD_EXIT,
	JVM_PROBE_SAFEPOINT_BEGIN,
	JVM_PROBE_SAFEPOINT_REACHED,
};

union jvm_probe_cookie {
	u64 value;
	struct {
		u8 kind;
		u8 size_is_second; /* and not the third argument */
		u32 trap_ns;
	};
};
