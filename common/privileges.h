/* The capabilities that each kind of work takes, and the giving up of all others. */
#pragma once

#include <linux/capability.h>

#include "include/types.h"

#define CAPABILITY(name) (1ULL << CAP_##name)

enum {
	/* Results go where root could put them, and to the user who ran sudo. */
	PRIVILEGES_FILES = CAPABILITY(DAC_OVERRIDE) | CAPABILITY(DAC_READ_SEARCH) |
			   CAPABILITY(CHOWN) | CAPABILITY(FOWNER),
	/* The last opens deleted libraries. */
	PRIVILEGES_READ_TARGETS = CAPABILITY(SYS_PTRACE) | CAPABILITY(DAC_READ_SEARCH) |
				  CAPABILITY(CHECKPOINT_RESTORE),
	/* Each unwind table is a new map. */
	PRIVILEGES_CAPTURE = PRIVILEGES_READ_TARGETS | CAPABILITY(BPF) | CAPABILITY(PERFMON),
	/* Probes are placed at any time. Linux 6.1, and Debian's later ones, need the first. */
	PRIVILEGES_PROBE = CAPABILITY(SYS_ADMIN) | CAPABILITY(SYS_NICE),
	PRIVILEGES_START_CAPTURE =
		PRIVILEGES_CAPTURE | PRIVILEGES_PROBE | CAPABILITY(SYSLOG) | CAPABILITY(IPC_LOCK),
};

u64 privileges_held(void);
/*
 * Gives up all but @wanted for good, also for programs that we start. CAP_SYS_ADMIN stays where it
 * stands in for a newer one that we lack. Capabilities are a thread's, so call it before any other.
 */
void privileges_keep(u64 wanted);
