/*
 * Knows which address space each watched pid has, and routes the kernel's records to it. It runs on
 * the thread that reads the ring, and never touches a target.
 */
#pragma once

#include "daemon/capture/changes.h"
#include "daemon/capture/process.h"
#include "daemon/capture/scout.h"
#include "daemon/capture/throttling.h"

struct tracker {
	struct process_context *context;
	struct changes *changes;
	struct scout *scout; /* NULL unless the targets are described by a selector */
	bool takes_all;
	u32 found_count;
	struct throttling throttling; /* of the processes that were added */
	struct tracked *by_pid;
	struct process *no_process; /* takes the stacks that have no user part */
};

void tracker_init(struct tracker *tracker, struct process_context *context,
		  struct changes *changes);

/* Begins to watch a running process. With @prepare, its files are loaded before they are needed. */
int tracker_add(struct tracker *tracker, u32 pid, u32 watch_flags, bool prepare, struct error *err);

/* How many processes are watched besides @pid. */
u32 tracker_count_others(const struct tracker *tracker, u32 pid);

/* Takes one record from the ring, after the changes that came before it. */
void tracker_take_record(struct tracker *tracker, const void *record, size_t size);
/* Takes the changes up to @time_ns, when the ring holds nothing older, and what the scout found. */
void tracker_catch_up(struct tracker *tracker, u64 time_ns);
/* See process_tend_jvm(). */
void tracker_tend_jvms(const struct tracker *tracker);
