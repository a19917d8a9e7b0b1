#include "daemon/capture/endings.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define EXIT_BY_SIGNAL 128

int endings_add_process(struct endings *endings, u32 pid, struct error *err)
{
	SCOPED(free) char *folder = xasprintf("/proc/%u", pid);
	bool has_folder = access(folder, F_OK) == 0;
	int fd = pidfd_open((pid_t)pid, 0);

	if (fd < 0 && errno != ENOSYS && errno != EPERM && has_folder)
		return error_set(err, -ESRCH,
				 "%u is a thread (give its process, the Tgid in %s/status)", pid,
				 folder);
	if (fd < 0 && errno == ESRCH)
		return error_set(err, -ESRCH, "no such process: %u (`pgrep java` lists JVMs)", pid);
	if (fd < 0)
		return error_errno(err, "watch pid %u", pid);
	vec_push(&endings->process_fds, fd);
	return 0;
}

int endings_add_command(struct endings *endings, pid_t pid, struct error *err)
{
	endings->command = pid;
	return endings_add_process(endings, pid, err);
}

static bool watch(int epoll_fd, int fd, u32 events, epoll_data_t data)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ events, data }) == 0;
}

int endings_arm(struct endings *endings, int epoll_fd, struct error *err)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction inherited;

		/* Under nohup, the capture is meant to outlive the terminal. */
		sigaction(numbers[i], NULL, &inherited);
		if (numbers[i] != SIGHUP || inherited.sa_handler != SIG_IGN)
			sigaddset(&signals, numbers[i]);
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* The result is still to be written when whoever reads stderr has gone. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	endings->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	endings->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	bool is_armed =
		watch(endings->epoll_fd, endings->signal_fd, EPOLLIN, (epoll_data_t){ .fd = -1 }) &&
		watch(epoll_fd, endings->epoll_fd, EPOLLIN, (epoll_data_t){ .ptr = endings });

	vec_for_each(fd, &endings->process_fds)
		is_armed &= watch(endings->epoll_fd, *fd, EPOLLIN | EPOLLONESHOT,
				  (epoll_data_t){ .fd = *fd });
	return is_armed ? 0 : error_errno(err, "wait for signals");
}

/* Waits up to @wait_ms for one ending. Returns whether it was a signal. */
static bool take_one(struct endings *endings, int wait_ms)
{
	struct epoll_event event;
	struct signalfd_siginfo signal;

	if (epoll_wait(endings->epoll_fd, &event, 1, wait_ms) != 1)
		return false;
	if (event.data.fd >= 0) {
		endings->dead_count++;
		return false;
	}
	/* A signal from the terminal has gone to the command already. */
	if (read(endings->signal_fd, &signal, sizeof(signal)) == sizeof(signal) &&
	    endings->command && signal.ssi_code != SI_KERNEL)
		kill(endings->command, (int)signal.ssi_signo);
	return true;
}

bool endings_have_come(struct endings *endings)
{
	return take_one(endings, 0) ||
	       (endings->dead_count && endings->dead_count == endings->process_fds.count);
}

int endings_await_command(struct endings *endings)
{
	int status = 0;

	if (!endings->command)
		return 0;
	while (!endings->dead_count)
		take_one(endings, -1);
	waitpid(endings->command, &status, 0);
	return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}
