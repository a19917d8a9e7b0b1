/* A process's life: its birth, its mappings, the records that it is sent, and its end. */
#include "daemon/capture/process_state.h"

#include "common/clock.h"

/* What a child holds while it waits for its parent's mappings, roughly. */
#define FORK_BYTES 4096

static void offer_files_to_engine(struct process *process)
{
	if (!process->has_ended)
		PROCESS_CALL(process, on_files_loaded);
}

/* It also comes for a file that turned out to be past the quota. */
static void on_file_loaded(struct process *process, struct task *task)
{
	bool is_libjvm =
		process_libjvm(process) && file_id(process_libjvm(process)) == task->number;

	process_end_wait(process, task->number);
	process_publish(process);
	offer_files_to_engine(process);
	if (is_libjvm && !file_is_loaded(process_libjvm(process)))
		PROCESS_CALL(process, on_jvm_obstacle,
			     "its " JVM_LIBRARY
			     " was not read, since the process exceeds its quota of code");
	if (is_libjvm && process->serial)
		process_find_jvm(process, now_ns());
	if (is_libjvm && process->libjvm_is_loading) {
		process->libjvm_is_loading = false;
		__atomic_sub_fetch(&process->context->loading_jvms, 1, __ATOMIC_RELAXED);
	}
	if (is_libjvm)
		process_update_jvm(process);
	process_retry_stacks(process);
}

/* Most files are loaded when a stack first needs them. A JVM's always is, and it takes longest. */
static void note_mapping(struct process *process, const struct mapping *mapping, bool load_now,
			 u64 time_ns)
{
	if (mapping->lost_name && strcmp(mapping->lost_name, JVM_LIBRARY) == 0) {
		PROCESS_CALL(process, on_jvm_obstacle, "its " JVM_LIBRARY " can't be opened");
		if (!process_libjvm(process))
			process_expect_jvm(process, time_ns);
	}
	if (!mapping->file)
		return;
	if (!process_libjvm(process) &&
	    strcmp(file_module(mapping->file)->name, JVM_LIBRARY) == 0) {
		process->hosted_jvm = hosted_jvm_new(mapping->file, mapping->bias);
		process_expect_jvm(process, time_ns);
		process->libjvm_is_loading = true;
		__atomic_add_fetch(&process->context->loading_jvms, 1, __ATOMIC_RELAXED);
		load_now = true;
		PROCESS_CALL(process, on_jvm_obstacle,
			     "its " JVM_LIBRARY " was not read before the end (look for a "
			     "hung mount, or record for longer)");
	}
	if (load_now || process->context->engine->type->loads_every_file)
		process_await_file(process, mapping->file);
}

static void on_mapping(struct process *process, struct task *task)
{
	task->mapped.path = (const char *)task->data;

	const struct mapping *mapping = address_space_map(&process->space, process->context->files,
							  &process->target, &task->mapped);

	if (!mapping)
		return;
	note_mapping(process, mapping, false, task->mapped_ns);
	process_publish(process);
}

static void on_read_mappings(struct process *process, struct task *task)
{
	struct address_space *space;
	struct error err;

	if (address_space_read(process->context->files, &process->target, &space, &err) < 0) {
		if (err.code == -ENOENT || err.code == -ESRCH)
			return;
		collector_warn(process->context->collector, "%s", err.text);
		PROCESS_CALL(process, on_jvm_obstacle, err.text);
		return;
	}
	/* If it has exited or run another program by now, these are not its mappings. */
	if (!process->serial ||
	    programs_serial(process->context->bpf, process->target.pid) != process->serial) {
		address_space_put(space);
		return;
	}
	address_space_put(process->space);
	process->space = space;
	vec_for_each(mapping, &space->mappings)
		note_mapping(process, mapping, task->number, 0);
	process_publish(process);
}

void process_read_mappings(struct process *process, bool prepare)
{
	process->missed_mappings = !process_has_room(process, 0);
	if (!process->missed_mappings)
		process_post(process, on_read_mappings, prepare);
}

void process_add_mapping(struct process *process, const struct mapped_file *mapped, u64 time_ns)
{
	size_t size = strlen(mapped->path) + 1;

	if (!process_has_room(process, size)) {
		process->missed_mappings = true;
		return;
	}

	struct task *task = task_new(process, on_mapping, mapped->path, size);

	task->mapped = *mapped;
	task->mapped_ns = time_ns;
	work_queue_post(process->queue, &task->job);
}

static void on_serial(struct process *process, struct task *task)
{
	process->serial = task->number;
	process_publish(process);
}

static void on_fork(struct process *parent, struct task *task)
{
	struct process *child = task->child;

	child->space = address_space_get(parent->space);
	child->hosted_jvm = hosted_jvm_fork(parent->hosted_jvm);
	child->jvm_is_parents = process_jvm(parent);
	work_queue_release(child->queue);
}

static void on_born(struct process *process, struct task *task)
{
	(void)task;
	offer_files_to_engine(process);
}

static void on_end(struct process *process, struct task *task)
{
	(void)task;
	process->has_ended = true;
	process_clear_pauses(process);
	process_stop_expecting_jvm(process);
	if (process->waiting_stacks && hosted_jvm_is_starting(process->hosted_jvm))
		process_await_file(process, process_libjvm(process));
}

struct process *process_new(struct process_context *context, u32 pid, struct process *parent)
{
	struct process *process = xcalloc(1, sizeof(*process));
	size_t state_bytes = context->engine->type->process_state_bytes;
	u32 uid = target_user(pid);
	bool inherits = parent && !parent->missed_mappings && process_has_room(parent, FORK_BYTES);

	process->context = context;
	process->quota = parent && uid == TARGET_NO_USER ? parent->quota
							 : workers_quota(context->workers, uid);
	process->queue = work_queue_new(process->quota, inherits);
	process->missed_mappings = parent && !inherits;
	process->naming.collector = context->collector;
	process->on_file_loaded = on_file_loaded;
	if (state_bytes)
		process->engine_state = xcalloc(1, state_bytes);
	PROCESS_CALL(process, process_init);
	target_init(&process->target, pid);
	if (!inherits) {
		process->space = address_space_new();
		return process;
	}

	struct task *task = task_new(parent, on_fork, NULL, FORK_BYTES);

	task->child = process;
	work_queue_post(parent->queue, &task->job);
	process_post(process, on_born, 0);
	return process;
}

void process_end(struct process *process)
{
	process_post(process, on_end, 0);
}

void process_set_serial(struct process *process, u32 serial)
{
	process_post(process, on_serial, serial);
}

static void on_poll_jvm(struct process *process, struct task *task)
{
	(void)task;
	process_update_jvm(process);
}

void process_poll_jvm(struct process *process)
{
	bool is_due = PROCESS_ASK(process, jvm_update_is_due, false);

	if (__atomic_exchange_n(&process->jvm_needs_poll, false, __ATOMIC_RELAXED) || is_due)
		process_post(process, on_poll_jvm, 0);
}

void process_add_record(struct process *process, task_runner *run, const void *record, size_t size,
			u64 value)
{
	struct process_context *context = process->context;

	/* A leak's or a wait's stack that is dropped shows as lost when its weight comes. */
	if (!process_has_room(process, size)) {
		collector_loss(context->collector, "stacks came faster than they could be named",
			       value, 1);
		return;
	}
	if (process->missed_mappings)
		process_read_mappings(process, false);

	struct task *task = task_new(process, run, record, size);

	task->space = NULL;
	__atomic_add_fetch(&context->unplaced_value, value, __ATOMIC_RELAXED);
	work_queue_post(process->queue, &task->job);
}

void process_add_stack(struct process *process, const struct stack_record *record, size_t size)
{
	process_add_record(process, process_take_stack, record, size, record->value);
}

void process_add_pause_record(struct process *process, const void *record, size_t size)
{
	process_add_record(process, process_take_pause_record, record, size, 0);
}

void process_end_pauses(struct process *process)
{
	process_post(process, process_finish_pauses, 0);
}
