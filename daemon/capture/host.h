/* Whether this host, and our privileges on it, allow a capture. Each error names the cure. */
#pragma once

#include "common/error.h"
#include "common/vec.h"
#include "include/types.h"

#define HOST_UNSAFE_KERNEL_FLAG "--unsafe-kernel"

struct host_requirement {
	const char *topic, *if_met;
	int (*check)(struct error *err);
	bool needs_privileges; /* without which it would fail for the wrong reason */
};

/* Ends with an empty entry. */
extern const struct host_requirement host_requirements[];

/* Fails with the first that is not met. */
int host_check(bool allow_unsafe_kernel, struct error *err);

/*
 * Whether a kernel with this uname release and version can deadlock when BPF reads user memory in
 * an interrupt.
 */
bool host_kernel_can_freeze(const char *release, const char *version);

/* Changes when a CPU comes or goes, or a kernel module is loaded or unloaded. */
u64 host_state_hash(void);

/* Whether a capture may open perf events after it has given up CAP_SYS_ADMIN. */
bool host_allows_late_perf_events(void);

/* The inode of our pid namespace, or 0 if it is the host's first. */
u32 host_pid_namespace(void);
