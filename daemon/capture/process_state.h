/*
 * The inside of a process, for its own files and for the engine's hooks. Unless a comment says
 * otherwise, only the process's work queue may use it.
 */
#pragma once

#include "daemon/capture/hosted_jvm.h"
#include "daemon/capture/naming.h"
#include "daemon/capture/process.h"

struct task;
typedef void task_runner(struct process *, struct task *);

/* Work for a process's work queue. Which fields count depends on @run. */
struct task {
	struct job job;
	struct process *process;
	task_runner *run;
	bool is_kept; /* by @run, which then frees it later */
	union {
		u32 number;
		struct process *child;
		struct {
			struct mapped_file mapped;
			u64 mapped_ns;
		};
		struct {
			struct address_space *space; /* as it was, once the stack waits */
			struct task *prev, *next;
		};
	};
	size_t size;
	u64 data[];
};

struct awaited_file {
	struct file *file;
	bool is_requested;
};

struct process {
	struct process_context *context;
	struct quota *quota;
	struct work_queue *queue;
	size_t backlog_bytes; /* shared with the thread that posts */
	bool missed_mappings; /* for lack of room; only that thread's */

	u32 serial, published_chunks;
	struct target target;
	struct address_space *space;
	struct naming naming;
	struct labels labels;
	struct hosted_jvm *hosted_jvm; /* NULL unless it has mapped a libjvm */
	bool libjvm_is_loading;	       /* so it counts in the context's loading_jvms */
	bool jvm_needs_poll;	       /* shared with the thread that posts */
	u64 libjvm_mapped_ns; /* or earlier; 0 unless the engine needs a JVM and has yet to see it
			       */
	u64 jvm_unstarted_ns; /* when its JVM was last found not to have started */
	bool jvm_is_parents;  /* it was forked from a running JVM, whose threads it lacks */
	struct process_pauses *pauses; /* NULL until its JVM has been read, or given up on */
	void *engine_state;

	struct perf_map *perf_map;
	u64 perf_map_read_at_ns;

	struct task *waiting_stacks;
	VEC(struct awaited_file) awaited_files;
	task_runner *on_file_loaded; /* gets the file's id as the task's number */
	bool has_ended;
};

/* ENGINE_CALL() and ENGINE_ASK() for the hooks that take a process. */
#define PROCESS_CALL(process, hook, ...) \
	ENGINE_CALL((process)->context->engine, hook, process, ##__VA_ARGS__)
#define PROCESS_ASK(process, hook, fallback, ...) \
	ENGINE_ASK((process)->context->engine, hook, fallback, process, ##__VA_ARGS__)

/* NULL until its JVM has been read. */
static inline struct jvm *process_jvm(const struct process *process)
{
	return hosted_jvm_get(process->hosted_jvm);
}

static inline struct file *process_libjvm(const struct process *process)
{
	return hosted_jvm_library(process->hosted_jvm);
}

/* Each of these files calls only those that come before it, and process.c comes last. */

/* process_state.c */
struct code_view process_view(struct process *process, const struct address_space *space);
/* Tells BPF what the process's code is now. */
void process_publish(struct process *process);
/* Any thread may use these four. The task has @size bytes, copied from @data if there is any. */
struct task *task_new(struct process *process, task_runner *run, const void *data, size_t size);
void task_free(struct task *task);
void process_post(struct process *process, task_runner *run, u32 number);
/* Whether its backlog, and its user's, can take @bytes more. */
bool process_has_room(struct process *process, size_t bytes);

/* process_files.c */
/* Has @file loaded, after which on_file_loaded runs. False if the process is past its quota. */
bool process_await_file(struct process *process, struct file *file);
/* Ends the wait for the file with this @id, and asks for the files that were queued behind it. */
void process_end_wait(struct process *process, u32 id);

/* process_pauses.c */
/* Starts to follow the JVM's pauses, or if it could not be read, notes that they are missing. */
void process_watch_pauses(struct process *process);
void process_take_pause_record(struct process *process, struct task *task);
void process_finish_pauses(struct process *process, struct task *task);
/* For a process that has ended. */
void process_clear_pauses(struct process *process);

/* process_jvm.c */
/* Looks for the JVM, unless it was looked for after @time_ns. Returns whether it is newly found. */
bool process_find_jvm(struct process *process, u64 time_ns);
/* Whether a stack of @time_ns is to wait for the JVM's start. If that fails to come, none does. */
bool process_hold_for_jvm(struct process *process, u64 time_ns);
/* If the engine polls JVMs, looks for the JVM and calls the engine's update_jvm(). */
void process_update_jvm(struct process *process);
/* It has mapped a libjvm at @time_ns, or if that is 0, at any time since its birth. */
void process_expect_jvm(struct process *process, u64 time_ns);
/* The engine sees its JVM from now on, or never will. Warns if it has missed any of its work. */
void process_stop_expecting_jvm(struct process *process);

/* process_stacks.c */
/* Names the stack_record in @task, or keeps the task until the file that it needs is loaded. */
void process_take_stack(struct process *process, struct task *task);
void process_retry_stacks(struct process *process);
/* Gives a record that has no Java name the one that its thread has now. */
void process_name_live_thread(struct process *process, struct stack_record *record);

/* process.c */
/*
 * For the main thread: has @run called with a copy of @record. @value is what the record adds to
 * the profile. It counts as unplaced until @run takes it off, or as lost if there is no room.
 */
void process_add_record(struct process *process, task_runner *run, const void *record, size_t size,
			u64 value);
