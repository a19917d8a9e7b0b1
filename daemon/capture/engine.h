/*
 * An engine is all that is particular to one event. A capture loads the BPF programs, follows
 * processes and names their stacks in the same way for every event, and calls the hooks below in
 * between. Any hook may be NULL.
 */
#pragma once

#include "daemon/capture/options.h"
#include "daemon/capture/raw_stack.h"

struct mixstack_bpf;
struct process;
struct process_context;
struct ring_reader;
struct session_progress;

/* The first member of every engine's state. All that it points to lasts until the program ends. */
struct engine {
	const struct engine_type *type;
	const struct capture_options *options;
	struct process_context *context;
	struct ring_reader *reader;
	const char *target;   /* in words, for messages */
	_Atomic u64 start_ns; /* 0 until it has started */
};

struct engine_type {
	size_t state_bytes;	    /* of the struct that begins with struct engine */
	size_t process_state_bytes; /* of each process's engine_state; both start zeroed */
	double default_budget;	    /* a fraction of one core */
	u64 privileges;		    /* that it needs beside PRIVILEGES_CAPTURE */

	bool uses_timers;	    /* a timer on each CPU runs on_cpu_tick */
	bool samples_every_process; /* "all" means every process, and not every JVM */
	bool counts_samples;	    /* a stack's value is a number of samples */
	bool omits_kernel_frames;
	bool mappings_can_wait;	   /* if samples are sparse, a new mapping need not wake us */
	bool awaits_files;	   /* the start waits until the targets' files are read */
	bool loads_every_file;	   /* when it is mapped, and not when a stack first needs it */
	bool starts_command_first; /* a command is held at its exec until the engine has started */
	bool polls_jvms; /* it needs a JVM as soon as that runs, with or without a stack */
	bool needs_jvms; /* it sees nothing of a process until its JVM has been read */

	/* The start, in this order, on the main thread. */

	/* Turns on its programs, sizes their maps and sets their constants, before they load. */
	void (*configure)(struct mixstack_bpf *bpf, const struct capture_options *options);
	/* Attaches what libbpf does not attach by itself. */
	void (*attach)(struct mixstack_bpf *bpf);
	/* Opens perf events, which may take a privilege that is given up next. */
	int (*open_events)(struct engine *engine, struct error *err);
	/* No process is known yet. */
	int (*init)(struct engine *engine, struct error *err);
	/* Whether it can do without the files that are slow to read. By default check() decides. */
	bool (*can_start)(struct engine *engine);
	/* The last chance to fail. @is_read tells whether all of the targets' files are read. */
	int (*prepare)(struct engine *engine, bool is_read, struct error *err);
	void (*start)(struct engine *engine);

	/* While it runs, on the main thread. These must not wait for a target. */

	/* Comes before each read of the ring buffer, so at least every 100 ms. */
	void (*tick)(struct engine *engine);
	/* Sees each record first. Returns true if the record needs nothing more. */
	bool (*take_record)(struct engine *engine, const struct record_header *header, size_t size);
	void (*on_exec)(struct engine *engine, u32 old_serial);
	void (*on_exit)(struct engine *engine, u32 pid, bool is_oom_kill);
	/* A watched process has forked a child that is not watched. */
	void (*on_unwatched_child)(struct engine *engine, u32 parent_pid);
	/* A window ends: has BPF send what it still holds, and hands that to the processes. */
	void (*flush)(struct engine *engine);
	/* Has the processes put the samples that they hold into the collector. */
	void (*settle)(struct engine *engine);

	/* The end, in this order, on the main thread. */

	/* Comes as soon as the time is up. With this hook, the profile ends at that moment. */
	void (*freeze)(struct engine *engine);
	void (*stop)(struct engine *engine);
	/* Reads the ring buffer for as long as more stacks may come. */
	void (*await_stacks)(struct engine *engine);
	/* The BPF programs are detached. @is_read is false if a worker is stuck in a target. */
	void (*finish)(struct engine *engine, bool is_read);
	/* Waits until it has left nothing in any target. */
	void (*close)(void);

	/* Results. An interim report calls these on a thread of its own. */

	/* Makes the profile as of @time_ns. Without this hook, the profile is the collector's. */
	struct profile *(*report)(struct engine *engine, u64 time_ns);
	/* Adds to @profile what has happened since the last call, beside the stacks. */
	void (*describe)(struct engine *engine, struct profile *profile);
	void (*add_progress)(struct engine *engine, struct session_progress *progress);
	/* Adds the samples that are named, but not yet in the collector. */
	void (*add_held)(struct engine *engine, struct profile_totals *totals);
	/* For how long in all its probes were out, because mixstack was stopped or stuck. */
	u64 (*outage_ns)(void);
	/* Fails, saying why, if no target could give the event. */
	int (*check)(struct engine *engine, struct error *err);

	/* One process. These two run on the main thread. */

	void (*process_init)(struct process *process);
	/* With polls_jvms, asked after each tick: whether update_jvm() has something to do. */
	bool (*jvm_update_is_due)(struct process *process);

	/* The rest run on the process's work queue, and may block. */

	void (*process_clear)(struct process *process);
	/* One of its files has been loaded, or it has inherited its parent's. */
	void (*on_files_loaded)(struct process *process);
	/* Its JVM has been read for the first time. */
	void (*on_jvm_found)(struct process *process);
	/* @obstacle is what keeps its JVM from being used so far. */
	void (*on_jvm_obstacle)(struct process *process, const char *obstacle);
	/* With polls_jvms: its libjvm is loaded, though the JVM may still be starting. */
	void (*update_jvm)(struct process *process);

	/* One stack, in this order. It comes again from the top if it had to wait for a file. */

	bool (*wants_stack)(struct process *process, const struct stack_record *record);
	/* For a thread that is still asleep. It may set the leaf. */
	bool (*wants_sleeper)(struct process *process, const struct stack_record *record,
			      struct raw_stack *stack);
	/* Naming has begun, with no frame yet. It may add a leaf, or name the thread. */
	void (*begin_stack)(struct process *process, struct stack_record *record);
	/* How many of the innermost user frames to leave out, since that leaf stands for them. */
	u32 (*hidden_frames)(struct process *process, const struct stack_record *record);
	/* The stack is named. Returns false to have it put into the collector as it is. */
	bool (*take_stack)(struct process *process, const struct stack_record *record);
};

/* Calls a hook of @engine, if it has that. */
#define ENGINE_CALL(engine, hook, ...) \
	((engine)->type->hook ? (engine)->type->hook(__VA_ARGS__) : (void)0)
/* The same for a hook with a result, which is @fallback if there is no hook. */
#define ENGINE_ASK(engine, hook, fallback, ...) \
	((engine)->type->hook ? (engine)->type->hook(__VA_ARGS__) : (fallback))
