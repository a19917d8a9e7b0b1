/*
 * What one traced address space has besides its blocks in the ledger: its regions, its heap
 * as the censuses see it, and its resident size. Reading those may block, so they belong to a
 * queue, and these calls only queue work. What was last read stays when the process dies.
 */
#pragma once

#include "daemon/engines/leaks/heap_watch.h"
#include "daemon/engines/leaks/live_allocation.h"
#include "daemon/capture/options.h"
#include "daemon/capture/workers.h"

struct footprint {
	u64 resident_bytes, heap_bytes;
};

struct process_memory;

struct process_memory *process_memory_new(u32 pid, const struct capture_options *options,
					  const struct mixstack_bpf *bpf, struct workers *workers,
					  struct collector *collector);

void process_memory_change_region(struct process_memory *memory,
				  const struct region_record *change);
/* Leaves a range out of the regions, for good. */
void process_memory_set_heap(struct process_memory *memory, u64 begin, u64 end);
/* As the functions of leak_history.h with these names. */
void process_memory_hold_back(struct process_memory *memory, enum traced_kind kind);
void process_memory_pause(struct process_memory *memory, enum traced_kind kind, u64 time_ns);
void process_memory_resume(struct process_memory *memory, enum traced_kind kind, u64 time_ns,
			   bool sees_frees);
/* Follows these blocks, which were in the ledger at the first pause, and each one after them. */
void process_memory_follow(struct process_memory *memory, const struct ledger_entry *entries,
			   size_t count);
/* Returns whether it has posted work, for which the workers have to be woken. */
bool process_memory_take_block(struct process_memory *memory, const struct block_record *record);
struct probe_advice process_memory_advice(struct process_memory *memory);
/* Unmaps may have been missed up to @time_ns: drops the regions that were mapped by then. */
void process_memory_forget_regions(struct process_memory *memory, u64 time_ns);
/* Brings up to date what process_memory_read() gives. Unless @at_once, it reads the process only so
 * often.
 */
void process_memory_refresh(struct process_memory *memory, bool at_once);
/* Counts the growth of resident memory from now. */
void process_memory_restart_footprint(struct process_memory *memory);
/* The process is gone. */
void process_memory_end(struct process_memory *memory);

/* Visits what is live, and gives the first and last footprint. False if there is none yet. */
bool process_memory_read(struct process_memory *memory,
			 void (*visit)(const struct live_allocation *, void *), void *context,
			 struct footprint *first, struct footprint *last);
/* Replaces @largest if one of this process's took more. */
void process_memory_add_compilation(struct process_memory *memory,
				    struct largest_compilation *largest);
/* As heap_watch_conclude(). The next call gives the result, which the caller clears, just once. */
void process_memory_conclude(struct process_memory *memory, u64 end_ns,
			     const struct ledger_entry *entries, size_t count);
bool process_memory_take_findings(struct process_memory *memory, struct heap_findings *out);
/* A number that changes for as long as its work gets on, and is 0 once it has findings. */
u64 process_memory_progress(struct process_memory *memory);
