#include "daemon/capture/thread_hook.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/alloc.h"

static int open_event(u32 tid, enum perf_sw_ids kind, u64 period, int program_fd)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = kind,
					      .sample_period = period };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0)
		return fd;
	close(fd);
	return -1;
}

/* The kernel never throttles a software event whose period is 1 (perf_swevent_overflow()). */
bool thread_hook_open(struct thread_hook *hook, u32 tid, u64 interval_ns, int program_fd)
{
	hook->switch_fd = open_event(tid, PERF_COUNT_SW_CONTEXT_SWITCHES, 1, program_fd);
	hook->tick_fd = open_event(tid, PERF_COUNT_SW_TASK_CLOCK, interval_ns, program_fd);
	return hook->switch_fd >= 0 && hook->tick_fd >= 0;
}

void thread_hook_close(struct thread_hook *hook)
{
	if (hook->switch_fd >= 0)
		close(hook->switch_fd);
	if (hook->tick_fd >= 0)
		close(hook->tick_fd);
	*hook = THREAD_HOOK_CLOSED;
}
