#include "common/privileges.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/log.h"

#define PARTS_OF_ADMIN (CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(CHECKPOINT_RESTORE))

typedef struct __user_cap_data_struct capability_sets[_LINUX_CAPABILITY_U32S_3];

static long exchange(long call, capability_sets sets)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	return syscall(call, &header, sets);
}

u64 privileges_held(void)
{
	capability_sets sets = { 0 };

	exchange(SYS_capget, sets);
	return (u64)sets[1].effective << 32 | sets[0].effective;
}

void privileges_keep(u64 wanted)
{
	capability_sets sets = { 0 };

	if (wanted & PARTS_OF_ADMIN & ~privileges_held())
		wanted |= CAPABILITY(SYS_ADMIN);
	exchange(SYS_capget, sets);
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		u32 half = wanted >> 32 * i;

		sets[i].effective &= half;
		sets[i].permitted &= half;
		sets[i].inheritable &= half;
	}
	/* Without the second, root gets all of them back with any exec. */
	if (exchange(SYS_capset, sets) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		log_warning("keeping all privileges, since giving them up failed: %m");
}
