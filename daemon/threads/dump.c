/* The steps of a dump, and the notes on what it lacks. */
#include "daemon/threads/dumper.h"

#include "common/text.h"

#define PAUSE_PATIENCE_NS (10 * NS_PER_S)
/* SafepointSynchronize::_synchronizing, which is normally over in microseconds. */
#define SAFEPOINT_IS_AWAITED 1
#define LASTING_LOOKS 20
#define LASTING_LOOK_US 5000

static bool is_stopped(struct dumper *dumper)
{
	struct task_snapshot task;

	return tasks_read(dumper->tasks, target_live_thread(dumper->target.pid), &task) &&
	       task.state & TASK_IS_STOPPED;
}

static bool awaits_safepoint(const struct dumper *dumper)
{
	return target_read_uint(&dumper->target,
				jvm_layout(walks_jvm(dumper->walks))->safepoint_state,
				4) == SAFEPOINT_IS_AWAITED;
}

static bool is_collecting(const struct dumper *dumper)
{
	return jvm_is_collecting(walks_jvm(dumper->walks));
}

/* Whether something holds at each look for 100 ms, while the process is not stopped. */
static bool lasts(const struct dumper *dumper, bool (*holds)(const struct dumper *))
{
	for (int i = 0; i < LASTING_LOOKS; i++) {
		if (dumper->dump->is_stopped || !holds(dumper))
			return false;
		usleep(LASTING_LOOK_US);
	}
	return true;
}

static int open_dumper(struct dumper *dumper, struct error *err)
{
	struct thread_dump *dump = dumper->dump;

	target_init(&dumper->target, dump->pid);
	if (tasks_open(dump->pid, &dumper->tasks, err) < 0 ||
	    walks_open(&dumper->target, &dump->table, &dumper->walks, err) < 0)
		return err->code;

	struct jvm *jvm = walks_jvm(dumper->walks);

	dump->jvm_version = text_dup_printable(jvm_version(jvm));
	dump->is_stopped = is_stopped(dumper);
	dumper->patience_ns = dump->is_stopped ? 0 : PAUSE_PATIENCE_NS;
	dumper->owners = lock_owners_new(jvm);
	dumper->objects = dumper->owners ? thread_objects_new(&dumper->target, jvm) : NULL;
	for (size_t i = 0; jvm_gap(jvm, i); i++)
		dumper_note(dumper, "This JVM is read only in part: %s.", jvm_gap(jvm, i));
	if (!walks_name_kernel(dumper->walks))
		dumper_note(
			dumper,
			"Kernel frames are left out, since /proc/kallsyms hides its addresses.");
	return 0;
}

static bool is_broken(const struct stack_table *table, u32 stack)
{
	u32 java_stack = table->stacks.items[stack].java_stack;

	for (u32 i = 0; i < stack_depth(table, java_stack); i++)
		if (stack_frame(table, java_stack, i)->kind == FRAME_MARKER)
			return true;
	return false;
}

static bool lacks_holds(const struct dump_thread *thread)
{
	vec_for_each(hold, &thread->holds)
		if (!hold->object.address)
			return true;
	return thread->lacks_holds;
}

static bool lacks_owner(const struct dump_thread *thread)
{
	const struct wait *wait = &thread->wait;

	if (!wait_is_for_lock(wait))
		return thread->status & STATUS_BLOCKED && !thread->is_running;
	return wait->owner == NO_THREAD && wait->state != LOCK_FREE && !wait->owner_has_ended;
}

/* Readers are only counted, and a StampedLock knows none of its holders. */
static bool awaits_shared_lock(const struct wait *wait)
{
	const char *name = wait->kind == WAIT_PARKED ? wait->object.class_name ?: "" : "";

	return text_starts_with(name, "java/util/concurrent/locks/StampedLock") ||
	       (text_starts_with(name, "java/util/concurrent/locks/ReentrantReadWriteLock$") &&
		wait->state == LOCK_FREE);
}

/* Such a thread is RUNNABLE to Java, and asleep in the JVM (oops/instanceKlass.cpp). */
static bool awaits_class(const struct stack_table *table, const struct dump_thread *thread)
{
	for (u32 i = 0; !thread->is_running && i < stack_depth(table, thread->stack); i++) {
		const struct dump_frame *frame = stack_frame(table, thread->stack, i);

		if (frame->kind == FRAME_JAVA)
			break;
		if (text_starts_with(frame->name, "InstanceKlass::initialize_impl"))
			return true;
	}
	return false;
}

static void note_count(struct dumper *dumper, u64 count, const char *what)
{
	if (count)
		dumper_note(dumper, "For %s thread%s, %s.", text_count(count).text,
			    count == 1 ? "" : "s", what);
}

static void note_gaps(struct dumper *dumper)
{
	struct thread_dump *dump = dumper->dump;
	u64 unnamed = 0, broken = 0, without_holds = 0, without_owner = 0;
	u64 sharing = 0, initializing = 0;

	vec_for_each(thread, &dump->threads) {
		unnamed += thread->java_thread && !thread->id;
		broken += is_broken(&dump->table, thread->stack);
		without_holds += lacks_holds(thread);
		without_owner += lacks_owner(thread);
		sharing += awaits_shared_lock(&thread->wait);
		thread->awaits_class = awaits_class(&dump->table, thread);
		initializing += thread->awaits_class;
	}
	dump->may_miss_deadlock |= unnamed || without_owner || sharing || initializing;
	note_count(
		dumper, unnamed,
		dumper->objects
			? "the Java name, state and locks can't be read, since a garbage "
			  "collection "
			  "had the JVM paused or the thread was ending; the name is the kernel's"
			: "the Java name, state and locks can't be read, since this JVM does not "
			  "describe its heap; the name is the kernel's");
	note_count(dumper, broken,
		   "frames are missing, with any monitors in them; a marker says where");
	note_count(dumper, without_holds, "not every lock that is held could be read");
	note_count(dumper, without_owner, "the owner of the awaited lock could not be read");
	if (dump->has_two_holders)
		dumper_note(dumper, "Two threads are shown with one monitor, since each thread is "
				    "read at a moment of its own.");
	note_count(
		dumper, sharing,
		"the awaited lock is held by readers or is a StampedLock, so it records no owner");
	note_count(dumper, initializing,
		   "the wait is for a class to be initialized; look for the threads in <clinit>");
}

int thread_dump_take(u32 pid, struct dump_options options, struct progress *progress,
		     struct thread_dump *dump, struct error *err)
{
	struct dumper *dumper = xcalloc(1, sizeof(*dumper));

	*dump = (struct thread_dump){ .pid = pid, .dumper = dumper };
	dumper->dump = dump;
	dumper->progress = progress;
	if (open_dumper(dumper, err) < 0)
		return err->code;
	if (options.keeps_signatures && !jvm_keep_signatures(walks_jvm(dumper->walks)))
		dumper_note(dumper, "The parameter types of this JVM's methods can't be read.");
	dump->is_collecting = lasts(dumper, is_collecting);
	/* The search comes first, so that the stacks of platform threads are close to each other.
	 */
	if (dumper->objects && !options.is_quick)
		virtual_threads_search(dumper);
	else if (jvm_has_virtual_threads(walks_jvm(dumper->walks)))
		dump->may_miss_deadlock = true;
	if (options.is_quick)
		dumper_note(dumper,
			    "--quick leaves out unmounted virtual threads, and the locks of "
			    "java.util.concurrent that no thread waits for.");
	progress_begin(progress, "reading threads", 0);
	dump->unix_ns = clock_ns(CLOCK_REALTIME);
	dumper->is_safepoint_late = lasts(dumper, awaits_safepoint);
	if (platform_threads_read(dumper, err) < 0)
		return err->code;

	bool is_still_late = awaits_safepoint(dumper);

	for (u32 i = 0; i < dump->threads.count; i++) {
		dump->threads.items[i].delays_safepoint &= is_still_late;
		if (dump->threads.items[i].is_unread)
			virtual_thread_read_again(dumper, i, false);
	}
	deadlocks_find(dumper);
	/* Once a process has gone, every read gives nothing, which would pass for an answer. */
	if (!target_read_word(&dumper->target,
			      jvm_layout(walks_jvm(dumper->walks))->call_stub_return))
		return error_set(err, -ESRCH, "pid %u ended while it was read", pid);
	note_gaps(dumper);
	return 0;
}

const char *thread_state_name(const struct dump_thread *thread)
{
	u32 status = thread->status;

	if (!thread->id)
		return NULL;
	if (!(status & STATUS_ALIVE))
		return status & STATUS_TERMINATED ? "TERMINATED" : "NEW";
	if (status & (STATUS_TIMED | STATUS_UNTIMED))
		return status & STATUS_TIMED ? "TIMED_WAITING" : "WAITING";
	return status & STATUS_BLOCKED ? "BLOCKED" : "RUNNABLE";
}

const char *wait_owner_name(const struct thread_dump *dump, const struct wait *wait)
{
	return wait->owner != NO_THREAD ? dump->threads.items[wait->owner].name : wait->owner_name;
}

bool thread_holds_are_whole(const struct thread_dump *dump, const struct dump_thread *thread)
{
	return (thread->id || !thread->java_thread) && !lacks_holds(thread) &&
	       !is_broken(&dump->table, thread->stack);
}
