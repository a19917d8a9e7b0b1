/* A thread dump of a JVM, read from outside while it runs, hangs or is stopped. */
#pragma once

#include "daemon/threads/stack_table.h"
#include "symbolizer/hotspot/lock_owners.h"
#include "symbolizer/java_heap/thread_objects.h"

#define MAX_DUMP_THREADS 2000000
#define NO_THREAD ID_NONE
#define NO_FRAME ID_NONE

enum hold_kind {
	HOLD_MONITOR,
	HOLD_SYNCHRONIZER,
	HOLD_RELEASED, /* a monitor that it has given up in Object.wait() */
};

struct hold {
	struct lock_object object; /* it has no address if it can't be read */
	enum hold_kind kind;
	u32 frame; /* its index in the stack, or NO_FRAME */
};

enum wait_kind {
	WAIT_NONE,
	WAIT_TO_ENTER,
	WAIT_TO_REENTER, /* at the end of Object.wait() */
	WAIT_FOR_NOTIFY,
	WAIT_PARKED,
};

struct wait {
	enum wait_kind kind;
	struct lock_object object;
	u64 monitor; /* the ObjectMonitor, or 0 */
	enum lock_state state;
	u32 owner; /* its index, or NO_THREAD */
	u64 owner_id;
	char *owner_name; /* of one that may not be in the dump, or NULL */
	bool owner_has_ended;
	bool is_by_frame; /* only its frame tells of the wait, and only others' frames of the owner
			   */
};

struct dump_thread {
	char *name;	 /* printable */
	u64 id;		 /* Java's; 0 for a thread that is none of Java's, or can't be read */
	u32 tid;	 /* a virtual thread has its carrier's, or 0 */
	u64 java_thread; /* the JavaThread, or 0 */
	u64 partner_id;	 /* of its carrier, or of the virtual thread that it carries */
	u32 status;	 /* enum thread_status */
	u32 priority;
	bool is_virtual, is_daemon;
	bool is_running; /* on a CPU, or waiting for one */
	bool is_uninterruptible, delays_safepoint, is_deadlocked;
	bool awaits_class; /* which another thread initializes */
	u64 cpu_ns;
	u32 stack;
	VEC(struct hold) holds; /* the innermost first */
	bool lacks_holds;
	struct wait wait;
	u64 stamp; /* of the heap, when the locks had these addresses */

	/* For reading it again. */
	u64 object, object_stamp;
	u64 switches, read_ns;
	bool is_unread; /* a virtual thread that was mounted when the heap was searched */
};

struct deadlock {
	VEC(u32) threads; /* each waits for the next, and the last for the first */
	bool is_timed;	  /* one of the waits has a timeout */
};

struct thread_dump {
	u32 pid;
	char *jvm_version;
	u64 unix_ns;
	bool is_stopped;
	bool is_collecting; /* collections had it paused for the first 100 ms */
	struct stack_table table;
	VEC(struct dump_thread) threads;
	VEC(struct deadlock) deadlocks;
	bool may_miss_deadlock;
	bool has_two_holders;  /* of one monitor, at different moments */
	VEC(char *) notes;     /* sentences that say what is missing */
	struct dumper *dumper; /* which keeps the names of classes */
};

struct dump_options {
	bool is_quick; /* it does not search the heap */
	bool keeps_signatures;
};

/*
 * It may block on the target, so run it on a worker. Cancelling @progress ends only the search of
 * the heap. The dump lasts until the program ends, as do the workers that load its files.
 */
int thread_dump_take(u32 pid, struct dump_options options, struct progress *progress,
		     struct thread_dump *dump, struct error *err);

/* As Thread.State has it. NULL if it is none of Java's threads, or can't be read. */
const char *thread_state_name(const struct dump_thread *thread);
/* NULL if it has none, or none that is known. */
const char *wait_owner_name(const struct thread_dump *dump, const struct wait *wait);
/* False if one of its frames or monitors can't be read, or a lock has moved since it was found. */
bool thread_holds_are_whole(const struct thread_dump *dump, const struct dump_thread *thread);

/* Whether the thread can't go on until another gives up a lock. */
static inline bool wait_is_for_lock(const struct wait *wait)
{
	return wait->kind == WAIT_TO_ENTER || wait->kind == WAIT_TO_REENTER ||
	       (wait->kind == WAIT_PARKED && wait->object.is_ownable);
}
