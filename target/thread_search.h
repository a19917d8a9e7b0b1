/* Finds one of a process's first threads. Each gives the thread's id here, or 0. */
#pragma once

#include "target/target.h"

/* @name is the kernel's, of at most 15 bytes. */
u32 target_thread_named(const struct target *target, const char *name);
/* @own_tid is its id in the process's own pid namespace. */
u32 target_thread_known_as(const struct target *target, u32 own_tid);
