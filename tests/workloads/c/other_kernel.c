/*
 * Preloaded, it makes the kernel seem another. KERNEL_RELEASE is its version, and OFFLINE_CPU a CPU
 * that takes no perf events. It has no hardware counters, and hides the call of return probes.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define SYS_URETPROBE 335
#define MAX_ARGUMENTS 6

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
	if (!refusal)
		return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	errno = refusal;
	return -1;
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
