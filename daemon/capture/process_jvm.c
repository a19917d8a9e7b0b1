/* Finds the JVM in a process, and keeps its probes in place. */
#include "daemon/capture/process_state.h"

#include "common/clock.h"
#include "common/log.h"

/* A process may load a JVM and never start it. Once tries have taken this long, they are paced. */
#define EAGER_TRIES_NS NS_PER_S
#define PAUSE_PER_TRY 100
/* A starting JVM runs a few stubs before it can be read. So many stacks wait for that, so long. */
#define MAX_EARLY_STACKS 32
#define START_PATIENCE_NS (3 * NS_PER_S)

static void plan_next_try(struct process *process, u64 began_ns)
{
	u64 took_ns = now_ns() - began_ns;

	process->jvm_spent_ns += took_ns;
	process->jvm_next_try_ns = began_ns;
	if (process->jvm_spent_ns > EAGER_TRIES_NS)
		process->jvm_next_try_ns += MIN(PAUSE_PER_TRY * took_ns, NS_PER_S);
}

static void open_jvm(struct process *process)
{
	struct process_context *context = process->context;
	u64 began_ns = now_ns();
	struct error err;
	int result = target_open_memory(&process->target, &err)
			     ?: jvm_open(&process->target, file_module(process->libjvm),
					 process->libjvm_bias, &process->jvm, &err);

	plan_next_try(process, began_ns);
	if (result == 0) {
		log_debug("pid %u is HotSpot %s", process->target.pid, jvm_version(process->jvm));
		process->interpreter_table = files_new_table_id(context->files);
		if (context->triggers)
			triggers_add_jvm(context->triggers, process->target.pid, process->jvm);
	} else if (result != -EAGAIN &&
		   programs_serial(context->bpf, process->target.pid) == process->serial) {
		process->jvm_is_unreadable = true;
		collector_warn(context->collector,
			       "Java frames of pid %u are missing, since its JVM can't be read: %s",
			       process->target.pid, err.text);
	}
	process_publish(process);
	/* This comes last, since it waits for the kernel. */
	if (result == 0)
		files_add_table(context->files, process->interpreter_table,
				jvm_interpreter_table(process->jvm));
}

bool process_jvm_is_starting(const struct process *process)
{
	return process->libjvm && file_is_loaded(process->libjvm) && !process->jvm &&
	       !process->jvm_is_unreadable;
}

bool process_find_jvm(struct process *process, u64 time_ns)
{
	if (!process_jvm_is_starting(process) || process->jvm_next_try_ns > time_ns)
		return false;
	open_jvm(process);
	if (process_jvm_is_starting(process))
		return false;
	/* The file is loaded, so this only has the stacks that wait tried again. */
	process_await_file(process, process->libjvm);
	return true;
}

bool process_hold_for_jvm(struct process *process, u64 time_ns)
{
	process->first_early_stack_ns = process->first_early_stack_ns ?: time_ns;
	if (process->has_ended)
		return false;
	if (process->early_stack_count++ < MAX_EARLY_STACKS)
		return true;
	if (time_ns > process->first_early_stack_ns + START_PATIENCE_NS &&
	    process_jvm_is_starting(process)) {
		collector_warn(
			process->context->collector,
			"the generated code of pid %u can't be walked, since it has loaded a "
			"JVM that has not started",
			process->target.pid);
		if (process->waiting_stacks)
			process_await_file(process, process->libjvm);
	}
	return false;
}

void process_probe_jvm(struct process *process)
{
	struct triggers *triggers = process->context->triggers;

	if (!triggers || !process->libjvm || !file_is_loaded(process->libjvm) || process->has_ended)
		return;
	if (process->serial)
		process_find_jvm(process, now_ns());
	if (!process->cannot_be_probed)
		process->cannot_be_probed = !triggers_probe_jvm(
			triggers, process->target.pid, file_module(process->libjvm),
			triggers_want_probes(triggers), &process->probes);
	__atomic_store_n(&process->jvm_is_awaited, process_jvm_is_starting(process),
			 __ATOMIC_RELAXED);
}
