/* A process's mappings, and the loading of their files within its share. */
#include "daemon/capture/process_state.h"

#include "common/clock.h"
#include "daemon/capture/leaks/tracer.h"

/* A process whose files never answer holds no more workers than this with them. */
#define MAX_LOADS_AT_ONCE 8

static bool has_used_its_share(const struct process *process)
{
	const struct file *previous = NULL;
	size_t count = 0, bytes = 0;

	vec_for_each(mapping, &process->space->mappings) {
		if (!mapping->file || mapping->file == previous || !file_is_loaded(mapping->file))
			continue;
		previous = mapping->file;
		count++;
		bytes += file_bytes(mapping->file);
	}
	return count >= MAX_LOADED_FILES || bytes >= MAX_LOADED_FILE_BYTES;
}

static bool may_load(struct process *process, const struct file *file)
{
	if (file_is_loaded(file) || !has_used_its_share(process))
		return true;
	collector_warn(process->context->collector,
		       "pid %u has more code than its share of %d files or %d MiB of names and "
		       "rules; the rest is not read",
		       process->target.pid, MAX_LOADED_FILES, MAX_LOADED_FILE_BYTES >> 20);
	return false;
}

static task_runner on_file_loaded;

static void request_files(struct process *process)
{
	size_t loading = 0;

	vec_for_each(awaited, &process->awaited_files) {
		loading += !file_is_loaded(awaited->file);
		if (awaited->is_requested ||
		    (loading > MAX_LOADS_AT_ONCE && !file_is_loaded(awaited->file)))
			continue;

		struct task *task = task_new(process, on_file_loaded, NULL, 0);

		task->number = file_id(awaited->file);
		awaited->is_requested = true;
		if (may_load(process, awaited->file))
			file_load(awaited->file,
				  &(struct file_request){ &process->target, process->share,
							  process->strand, &task->job });
		else
			strand_post(process->strand, &task->job);
	}
}

bool process_await_file(struct process *process, struct file *file)
{
	vec_for_each(awaited, &process->awaited_files)
		if (awaited->file == file)
			return true;
	if (!may_load(process, file))
		return false;
	vec_push(&process->awaited_files, { file_get(file), false });
	request_files(process);
	return true;
}

void process_trace_allocator(struct process *process)
{
	if (process->context->tracer && !process->has_ended)
		tracer_add_files(process->context->tracer, process->target.pid, process->space);
}

static void stop_awaiting(struct process *process, u32 id)
{
	size_t kept = 0;

	vec_for_each(awaited, &process->awaited_files) {
		if (file_id(awaited->file) == id)
			file_put(awaited->file);
		else
			process->awaited_files.items[kept++] = *awaited;
	}
	process->awaited_files.count = kept;
}

/* It also comes for a file that turned out to be past the share. */
static void on_file_loaded(struct process *process, struct task *task)
{
	bool is_libjvm = process->libjvm && file_id(process->libjvm) == task->number;

	stop_awaiting(process, task->number);
	request_files(process);
	process_publish(process);
	process_trace_allocator(process);
	if (is_libjvm && process->serial)
		process_find_jvm(process, now_ns());
	if (is_libjvm)
		process_probe_jvm(process);
	process_retry_stacks(process);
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

void process_read_mappings(struct process *process, bool prepare)
{
	process->missed_mappings = !process_has_room(process, 0);
	if (!process->missed_mappings)
		process_post(process, on_read_mappings, prepare);
}

void process_add_mapping(struct process *process, const struct mapped_file *mapped)
{
	size_t size = strlen(mapped->path) + 1;

	if (!process_has_room(process, size)) {
		process->missed_mappings = true;
		return;
	}

	struct task *task = task_new(process, on_mapping, mapped->path, size);

	task->mapped = *mapped;
	strand_post(process->strand, &task->job);
}
