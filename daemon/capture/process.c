/* A process's life as a queue of tasks, and the stacks that wait in it. */
#include "daemon/capture/process_state.h"

#include <utlist.h>

#include "daemon/capture/publish.h"

/* What a child holds while it waits for its parent's mappings, roughly. */
#define FORK_BYTES 4096

static void publish_learned(void *context, u64 pc, u32 check, const struct unwind_rule *rule)
{
	struct process *process = context;

	publish_rule(process->context->bpf, (struct learned_key){ pc, process->serial, check },
		     rule);
}

struct code_view process_view(struct process *process, const struct address_space *space)
{
	u32 anonymous_table = TABLE_FRAME_POINTER;

	/* A JVM's code has no frame pointers. Following rbp there would invent callers. */
	if (process->libjvm && !process->jvm)
		anonymous_table = process->jvm_is_unreadable ? TABLE_OPAQUE : TABLE_PENDING;
	return (struct code_view){
		.target = &process->target,
		.space = space,
		.jvm = process->jvm,
		.interpreter_table = process->interpreter_table,
		.anonymous_table = anonymous_table,
		.perf_map = process->perf_map,
		.on_learned = publish_learned,
		.context = process,
	};
}

void process_publish(struct process *process)
{
	struct code_view code = process_view(process, process->space);

	if (process->serial && !process->has_ended)
		publish_code(process->context->bpf, process->serial, &code,
			     &process->published_chunks);
}

static void process_free(struct process *process)
{
	struct process_context *context = process->context;

	waits_clear(&process->waits);
	if (process->probes.count)
		triggers_probe_jvm(context->triggers, process->target.pid, NULL, false,
				   &process->probes);
	if (context->triggers && process->libjvm)
		triggers_forget_jvm(context->triggers, process->target.pid);
	if (process->serial)
		publish_withdraw(context->bpf, process->serial, process->published_chunks);
	if (process->jvm) {
		files_remove_table(context->files, process->interpreter_table);
		jvm_free(process->jvm);
	}
	if (process->perf_map)
		perf_map_free(process->perf_map);
	file_put(process->libjvm);
	address_space_put(process->space);
	naming_clear(&process->naming);
	labels_clear(&process->labels);
	target_close(&process->target);
	vec_free(&process->awaited_files);
	strand_close(process->strand);
	free(process);
}

static void add_backlog(struct process *process, ssize_t bytes)
{
	__atomic_add_fetch(&process->backlog_bytes, bytes, __ATOMIC_RELAXED);
	__atomic_add_fetch(share_backlog_bytes(process->share), bytes, __ATOMIC_RELAXED);
}

bool process_has_room(struct process *process, size_t bytes)
{
	size_t own = __atomic_load_n(&process->backlog_bytes, __ATOMIC_RELAXED);
	size_t users = __atomic_load_n(share_backlog_bytes(process->share), __ATOMIC_RELAXED);

	return own + bytes <= MAX_BACKLOG_BYTES && users + bytes <= MAX_USER_BACKLOG_BYTES;
}

static void task_free(struct task *task)
{
	add_backlog(task->process, -(ssize_t)(sizeof(*task) + task->size));
	free(task);
}

static void run_task(struct job *job)
{
	struct task *task = (struct task *)job;
	struct process *process = task->process;

	task->run(process, task);
	if (!task->is_kept)
		task_free(task);
	if (process->has_ended && !process->awaited_files.count)
		process_free(process);
}

struct task *task_new(struct process *process, task_runner *run, const void *data, size_t size)
{
	struct task *task = xreallocarray(NULL, sizeof(*task) + size, 1);

	*task = (struct task){ .job.run = run_task, .process = process, .run = run, .size = size };
	if (data)
		memcpy(task->data, data, size);
	add_backlog(process, (ssize_t)(sizeof(*task) + size));
	return task;
}

void process_post(struct process *process, task_runner *run, u32 number)
{
	struct task *task = task_new(process, run, NULL, 0);

	task->number = number;
	strand_post(process->strand, &task->job);
}

/* What it adds to the profile's total. A leak's or a wait's stack has no weight of its own. */
static u64 value_of(const void *record)
{
	const struct wait_record *wait = record;

	return wait->header.type == RECORD_WAIT ? wait->timed_ns
						: ((const struct stack_record *)record)->value;
}

static void on_wait(struct process *process, struct task *task)
{
	waits_take_time(&process->waits, (const struct wait_record *)task->data);
}

static void on_stack(struct process *process, struct task *task)
{
	struct raw_stack stack;
	struct file *needed = NULL;

	if (raw_stack_parse(&stack, task->data, task->size))
		needed = process_name_stack(process, task->space ?: process->space, stack);
	task->is_kept =
		needed && ((needed == process->libjvm && process_jvm_is_starting(process)) ||
			   process_await_file(process, needed));
	if (task->is_kept) {
		task->space = task->space ?: address_space_get(process->space);
		DL_APPEND(process->waiting_stacks, task);
		return;
	}
	if (needed)
		collector_loss(process->context->collector, SHARE_LOSS, value_of(task->data), 1);
	if (task->space)
		address_space_put(task->space);
	__atomic_sub_fetch(&process->context->unplaced_value, value_of(task->data),
			   __ATOMIC_RELAXED);
}

void process_retry_stacks(struct process *process)
{
	struct task *stacks = MOVE(process->waiting_stacks), *stack, *following;

	DL_FOREACH_SAFE(stacks, stack, following) {
		on_stack(process, stack);
		if (!stack->is_kept)
			task_free(stack);
	}
}

static void on_tend_jvm(struct process *process, struct task *task)
{
	(void)task;
	process_probe_jvm(process);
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
	child->libjvm = parent->libjvm ? file_get(parent->libjvm) : NULL;
	child->libjvm_bias = parent->libjvm_bias;
	strand_release(child->strand);
}

static void on_born(struct process *process, struct task *task)
{
	(void)task;
	process_trace_allocator(process);
}

static void on_end(struct process *process, struct task *task)
{
	(void)task;
	process->has_ended = true;
	if (process->waiting_stacks && process_jvm_is_starting(process))
		process_await_file(process, process->libjvm);
}

struct process *process_new(struct process_context *context, u32 pid, struct process *parent)
{
	struct process *process = xcalloc(1, sizeof(*process));
	u32 uid = target_user(pid);
	bool inherits = parent && !parent->missed_mappings && process_has_room(parent, FORK_BYTES);

	process->context = context;
	process->share = parent && uid == TARGET_NO_USER ? parent->share
							 : workers_share(context->workers, uid);
	process->strand = strand_new(process->share, inherits);
	process->missed_mappings = parent && !inherits;
	process->naming.collector = context->collector;
	process->naming.keeps_ids = event_uses_waits(context->event);
	waits_init(&process->waits, &process->naming, &process->labels, &context->unplaced_value,
		   context->event != EVENT_LOCK);
	process->probes_were_wanted = context->triggers && triggers_want_probes(context->triggers);
	target_init(&process->target, pid);
	if (!inherits) {
		process->space = address_space_new();
		return process;
	}

	struct task *task = task_new(parent, on_fork, NULL, FORK_BYTES);

	task->child = process;
	strand_post(parent->strand, &task->job);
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

void process_tend_jvm(struct process *process)
{
	bool wants_probes = triggers_want_probes(process->context->triggers);

	if (__atomic_exchange_n(&process->jvm_is_awaited, false, __ATOMIC_RELAXED) ||
	    wants_probes != process->probes_were_wanted)
		process_post(process, on_tend_jvm, 0);
	process->probes_were_wanted = wants_probes;
}

void process_add_record(struct process *process, const void *record, size_t size)
{
	struct process_context *context = process->context;
	bool is_wait = ((const struct record_header *)record)->type == RECORD_WAIT;

	/* A leak's or a wait's stack that is dropped shows as lost when its weight comes. */
	if (!process_has_room(process, size)) {
		collector_loss(context->collector, "naming fell behind", value_of(record), 1);
		return;
	}
	if (process->missed_mappings)
		process_read_mappings(process, false);

	struct task *task = task_new(process, is_wait ? on_wait : on_stack, record, size);

	task->space = NULL;
	__atomic_add_fetch(&context->unplaced_value, value_of(record), __ATOMIC_RELAXED);
	strand_post(process->strand, &task->job);
}
