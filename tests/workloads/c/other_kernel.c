/*
 * Preloaded, it makes the kernel seem another. KERNEL_RELEASE is its version, and OFFLINE_CPU a CPU
 * that takes no perf events. It has no hardware counters, and hides the call of return probes.
 * It has only the uprobe links of that version, and tells of each return probe on stderr.
 * RING_BYTES is the size that it gives a ring buffer. With NO_RESUME_HOOK, it has neither kprobes
 * nor sched_exit_tp.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define SYS_URETPROBE 335
#define MAX_ARGUMENTS 6
/* These are in include/uapi/linux/bpf.h from Linux 6.13. */
#define TRACE_UPROBE_MULTI 48
#define TRACE_UPROBE_SESSION 57
#define UPROBE_MULTI_FLAGS_WORD 13

static int refusal_of_bpf(int command, union bpf_attr *attributes)
{
	const char *release = getenv("KERNEL_RELEASE") ?: "99", *ring = getenv("RING_BYTES");

	if (command == BPF_MAP_CREATE && attributes->map_type == BPF_MAP_TYPE_RINGBUF && ring)
		attributes->max_entries = atoi(ring);
	if (command != BPF_LINK_CREATE)
		return 0;

	unsigned int type = attributes->link_create.attach_type;

	if ((type == TRACE_UPROBE_MULTI && strverscmp(release, "6.10") < 0) ||
	    (type == TRACE_UPROBE_SESSION && strverscmp(release, "6.13") < 0))
		return EINVAL;
	if (type == TRACE_UPROBE_MULTI && ((__u32 *)attributes)[UPROBE_MULTI_FLAGS_WORD])
		fputs("kernel: a return probe is attached\n", stderr);
	return 0;
}

static int refusal_of_event(const struct perf_event_attr *event, int cpu)
{
	const char *offline = getenv("OFFLINE_CPU");

	if (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE ||
	    event->type == PERF_TYPE_RAW)
		return ENOENT;
	return offline && cpu == atoi(offline) ? ENODEV : 0;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	void *words[MAX_ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < MAX_ARGUMENTS; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);

	int refusal = number == SYS_URETPROBE ? EPERM : 0;

	if (number == SYS_perf_event_open)
		refusal = refusal_of_event(words[0], (int)(long)words[2]);
	if (number == SYS_bpf)
		refusal = refusal_of_bpf((int)(long)words[0], words[1]);
	if (!refusal)
		return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	errno = refusal;
	return -1;
}

int btf__find_by_name_kind(const void *btf, const char *name, unsigned int kind)
{
	int (*real)(const void *, const char *, unsigned int) =
		dlsym(RTLD_NEXT, "btf__find_by_name_kind");

	if (getenv("NO_RESUME_HOOK") && strcmp(name, "btf_trace_sched_exit_tp") == 0)
		return -ENOENT;
	return real(btf, name, kind);
}

void *bpf_program__attach_kprobe(const void *program, _Bool is_return, const char *function)
{
	void *(*real)(const void *, _Bool, const char *) =
		dlsym(RTLD_NEXT, "bpf_program__attach_kprobe");

	return getenv("NO_RESUME_HOOK") ? NULL : real(program, is_return, function);
}

int uname(struct utsname *host)
{
	const char *release = getenv("KERNEL_RELEASE");
	int result = (int)syscall(SYS_uname, host);

	if (release) {
		snprintf(host->release, sizeof(host->release), "%s", release);
		snprintf(host->version, sizeof(host->version), "#1 SMP");
	}
	return result;
}
