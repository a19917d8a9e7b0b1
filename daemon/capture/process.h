/*
 * One watched address space: its mappings, its JVM, and the naming of its stacks. The calls below
 * only queue work, which runs in order on a worker, so they never block.
 */
#pragma once

#include "daemon/capture/collector.h"
#include "daemon/capture/files.h"
#include "daemon/capture/pause_collector.h"
#include "daemon/capture/programs.h"
#include "symbolizer/kernel.h"

/* Stacks that wait for a worker, or for a file to load. Past this they are counted as lost. */
#define MAX_BACKLOG_BYTES (64 << 20)
#define MAX_USER_BACKLOG_BYTES (256 << 20)
/* One process's quota of BPF's 4,096 unwind tables, and of the memory for rules and names. */
#define MAX_LOADED_FILES 2048
#define MAX_LOADED_FILE_BYTES (512 << 20)

/* What all processes share. It outlives them. */
struct process_context {
	struct mixstack_bpf *bpf;
	struct workers *workers;
	struct files *files;
	struct collector *collector;
	struct pause_collector *pauses;
	struct thread_hooks *vm_thread_hooks;
	struct label_cache *label_cache;
	struct kernel_symbols *kernel;
	struct engine *engine;
	u64 end_ns;	    /* set before process_end_pauses() */
	u32 loading_jvms;   /* processes whose libjvm is still being read */
	u32 late_jvms;	    /* of which the engine missed the beginning */
	u64 unplaced_value; /* of the samples that are not yet in the collector */
};

struct process;

/* With a @parent it starts with that one's mappings, and otherwise with none. */
struct process *process_new(struct process_context *context, u32 pid, struct process *parent);
/* The handle must not be used afterwards. */
void process_end(struct process *process);

/* Gives the number by which BPF knows it. Until then BPF is told nothing. */
void process_set_serial(struct process *process, u32 serial);
/* Reads its mappings from /proc; with @prepare, also loads all its files and finds its JVM. */
void process_read_mappings(struct process *process, bool prepare);
void process_add_mapping(struct process *process, const struct mapped_file *mapped, u64 time_ns);
void process_add_stack(struct process *process, const struct stack_record *record, size_t size);
void process_add_pause_record(struct process *process, const void *record, size_t size);
/* The capture has ended at the context's end_ns, so a pause that goes on counts up to then. */
void process_end_pauses(struct process *process);
/* For an engine that polls JVMs: looks again for one that was starting, and updates it if due. */
void process_poll_jvm(struct process *process);
