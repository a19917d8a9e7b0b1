/* Runs a BPF program on chosen threads: when one leaves a CPU, and at intervals while it runs. */
#pragma once

#include "include/types.h"

/*
 * Call it before there are threads, and before privileges are given up. Where perf events take
 * CAP_SYS_ADMIN, it starts a process that keeps that, opens them, and ends with this one.
 */
struct thread_hooks *thread_hooks_new(int program_fd, u64 interval_ns);
/* False if the thread is gone or the kernel refuses. Any thread may call these. */
bool thread_hooks_add(struct thread_hooks *hooks, u32 tid);
void thread_hooks_remove(struct thread_hooks *hooks, u32 tid);
