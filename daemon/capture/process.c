#include "daemon/capture/process.h"

#include <utlist.h>

#include "common/clock.h"
#include "common/log.h"
#include "daemon/capture/leaks/tracer.h"
#include "daemon/capture/naming.h"
#include "daemon/capture/publish.h"

/* A starting JVM runs a few stubs before it can be read. This many stacks wait for that. */
#define MAX_EARLY_STACKS 32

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

struct process {
	struct process_context *context;
	struct strand *strand;
	size_t backlog_bytes; /* shared with the thread that posts */

	u32 serial, published_chunks;
	struct target target;
	struct address_space *space;
	struct naming naming;
	struct labels labels;

	struct file *libjvm;
	u64 libjvm_bias;
	struct jvm *jvm;
	u32 interpreter_table;
	bool jvm_is_unreadable, tracer_knows_jvm;
	u64 jvm_tried_at_ns;

	struct perf_map *perf_map;
	u64 perf_map_read_at_ns;

	struct task *waiting_stacks;
	u32 early_stack_count; /* of the times that one has waited */
	VEC(u32) awaited_files;
	bool has_ended;
};

static void publish_learned(void *context, u64 pc, u32 check, const struct unwind_rule *rule)
{
	struct process *process = context;

	publish_rule(process->context->bpf, (struct learned_key){ pc, process->serial, check },
		     rule);
}

static struct code_view view_of(struct process *process, const struct address_space *space)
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

static void publish(struct process *process)
{
	struct code_view code = view_of(process, process->space);

	if (process->serial && !process->has_ended)
		publish_code(process->context->bpf, process->serial, &code,
			     &process->published_chunks);
}

static void process_free(struct process *process)
{
	struct process_context *context = process->context;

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

static void await_file(struct process *process, struct file *file)
{
	vec_for_each(id, &process->awaited_files)
		if (*id == file_id(file))
			return;

	struct task *task = task_new(process, on_file_loaded, NULL, 0);

	task->number = file_id(file);
	vec_push(&process->awaited_files, task->number);
	file_load(file, &process->target, process->strand, &task->job);
}

static void open_jvm(struct process *process)
{
	struct process_context *context = process->context;
	struct error err;

	process->jvm_tried_at_ns = now_ns();

	int result = target_open_memory(&process->target, &err)
			     ?: jvm_open(&process->target, file_module(process->libjvm),
					 process->libjvm_bias, &process->jvm, &err);

	if (result == 0) {
		log_debug("pid %u is HotSpot %s", process->target.pid, jvm_version(process->jvm));
		process->interpreter_table = files_new_table_id(context->files);
	} else if (result != -EAGAIN &&
		   programs_serial(context->bpf, process->target.pid) == process->serial) {
		process->jvm_is_unreadable = true;
		collector_warn(context->collector,
			       "Java frames of pid %u are missing, since its JVM can't be read: %s",
			       process->target.pid, err.text);
	}
	publish(process);
	/* This comes last, since it waits for the kernel. */
	if (result == 0)
		files_add_table(context->files, process->interpreter_table,
				jvm_interpreter_table(process->jvm));
}

static bool jvm_is_starting(const struct process *process)
{
	return process->libjvm && file_is_loaded(process->libjvm) && !process->jvm &&
	       !process->jvm_is_unreadable;
}

/* Looks for the JVM, unless it was looked for after @time_ns. Returns whether it is newly found. */
static bool find_jvm(struct process *process, u64 time_ns)
{
	if (!jvm_is_starting(process) || process->jvm_tried_at_ns > time_ns)
		return false;
	open_jvm(process);
	if (jvm_is_starting(process))
		return false;
	/* The file is loaded, so this only has the stacks that wait tried again. */
	await_file(process, process->libjvm);
	return true;
}

/* Puts a better walk in place of BPF's, if there is one. Returns a file that it needs first. */
static struct file *walk_again(struct process *process, const struct address_space *space,
			       struct raw_stack *stack)
{
	struct code_view code = view_of(process, space);
	struct replay replay = { .code = &code, .stack = stack };
	struct error ignored;

	target_open_memory(&process->target, &ignored);
	replay_run(&replay);
	if (replay.needs_jvm && !file_is_loaded(process->libjvm))
		return process->libjvm;
	if (replay.needs_jvm && find_jvm(process, stack->record->header.time_ns)) {
		code = view_of(process, space);
		replay_run(&replay);
	}
	if (replay.needs_jvm && !process->has_ended &&
	    process->early_stack_count++ < MAX_EARLY_STACKS)
		return process->libjvm;
	naming_pin(&process->naming, &code, replay.frames, replay.frame_count);
	/* Once classes are unloaded, others may be where these frames point. */
	if (replay.read_java_frames && jvm_unload_count(process->jvm) != stack->start->unload_count)
		return NULL;
	stack->frames = replay.frames;
	stack->frame_count = replay.frame_count;
	return replay.needed_file;
}

/* Reads the perf map if the stack has code without a file, unless it was read since. */
static void refresh_perf_map(struct process *process, const struct address_space *space,
			     const struct raw_stack *stack)
{
	for (u32 i = 0; i < stack->frame_count &&
			process->perf_map_read_at_ns <= stack->record->header.time_ns;
	     i++) {
		const struct raw_frame *frame = &stack->frames[i];
		const struct mapping *mapping = raw_kind(frame) == RAW_NATIVE
							? address_space_find(space, frame->address)
							: NULL;

		if (!mapping || mapping->file)
			continue;
		process->perf_map = process->perf_map ?: perf_map_new();
		process->perf_map_read_at_ns = now_ns();
		perf_map_refresh(process->perf_map, &process->target);
		if (perf_map_skipped_lines(process->perf_map))
			collector_warn(process->context->collector,
				       "the perf map of pid %u has lines that are malformed or "
				       "past its limits; they are skipped",
				       process->target.pid);
	}
}

static void begin_leak_stack(struct process *process, const struct stack_record *record)
{
	struct tracer *tracer = process->context->tracer;

	naming_add(&process->naming, &(struct named_frame){ tracer_site_name(tracer, record->site),
							    "", 0, FRAME_NATIVE });
	if (process->jvm && !process->tracer_knows_jvm)
		process->tracer_knows_jvm =
			tracer_add_jvm(tracer, process->target.pid, process->serial, process->jvm);
}

/* Returns a file that must be loaded first, or else NULL. */
static struct file *name_stack(struct process *process, const struct address_space *space,
			       struct raw_stack stack)
{
	const struct stack_record *record = stack.record;
	struct naming *naming = &process->naming;
	struct code_view code = view_of(process, space);
	struct file *needed = NULL;

	labels_update(&process->labels, process->context->label_cache,
		      process->target.pid ? &process->target : NULL, process->jvm, record);
	naming_pin(naming, &code, stack.frames, stack.start ? stack.frame_count : 0);
	if (stack.start && (needed = walk_again(process, space, &stack)))
		return needed;
	refresh_perf_map(process, space, &stack);
	code = view_of(process, space);
	naming_begin(naming);
	if (record->header.type == RECORD_LEAK_STACK)
		begin_leak_stack(process, record);
	naming_add_kernel(naming, process->context->kernel, stack.kernel, record->kernel_count);
	if ((needed = naming_add_user(naming, &code, stack.frames, stack.frame_count)))
		naming_pin(naming, &code, stack.frames, stack.frame_count);
	else
		naming_submit(naming, record, &process->labels);
	return needed;
}

static bool is_sample(const void *record)
{
	return ((const struct record_header *)record)->type == RECORD_SAMPLE;
}

static void on_stack(struct process *process, struct task *task)
{
	struct raw_stack stack;
	struct file *needed = NULL;

	if (raw_stack_parse(&stack, task->data, task->size))
		needed = name_stack(process, task->space ?: process->space, stack);
	task->is_kept = needed;
	if (needed) {
		task->space = task->space ?: address_space_get(process->space);
		DL_APPEND(process->waiting_stacks, task);
		if (needed != process->libjvm || !jvm_is_starting(process))
			await_file(process, needed);
		return;
	}
	if (task->space)
		address_space_put(task->space);
	__atomic_sub_fetch(&process->backlog_bytes, task->size, __ATOMIC_RELAXED);
	__atomic_sub_fetch(&process->context->queued_samples, is_sample(task->data),
			   __ATOMIC_RELAXED);
}

static void trace_allocator(struct process *process)
{
	if (process->context->tracer && !process->has_ended)
		tracer_add_files(process->context->tracer, process->target.pid, process->space);
}

static void on_file_loaded(struct process *process, struct task *task)
{
	struct task *stacks = MOVE(process->waiting_stacks), *stack, *following;

	vec_for_each(id, &process->awaited_files)
		if (*id == task->number)
			*id = process->awaited_files.items[--process->awaited_files.count];
	publish(process);
	trace_allocator(process);
	if (process->libjvm && file_id(process->libjvm) == task->number && process->serial)
		find_jvm(process, now_ns());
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
		await_file(process, mapping->file);
}

static void on_mapping(struct process *process, struct task *task)
{
	task->mapped.path = (const char *)task->data;

	const struct mapping *mapping = address_space_map(&process->space, process->context->files,
							  &process->target, &task->mapped);

	if (!mapping)
		return;
	note_mapping(process, mapping, false);
	publish(process);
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
	publish(process);
}

static void on_serial(struct process *process, struct task *task)
{
	process->serial = task->number;
	publish(process);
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
	if (process->waiting_stacks && jvm_is_starting(process))
		await_file(process, process->libjvm);
}

struct process *process_new(struct process_context *context, u32 pid, struct process *parent)
{
	struct process *process = xcalloc(1, sizeof(*process));

	process->context = context;
	process->strand = strand_new(context->workers, parent != NULL);
	process->naming.collector = context->collector;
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

void process_add_stack(struct process *process, const void *record, size_t size)
{
	struct process_context *context = process->context;

	/* A leak's stack that is dropped shows as lost when its blocks are reported. */
	if (__atomic_load_n(&process->backlog_bytes, __ATOMIC_RELAXED) + size > MAX_BACKLOG_BYTES) {
		collector_loss(context->collector, "naming fell behind", is_sample(record),
			       is_sample(record));
		return;
	}

	struct task *task = task_new(process, on_stack, record, size);

	task->space = NULL;
	__atomic_add_fetch(&process->backlog_bytes, size, __ATOMIC_RELAXED);
	__atomic_add_fetch(&context->queued_samples, is_sample(record), __ATOMIC_RELAXED);
	strand_post(process->strand, &task->job);
}
