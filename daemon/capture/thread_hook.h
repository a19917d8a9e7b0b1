/* Runs a BPF program on one thread: when that leaves a CPU, and at intervals while it runs. */
#pragma once

#include "include/types.h"

struct thread_hook {
	int switch_fd, tick_fd; /* -1 while it is not open */
};

#define THREAD_HOOK_CLOSED ((struct thread_hook){ -1, -1 })

/* False if the thread is gone or the kernel refuses. The hook is to be closed either way. */
bool thread_hook_open(struct thread_hook *hook, u32 tid, u64 interval_ns, int program_fd);
void thread_hook_close(struct thread_hook *hook);
