/*
 * Looks for the processes that a selector describes: at the start, at each exec, and now and then
 * for those that were moved into a cgroup. The looking is done on workers.
 */
#pragma once

#include "daemon/capture/selector.h"
#include "daemon/capture/workers.h"

struct scout;

/* Starts to look at every process. @epoll_fd is woken when one is found. */
struct scout *scout_new(const struct selector *selector, struct workers *workers, int epoll_fd);
void scout_look_at(struct scout *scout, u32 pid);
/* Hands on the pids that were found since the last call. One may come more than once. */
void scout_collect(struct scout *scout, void (*visit)(u32 pid, void *), void *context);
