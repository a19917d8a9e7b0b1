#include "daemon/capture/thread_hooks.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/lock.h"
#include "common/privileges.h"
#include "daemon/capture/host.h"

#define OPENER_NAME "mixstack-opener"
#define OPENER_PATIENCE_SECONDS 5

struct hook {
	u32 tid;
	int switch_fd, tick_fd;
};

struct thread_hooks {
	pthread_mutex_t lock;
	int program_fd;
	u64 interval_ns;
	int opener_fd; /* -1 if the hooks are in this process */
	VEC(struct hook) open;
};

/* The opener sends it back, with whether the thread now has the hook. */
struct order {
	u32 tid, is_hooked;
};

static int open_event(const struct thread_hooks *hooks, u32 tid, enum perf_sw_ids kind, u64 period)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = kind,
					      .sample_period = period };
	int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, hooks->program_fd) == 0)
		return fd;
	close(fd);
	return -1;
}

/* The kernel never throttles a software event whose period is 1 (perf_swevent_overflow()). */
static bool open_hook(struct thread_hooks *hooks, u32 tid)
{
	int switch_fd = open_event(hooks, tid, PERF_COUNT_SW_CONTEXT_SWITCHES, 1);

	if (switch_fd < 0)
		return false;

	int tick_fd = open_event(hooks, tid, PERF_COUNT_SW_TASK_CLOCK, hooks->interval_ns);

	if (tick_fd < 0)
		close(switch_fd);
	else
		vec_push(&hooks->open, { tid, switch_fd, tick_fd });
	return tick_fd >= 0;
}

static void close_hook(struct thread_hooks *hooks, u32 tid)
{
	vec_for_each(hook, &hooks->open) {
		if (hook->tid != tid)
			continue;
		close(hook->switch_fd);
		close(hook->tick_fd);
		*hook = hooks->open.items[--hooks->open.count];
		return;
	}
}

static bool carry_out(struct thread_hooks *hooks, struct order order)
{
	if (!order.is_hooked)
		close_hook(hooks, order.tid);
	return order.is_hooked && open_hook(hooks, order.tid);
}

/* It reads nothing from a target. Whoever waits for the end of our output must not wait for it. */
static _Noreturn void run_opener(struct thread_hooks *hooks, int fd)
{
	int low = MIN(fd, hooks->program_fd), high = MAX(fd, hooks->program_fd);
	struct order order;

	close_range(0, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	close_range(high + 1, ~0U, 0);
	prctl(PR_SET_NAME, OPENER_NAME);
	privileges_keep(CAPABILITY(SYS_ADMIN));
	while (TEMP_FAILURE_RETRY(recv(fd, &order, sizeof(order), 0)) == sizeof(order)) {
		order.is_hooked = carry_out(hooks, order);
		send(fd, &order, sizeof(order), MSG_NOSIGNAL);
	}
	_exit(0);
}

/* If it does not start, each order fails. */
static int start_opener(struct thread_hooks *hooks)
{
	struct timeval patience = { .tv_sec = OPENER_PATIENCE_SECONDS };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (fork() == 0)
		run_opener(hooks, ends[1]);
	close(ends[1]);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return ends[0];
}

struct thread_hooks *thread_hooks_new(int program_fd, u64 interval_ns)
{
	struct thread_hooks *hooks = xcalloc(1, sizeof(*hooks));

	*hooks = (struct thread_hooks){ PTHREAD_MUTEX_INITIALIZER, program_fd, interval_ns,
					.opener_fd = -1 };
	if (!host_allows_late_perf_events())
		hooks->opener_fd = start_opener(hooks);
	return hooks;
}

/* An answer that came too late for its order is passed over. */
static bool give(struct thread_hooks *hooks, struct order order)
{
	LOCKED(&hooks->lock);
	struct order answer;

	if (hooks->opener_fd < 0)
		return carry_out(hooks, order);
	if (send(hooks->opener_fd, &order, sizeof(order), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return false;
	while (TEMP_FAILURE_RETRY(recv(hooks->opener_fd, &answer, sizeof(answer), 0)) ==
	       sizeof(answer))
		if (answer.tid == order.tid)
			return answer.is_hooked;
	return false;
}

bool thread_hooks_add(struct thread_hooks *hooks, u32 tid)
{
	return give(hooks, (struct order){ tid, .is_hooked = true });
}

void thread_hooks_remove(struct thread_hooks *hooks, u32 tid)
{
	give(hooks, (struct order){ tid, .is_hooked = false });
}
