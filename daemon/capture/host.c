#include "daemon/capture/host.h"

#include <bpf/libbpf.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "common/hash.h"
#include "common/privileges.h"

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU
#define FIRST_USER_NAMESPACE 0xEFFFFFFDU
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define VERSION(major, minor, patch) ((major) << 24 | (minor) << 16 | (patch))

static struct utsname this_host(void)
{
	struct utsname host;

	uname(&host);
	return host;
}

static u32 namespace_inode(const char *path, u32 first)
{
	struct stat status;

	return stat(path, &status) < 0 || status.st_ino == first ? 0 : status.st_ino;
}

u32 host_pid_namespace(void)
{
	return namespace_inode("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
}

/* The kernels of Debian and Ubuntu add higher levels, at which only that capability will do. */
bool host_allows_late_perf_events(void)
{
	SCOPED(file) FILE *setting = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
	int level;

	return setting && fscanf(setting, "%d", &level) == 1 && level <= 2;
}

u64 host_state_hash(void)
{
	SCOPED(file) FILE *cpus = fopen("/sys/devices/system/cpu/online", "re");
	SCOPED(file) FILE *modules = fopen("/proc/modules", "re");
	SCOPED(free) char *line = NULL;
	size_t capacity = 0;
	u64 hash = cpus && getline(&line, &capacity, cpus) > 0 ? hash_bytes(line, strlen(line)) : 0;

	/* A module's name and address. Its count of users changes all the time. */
	while (modules && getline(&line, &capacity, modules) > 0)
		hash = hash_mix(hash_mix(hash, hash_bytes(line, strcspn(line, " "))),
				strtoull(strstr(line, " 0x") ?: "", NULL, 16));
	return hash;
}

static int check_capabilities(struct error *err)
{
	static const struct {
		const char *name;
		int number;
		bool admin_includes_it;
	} needed[] = {
		{ "CAP_BPF", CAP_BPF, true },
		{ "CAP_PERFMON", CAP_PERFMON, true },
		{ "CAP_SYS_PTRACE", CAP_SYS_PTRACE, false },
	};
	char missing[128] = "";
	int length = 0;
	u64 held = privileges_held();

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (!(held >> needed[i].number & 1) &&
		    !(needed[i].admin_includes_it && held >> CAP_SYS_ADMIN & 1))
			length += snprintf(missing + length, sizeof(missing) - length, "%s%s",
					   length ? ", " : "", needed[i].name);
	if (length)
		return error_set(err, -EPERM,
				 "missing privileges: %s (run as root with sudo, or in a "
				 "container with --privileged)",
				 missing);
	if (namespace_inode("/proc/self/ns/user", FIRST_USER_NAMESPACE))
		return error_set(err, -EPERM,
				 "CAP_BPF does not count in a user namespace "
				 "(run as the host's root)");
	return 0;
}

/* /proc must count pids as the kernel's records for us do. */
static int check_proc(struct error *err)
{
	char link[16] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) < 0 ||
	    strtol(link, NULL, 10) != getpid())
		return error_set(err, -ENOENT,
				 "/proc belongs to another pid namespace (mount one "
				 "for this one, as unshare --mount-proc does)");
	return 0;
}

bool host_kernel_can_freeze(const char *release, const char *version)
{
	/* Debian's release stays at .0, and its version text has the true number. */
	const char *debian = strstr(version, "Debian ");
	unsigned int major = 0, minor = 0, patch = 0;

	if (!debian || sscanf(debian, "Debian %u.%u.%u", &major, &minor, &patch) != 3)
		sscanf(release, "%u.%u.%u", &major, &minor, &patch);

	/* From 5.19, hardened usercopy took a lock in copy_from_user_nofault(). Upstream commit
	 * d319f344561d mended that in 6.4, and it went into 6.1.36 and 6.3.10. */
	u32 number = VERSION(major, minor, MIN(patch, 65535));

	return (number >= VERSION(5, 19, 0) && number < VERSION(6, 1, 36)) ||
	       (number >= VERSION(6, 2, 0) && number < VERSION(6, 3, 10));
}

static int check_btf(struct error *err)
{
	if (access(KERNEL_BTF, R_OK) < 0)
		return error_set(err, -ENOTSUP,
				 "Linux %s has no " KERNEL_BTF " (use a kernel built "
				 "with CONFIG_DEBUG_INFO_BTF, and mount /sys)",
				 this_host().release);
	return 0;
}

static int check_programs(struct error *err)
{
	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_KPROBE, NULL) != 1)
		return error_set(err, -EPERM,
				 "Linux %s refuses tracing programs (it needs "
				 "CONFIG_BPF_EVENTS, and no lockdown or seccomp rule against bpf)",
				 this_host().release);
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_loop, NULL) != 1)
		return error_set(err, -ENOTSUP, "Linux %s lacks bpf_loop (use 5.17 or later)",
				 this_host().release);
	return 0;
}

static int check_freezing(struct error *err)
{
	struct utsname host = this_host();

	if (host_kernel_can_freeze(host.release, host.version))
		return error_set(err, -ENOTSUP,
				 "Linux %s can freeze when BPF reads a stack (upgrade "
				 "to 6.1.36, 6.4 or later; if your vendor has backported the fix, "
				 "pass " HOST_UNSAFE_KERNEL_FLAG ")",
				 host.release);
	return 0;
}

const struct host_requirement host_requirements[] = {
	{ "privileges", "enough to load BPF programs and read processes", check_capabilities,
	  false },
	{ "/proc", "belongs to this pid namespace", check_proc, false },
	{ "BTF", "the kernel describes its own types", check_btf, false },
	{ "kernel", "has none of the known faults", check_freezing, false },
	{ "BPF", "tracing programs and bpf_loop are supported", check_programs, true },
	{ 0 },
};

int host_check(bool allow_unsafe_kernel, struct error *err)
{
	for (const struct host_requirement *next = host_requirements; next->topic; next++)
		if (!(allow_unsafe_kernel && next->check == check_freezing) && next->check(err) < 0)
			return err->code;
	return 0;
}
