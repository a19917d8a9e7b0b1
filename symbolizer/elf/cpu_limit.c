#include "symbolizer/elf/cpu_limit.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define LIMIT_SIGNAL SIGVTALRM

static _Thread_local sigjmp_buf *volatile way_out;

static void leave_work(int number)
{
	(void)number;
	if (way_out)
		siglongjmp(*way_out, 1);
}

static void install_handler(void)
{
	sigaction(LIMIT_SIGNAL,
		  &(struct sigaction){ .sa_handler = leave_work, .sa_flags = SA_RESTART }, NULL);
}

static bool run_until_signal(timer_t timer, u64 limit_ns, void (*work)(void *), void *context)
{
	struct itimerspec limit = { .it_value = { limit_ns / NS_PER_S, limit_ns % NS_PER_S } };
	sigjmp_buf here;

	if (sigsetjmp(here, false)) {
		way_out = NULL;
		return false;
	}
	way_out = &here;
	timer_settime(timer, 0, &limit, NULL);
	work(context);
	way_out = NULL;
	return true;
}

bool cpu_limit_run(u64 limit_ns, void (*work)(void *), void *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = LIMIT_SIGNAL };
	sigset_t ours, previous;
	timer_t timer;

	pthread_once(&once, install_handler);
	event._sigev_un._tid = gettid();
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
		return false;
	sigemptyset(&ours);
	sigaddset(&ours, LIMIT_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &ours, &previous);

	bool has_ended = run_until_signal(timer, limit_ns, work, context);

	timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return has_ended;
}
