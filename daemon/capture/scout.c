#include "daemon/capture/scout.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/sysinfo.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/vec.h"
#include "symbolizer/identity.h"

#define SWEEP_PERIOD_NS (2 * NS_PER_S)
/* With many processes, sweeps are further apart, to take at most one part in so many. */
#define SWEEP_PART_OF_CORE 1000
#define SWEEP_PART_OF_HOST 5000

struct scout {
	struct job sweep;
	const struct selector *selector;
	struct workers *workers;
	int wake_fd;

	pthread_mutex_t lock;
	VEC(u32) found;
	u64 next_sweep_ns;
};

struct look {
	struct job job;
	struct scout *scout;
	u32 pid;
};

static void judge(u32 pid, void *context)
{
	struct scout *scout = context;

	/* Most pids on a quiet host are kernel threads, and this is the cheapest way past them. */
	if (!target_live_thread(pid) || !selector_matches(scout->selector, pid))
		return;

	LOCKED(&scout->lock);
	vec_push(&scout->found, pid);
	eventfd_write(scout->wake_fd, 1);
}

static void run_look(struct job *job)
{
	SCOPED(free) struct look *look = (struct look *)job;

	judge(look->pid, look->scout);
}

void scout_look_at(struct scout *scout, u32 pid)
{
	struct look *look = xcalloc(1, sizeof(*look));

	*look = (struct look){ .job.run = run_look, .scout = scout, .pid = pid };
	share_run(workers_share(scout->workers, target_user(pid)), &look->job);
}

/* A process that makes us wait must hold up no other, and only a JVM's command line is read. */
static void judge_apart(u32 pid, void *context)
{
	struct identity identity;
	struct target target;

	target_init(&target, pid);
	if (identity_read(&target, &identity) && strcmp(identity.name, "java") == 0)
		scout_look_at(context, pid);
	else
		judge(pid, context);
	target_close(&target);
}

static void run_sweep(struct job *job)
{
	struct scout *scout = (struct scout *)job;
	u64 cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	identity_each_pid(selector_is_by_name(scout->selector) ? judge_apart : judge, scout);

	u64 rest_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) *
		      MAX(SWEEP_PART_OF_CORE, SWEEP_PART_OF_HOST / get_nprocs());
	LOCKED(&scout->lock);

	if (selector_is_by_cgroup(scout->selector))
		scout->next_sweep_ns = now_ns() + MAX(rest_ns, SWEEP_PERIOD_NS);
}

static void start_sweep(struct scout *scout)
{
	scout->next_sweep_ns = UINT64_MAX;
	scout->sweep.run = run_sweep;
	workers_run(scout->workers, &scout->sweep);
}

struct scout *scout_new(const struct selector *selector, struct workers *workers, int epoll_fd)
{
	struct scout *scout = xcalloc(1, sizeof(*scout));

	scout->selector = selector;
	scout->workers = workers;
	scout->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	epoll_ctl(epoll_fd, EPOLL_CTL_ADD, scout->wake_fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
	pthread_mutex_init(&scout->lock, NULL);
	start_sweep(scout);
	return scout;
}

void scout_collect(struct scout *scout, void (*visit)(u32 pid, void *), void *context)
{
	LOCKED(&scout->lock);

	vec_for_each(pid, &scout->found)
		visit(*pid, context);
	scout->found.count = 0;
	if (now_ns() >= scout->next_sweep_ns)
		start_sweep(scout);
}
