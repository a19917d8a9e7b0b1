/* What the files of a process share. All of it runs on the process's strand. */
#pragma once

#include "daemon/capture/events/waits.h"
#include "daemon/capture/process.h"

struct task;
typedef void task_runner(struct process *, struct task *);

/* Work for a process's strand. Which fields count depends on @run. */
struct task {
	struct job job;
	struct process *process;
	task_runner *run;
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

struct awaited_file {
	struct file *file;
	bool is_requested;
};

struct process {
	struct process_context *context;
	struct share *share;
	struct strand *strand;
	size_t backlog_bytes; /* shared with the thread that posts */
	bool missed_mappings; /* for lack of room; only that thread's */

	u32 serial, published_chunks;
	struct target target;
	struct address_space *space;
	struct naming naming;
	struct labels labels;
	struct waits waits;

	struct file *libjvm;
	u64 libjvm_bias;
	struct jvm *jvm;
	u32 interpreter_table;
	bool jvm_is_unreadable, tracer_knows_jvm;
	u64 jvm_next_try_ns, jvm_spent_ns;
	uprobe_links probes;
	bool cannot_be_probed;
	bool jvm_is_awaited;	 /* shared with the thread that posts */
	bool probes_were_wanted; /* only that thread's */

	struct perf_map *perf_map;
	u64 perf_map_read_at_ns;

	struct task *waiting_stacks;
	u32 early_stack_count; /* of the times that one has waited */
	u64 first_early_stack_ns;
	VEC(struct awaited_file) awaited_files;
	bool has_ended;
};

/* process.c */
struct code_view process_view(struct process *process, const struct address_space *space);
/* Tells BPF what the process's code is now. */
void process_publish(struct process *process);
/* Whether its backlog, and its user's, can take @bytes more. */
bool process_has_room(struct process *process, size_t bytes);
/* Any thread may use these two. The task has @size bytes, copied from @data if there is any. */
struct task *task_new(struct process *process, task_runner *run, const void *data, size_t size);
void process_post(struct process *process, task_runner *run, u32 number);
void process_retry_stacks(struct process *process);

/* process_files.c */
/* Has @file loaded, and then the stacks that wait tried again. False if it is past the share. */
bool process_await_file(struct process *process, struct file *file);
void process_trace_allocator(struct process *process);

/* process_jvm.c */
bool process_jvm_is_starting(const struct process *process);
/* Looks for the JVM, unless it was looked for after @time_ns. Returns whether it is newly found. */
bool process_find_jvm(struct process *process, u64 time_ns);
/* Whether a stack of @time_ns is to wait for the JVM's start. If that fails to come, none does. */
bool process_hold_for_jvm(struct process *process, u64 time_ns);
/* Attaches or detaches the probes of an event, as the triggers want. */
void process_probe_jvm(struct process *process);

/* process_stacks.c. Returns a file that must be loaded first, or else NULL. */
struct file *process_name_stack(struct process *process, const struct address_space *space,
				struct raw_stack stack);
