/* What the files of a process share. All of it runs on the process's strand. */
#pragma once

#include "daemon/capture/events/waits.h"
#include "daemon/capture/process.h"

struct process {
	struct process_context *context;
	struct strand *strand;
	size_t backlog_bytes; /* shared with the thread that posts */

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
	u64 jvm_tried_at_ns;
	uprobe_links probes;
	bool cannot_be_probed;
	bool jvm_is_awaited;	 /* shared with the thread that posts */
	bool probes_were_wanted; /* only that thread's */

	struct perf_map *perf_map;
	u64 perf_map_read_at_ns;

	struct task *waiting_stacks;
	u32 early_stack_count; /* of the times that one has waited */
	VEC(u32) awaited_files;
	bool has_ended;
};

/* process.c */
struct code_view process_view(struct process *process, const struct address_space *space);
/* Tells BPF what the process's code is now. */
void process_publish(struct process *process);
/* Has @file loaded, and then the stacks that wait tried again. */
void process_await_file(struct process *process, struct file *file);

/* process_jvm.c */
bool process_jvm_is_starting(const struct process *process);
/* Looks for the JVM, unless it was looked for after @time_ns. Returns whether it is newly found. */
bool process_find_jvm(struct process *process, u64 time_ns);
/* Attaches or detaches the probes of an event, as the triggers want. */
void process_probe_jvm(struct process *process);

/* process_stacks.c. Returns a file that must be loaded first, or else NULL. */
struct file *process_name_stack(struct process *process, const struct address_space *space,
				struct raw_stack stack);
