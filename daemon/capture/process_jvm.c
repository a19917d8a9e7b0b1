/* Finds the JVM in a process, and tells the user and the engine how that went. */
#include "daemon/capture/process_state.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "target/identity.h"

/* A new JVM is tried this often for so long, and from then on at each round of the ring. */
#define START_POLL_US 2000
#define START_PATIENCE_NS NS_PER_S
/* From the moment that it can be read, a JVM needs longer than this to get to its main method. */
#define BOOTSTRAP_NS (20 * NS_PER_MS)
#define NAMED_LATE_JVMS 3

static void announce_jvm(struct process *process)
{
	struct jvm *jvm = process_jvm(process);

	log_debug("pid %u is HotSpot %s", process->target.pid, jvm_version(jvm));
	if (process->context->engine->options->keeps_signatures && !jvm_keep_signatures(jvm))
		collector_warn(process->context->collector,
			       "the parameter types of pid %u, HotSpot %s, can't be read",
			       process->target.pid, jvm_version(jvm));
	for (size_t i = 0; jvm_gap(jvm, i); i++)
		collector_warn(process->context->collector,
			       "pid %u, HotSpot %s, can be read only in part: %s",
			       process->target.pid, jvm_version(jvm), jvm_gap(jvm, i));
	PROCESS_CALL(process, on_jvm_found);
}

static void open_jvm(struct process *process)
{
	struct process_context *context = process->context;
	u64 begin_ns = now_ns();
	struct error err;
	int result = hosted_jvm_open(process->hosted_jvm, &process->target, context->files, &err);
	const char *obstacle = "it ended, or the capture did, before its JVM could be used";

	if (result == 0) {
		announce_jvm(process);
	} else if (result == -EAGAIN) {
		obstacle = "it has loaded a JVM that has not started";
		process->jvm_unstarted_ns = begin_ns;
	} else if (programs_serial(context->bpf, process->target.pid) == process->serial) {
		hosted_jvm_give_up(process->hosted_jvm, result);
		obstacle = err.text;
		collector_warn(context->collector,
			       "Java frames of pid %u are missing, since its JVM can't be read: %s",
			       process->target.pid, err.text);
	}
	PROCESS_CALL(process, on_jvm_obstacle, obstacle);
	process_publish(process);
	if (!hosted_jvm_is_starting(process->hosted_jvm))
		process_watch_pauses(process);
	/* This comes last, since it waits for the kernel. */
	if (result == 0)
		hosted_jvm_publish_interpreter(process->hosted_jvm, context->files);
}

bool process_find_jvm(struct process *process, u64 time_ns)
{
	if (!hosted_jvm_try_is_due(process->hosted_jvm, time_ns))
		return false;
	open_jvm(process);
	if (hosted_jvm_is_starting(process->hosted_jvm))
		return false;
	/* The file is loaded, so this only has the stacks that wait tried again. */
	process_await_file(process, process_libjvm(process));
	return true;
}

bool process_hold_for_jvm(struct process *process, u64 time_ns)
{
	if (process->has_ended)
		return false;
	if (hosted_jvm_admit_early_stack(process->hosted_jvm, time_ns))
		return true;
	if (hosted_jvm_start_is_overdue(process->hosted_jvm, time_ns)) {
		collector_warn(
			process->context->collector,
			"the generated code of pid %u can't be unwound, since it has loaded a "
			"JVM that has not started",
			process->target.pid);
		if (process->waiting_stacks)
			process_await_file(process, process_libjvm(process));
	}
	return false;
}

static u64 birth_ns(struct process *process)
{
	struct identity identity;
	u64 now = now_ns();

	if (!identity_read(&process->target, &identity))
		return 1;
	return now - MIN(clock_ns(CLOCK_REALTIME) - identity.born_unix_ns, now - 1);
}

void process_expect_jvm(struct process *process, u64 time_ns)
{
	if (process->context->engine->type->needs_jvms && !process->libjvm_mapped_ns)
		process->libjvm_mapped_ns = time_ns ?: birth_ns(process);
}

void process_stop_expecting_jvm(struct process *process)
{
	struct process_context *context = process->context;
	const char *event = event_type(context->engine->options->event)->name;
	u64 start_ns = context->engine->start_ns, mapped_ns = process->libjvm_mapped_ns;
	u64 missed_ns = now_ns() - MAX(MAX(mapped_ns, process->jvm_unstarted_ns), start_ns);

	process->libjvm_mapped_ns = 0;
	if (!mapped_ns || !start_ns || missed_ns < BOOTSTRAP_NS ||
	    (process->hosted_jvm && hosted_jvm_failure(process->hosted_jvm)) ||
	    (process_jvm(process) && jvm_is_bootstrapping(process_jvm(process))))
		return;
	if (__atomic_add_fetch(&context->late_jvms, 1, __ATOMIC_RELAXED) > NAMED_LATE_JVMS)
		collector_warn(context->collector,
			       "-e %s may lack what new JVMs began before they could be read",
			       event);
	else if (process_jvm(process))
		collector_warn(context->collector,
			       "-e %s may lack what pid %u began in its first %s, before its JVM "
			       "could be read",
			       event, process->target.pid, text_duration(missed_ns).text);
	else
		collector_warn(context->collector,
			       "-e %s lacks pid %u, which ended before its JVM could be read",
			       event, process->target.pid);
}

/* A round of the ring takes longer than a JVM's whole start. */
static void await_start(struct process *process)
{
	u64 end_ns = process->libjvm_mapped_ns + START_PATIENCE_NS;

	while (process->context->engine->start_ns && now_ns() < end_ns &&
	       hosted_jvm_is_starting(process->hosted_jvm) &&
	       programs_serial(process->context->bpf, process->target.pid) == process->serial) {
		usleep(START_POLL_US);
		if (process_find_jvm(process, now_ns()))
			PROCESS_CALL(process, update_jvm);
	}
}

void process_update_jvm(struct process *process)
{
	const struct file *libjvm = process_libjvm(process);

	if (!process->context->engine->type->polls_jvms || !libjvm || !file_is_loaded(libjvm) ||
	    process->has_ended)
		return;
	if (process->serial)
		process_find_jvm(process, now_ns());
	PROCESS_CALL(process, update_jvm);
	if (process->serial)
		await_start(process);
	if (process_jvm(process))
		process_stop_expecting_jvm(process);
	__atomic_store_n(&process->jvm_needs_poll, hosted_jvm_is_starting(process->hosted_jvm),
			 __ATOMIC_RELAXED);
}
