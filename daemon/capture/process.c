/* A process's life as a queue of tasks: its mappings, its files, and the stacks that wait for them.
 */
#include "daemon/capture/process_state.h"

#include <utlist.h>

#include "common/clock.h"
#include "daemon/capture/leaks/tracer.h"
#include "daemon/capture/publish.h"

/* Work for a process's strand. Which fields count depends on @run. */
struct task {
	struct job job;
	struct process *process;
	void (*run)(struct process *, struct task *);
	bool is_kept; /* by @run, which then frees it later */
	union {
		u32 number;
		struct process *child;
		struct mapped_file mapped;
		struct {
			struct address_space *space; /* as it was, once the stack waits */
			struct task *prev, *next;
		};
	};
	size_t size;
	u64 data[];
};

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

static void run_task(struct job *job)
{
	struct task *task = (struct task *)job;
	struct process *process = task->process;

	task->run(process, task);
	if (!task->is_kept)
		free(task);
	if (process->has_ended && !process->awaited_files.count)
		process_free(process);
}

static struct task *task_new(struct process *process, void (*run)(struct process *, struct task *),
			     const void *data, size_t size)
{
	struct task *task = xreallocarray(NULL, sizeof(*task) + size, 1);

	*task = (struct task){ .job.run = run_task, .process = process, .run = run, .size = size };
	if (size)
		memcpy(task->data, data, size);
	return task;
}

static void post_number(struct process *process, void (*run)(struct process *, struct task *),
			u32 number)
{
	struct task *task = task_new(process, run, NULL, 0);

	task->number = number;
	strand_post(process->strand, &task->job);
}

static void on_file_loaded(struct process *process, struct task *task);

void process_await_file(struct process *process, struct file *file)
{
	vec_for_each(id, &process->awaited_files)
		if (*id == file_id(file))
			return;

	struct task *task = task_new(process, on_file_loaded, NULL, 0);

	task->number = file_id(file);
	vec_push(&process->awaited_files, task->number);
	file_load(file, &process->target, process->strand, &task->job);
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
	__atomic_sub_fetch(&process->backlog_bytes, task->size, __ATOMIC_RELAXED);
}

static void on_stack(struct process *process, struct task *task)
{
	struct raw_stack stack;
	struct file *needed = NULL;

	if (raw_stack_parse(&stack, task->data, task->size))
		needed = process_name_stack(process, task->space ?: process->space, stack);
	task->is_kept = needed;
	if (needed) {
		task->space = task->space ?: address_space_get(process->space);
		DL_APPEND(process->waiting_stacks, task);
		if (needed != process->libjvm || !process_jvm_is_starting(process))
			process_await_file(process, needed);
		return;
	}
	if (task->space)
		address_space_put(task->space);
	__atomic_sub_fetch(&process->backlog_bytes, task->size, __ATOMIC_RELAXED);
	__atomic_sub_fetch(&process->context->unplaced_value, value_of(task->data),
			   __ATOMIC_RELAXED);
}

static void trace_allocator(struct process *process)
{
	if (process->context->tracer && !process->has_ended)
		tracer_add_files(process->context->tracer, process->target.pid, process->space);
}

static void on_tend_jvm(struct process *process, struct task *task)
{
	(void)task;
	process_probe_jvm(process);
}

static void on_file_loaded(struct process *process, struct task *task)
{
	struct task *stacks = MOVE(process->waiting_stacks), *stack, *following;

	vec_for_each(id, &process->awaited_files)
		if (*id == task->number)
			*id = process->awaited_files.items[--process->awaited_files.count];
	process_publish(process);
	trace_allocator(process);
	if (process->libjvm && file_id(process->libjvm) == task->number && process->serial)
		process_find_jvm(process, now_ns());
	if (process->libjvm && file_id(process->libjvm) == task->number)
		process_probe_jvm(process);
	DL_FOREACH_SAFE(stacks, stack, following) {
		on_stack(process, stack);
		if (!stack->is_kept)
			free(stack);
	}
}

/* Most files are loaded when a stack first needs them. A JVM's always is, and it takes longest. */
static void note_mapping(struct process *process, const struct mapping *mapping, bool load_now)
{
	if (!mapping->file)
		return;
	if (!process->libjvm && strcmp(file_module(mapping->file)->name, JVM_LIBRARY) == 0) {
		process->libjvm = file_get(mapping->file);
		process->libjvm_bias = mapping->bias;
		load_now = true;
	}
	if (load_now || process->context->tracer)
		process_await_file(process, mapping->file);
}

static void on_mapping(struct process *process, struct task *task)
{
	task->mapped.path = (const char *)task->data;

	const struct mapping *mapping = address_space_map(&process->space, process->context->files,
							  &process->target, &task->mapped);

	if (!mapping)
		return;
	note_mapping(process, mapping, false);
	process_publish(process);
}

static void on_read_mappings(struct process *process, struct task *task)
{
	struct address_space *space;
	struct error err;

	if (address_space_read(process->context->files, &process->target, &space, &err) < 0) {
		if (err.code != -ENOENT && err.code != -ESRCH)
			collector_warn(process->context->collector, "%s", err.text);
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
		note_mapping(process, mapping, task->number);
	process_publish(process);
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
	trace_allocator(process);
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

	process->context = context;
	process->strand = strand_new(context->workers, parent != NULL);
	process->naming.collector = context->collector;
	process->naming.keeps_ids = event_uses_waits(context->event);
	waits_init(&process->waits, &process->naming, &process->labels, &context->unplaced_value,
		   context->event != EVENT_LOCK);
	process->probes_were_wanted = context->triggers && triggers_want_probes(context->triggers);
	target_init(&process->target, pid);
	if (!parent) {
		process->space = address_space_new();
		return process;
	}

	struct task *task = task_new(parent, on_fork, NULL, 0);

	task->child = process;
	strand_post(parent->strand, &task->job);
	post_number(process, on_born, 0);
	return process;
}

void process_end(struct process *process)
{
	post_number(process, on_end, 0);
}

void process_set_serial(struct process *process, u32 serial)
{
	post_number(process, on_serial, serial);
}

void process_read_mappings(struct process *process, bool prepare)
{
	post_number(process, on_read_mappings, prepare);
}

void process_add_mapping(struct process *process, const struct mapped_file *mapped)
{
	struct task *task = task_new(process, on_mapping, mapped->path, strlen(mapped->path) + 1);

	task->mapped = *mapped;
	strand_post(process->strand, &task->job);
}

void process_tend_jvm(struct process *process)
{
	bool wants_probes = triggers_want_probes(process->context->triggers);

	if (__atomic_exchange_n(&process->jvm_is_awaited, false, __ATOMIC_RELAXED) ||
	    wants_probes != process->probes_were_wanted)
		post_number(process, on_tend_jvm, 0);
	process->probes_were_wanted = wants_probes;
}

void process_add_record(struct process *process, const void *record, size_t size)
{
	struct process_context *context = process->context;
	bool is_wait = ((const struct record_header *)record)->type == RECORD_WAIT;

	/* A leak's or a wait's stack that is dropped shows as lost when its weight comes. */
	if (__atomic_load_n(&process->backlog_bytes, __ATOMIC_RELAXED) + size > MAX_BACKLOG_BYTES) {
		collector_loss(context->collector, "naming fell behind", value_of(record), 1);
		return;
	}

	struct task *task = task_new(process, is_wait ? on_wait : on_stack, record, size);

	task->space = NULL;
	__atomic_add_fetch(&process->backlog_bytes, size, __ATOMIC_RELAXED);
	__atomic_add_fetch(&context->unplaced_value, value_of(record), __ATOMIC_RELAXED);
	strand_post(process->strand, &task->job);
}
