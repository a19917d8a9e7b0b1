/* Ends a library's work on hostile input when it has no limit of its own. */
#pragma once

#include "include/types.h"

/*
 * Runs @work on this thread, and returns whether it ended within @limit_ns of CPU time. If not, it
 * is left wherever it was, so it must neither allocate nor lock. Calls don't nest.
 */
bool cpu_limit_run(u64 limit_ns, void (*work)(void *), void *context);
