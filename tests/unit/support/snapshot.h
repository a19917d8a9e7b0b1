/* Snapshots that a test takes of its own thread: registers and a copy of the stack, as from BPF. */
#pragma once

#include "include/record.h"

struct snapshot {
	struct walk_start start;
	u8 *copy;
	u32 copy_bytes;
};

struct snapshots {
	struct snapshot *items;
	size_t count;
};

/* Runs @body on a new thread, under snapshot_thread(). What it takes lasts until the next call. */
struct snapshots snapshots_of(void (*body)(void));

/* Takes one, whose leaf is this function. */
void snapshot_take(void);
/* Calls @function with @argument from here, and takes one before each instruction. */
void snapshot_each_step(void *function, void *argument);
