#include "daemon/capture/launch.h"

#include <elf.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "common/alloc.h"

#define EXIT_CANNOT_RUN 127

static int find_user(const char *name, struct passwd *user, struct error *err)
{
	const char *wanted = name ?: getuid() ? NULL : getenv("SUDO_UID");
	char *end;

	*user = (struct passwd){ .pw_uid = getuid() };
	if (!wanted)
		return 0;

	uid_t number = strtoul(wanted, &end, 10);
	bool is_number = *wanted && !*end;
	const struct passwd *known = is_number ? getpwuid(number) : getpwnam(wanted);

	if (!known && !is_number)
		return error_set(err, -ENOENT,
				 "there is no user '%s' to run the command as (--user takes "
				 "a name from `getent passwd`, or a number)",
				 wanted);
	*user = known ? *known : (struct passwd){ .pw_uid = number, .pw_gid = number };
	return 0;
}

static bool become(const struct passwd *user)
{
	if (user->pw_uid == getuid())
		return true;
	if (user->pw_name) {
		setenv("USER", user->pw_name, true);
		setenv("LOGNAME", user->pw_name, true);
		setenv("HOME", user->pw_dir, true);
	}
	return (user->pw_name ? initgroups(user->pw_name, user->pw_gid) : setgroups(0, NULL)) ==
		       0 &&
	       setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0;
}

static _Noreturn void run_child(char **command, const struct passwd *user, int go_fd,
				int failure_fd)
{
	char go;

	if (read(go_fd, &go, 1) != 1)
		_exit(EXIT_CANNOT_RUN);
	if (become(user))
		execvp(command[0], command);

	int cause = errno;

	_exit(write(failure_fd, &cause, sizeof(cause)) > 0 ? EXIT_CANNOT_RUN : EXIT_FAILURE);
}

int launch_prepare(struct launch *launch, char **command, const char *user_name, struct error *err)
{
	struct passwd user;
	int go[2], failure[2];

	if (find_user(user_name, &user, err) < 0)
		return err->code;
	if (pipe2(go, O_CLOEXEC) < 0 || pipe2(failure, O_CLOEXEC) < 0)
		return error_errno(err, "start %s", command[0]);

	pid_t pid = fork();

	if (pid < 0)
		return error_errno(err, "start %s", command[0]);
	if (!pid) {
		close(go[1]);
		run_child(command, &user, go[0], failure[1]);
	}
	close(go[0]);
	close(failure[1]);
	*launch = (struct launch){
		.pid = pid, .program = command[0], .go_fd = go[1], .failure_fd = failure[0]
	};
	return 0;
}

static u64 entry_point(pid_t pid)
{
	SCOPED(free) char *path = xasprintf("/proc/%d/auxv", pid);
	SCOPED(file) FILE *vector = fopen(path, "re");
	Elf64_auxv_t entry;

	while (vector && fread(&entry, sizeof(entry), 1, vector) == 1)
		if (entry.a_type == AT_ENTRY)
			return entry.a_un.a_val;
	return 0;
}

/* A hardware breakpoint changes no code, and a fork does not inherit it. 0 clears it. */
static bool set_breakpoint(pid_t pid, u64 address)
{
	return ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, u_debugreg[0]), address) == 0 &&
	       ptrace(PTRACE_POKEUSER, pid, offsetof(struct user, u_debugreg[7]),
		      (long)(address != 0)) == 0;
}

/* Returns whether it is stopped, as opposed to dead. Its exit status is left for later. */
static bool run_to_entry(pid_t pid)
{
	siginfo_t event, signal;

	while (waitid(P_PID, pid, &event, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
	       event.si_code == CLD_TRAPPED) {
		int ptrace_event = event.si_status >> 8;
		long passed_on = ptrace_event ? 0 : event.si_status;

		waitid(P_PID, pid, &event, WSTOPPED);
		if (ptrace_event == PTRACE_EVENT_EXEC) {
			u64 entry = entry_point(pid);

			if (!entry || !set_breakpoint(pid, entry))
				return true;
		} else if (passed_on == SIGTRAP &&
			   ptrace(PTRACE_GETSIGINFO, pid, 0, &signal) == 0 &&
			   signal.si_code == TRAP_HWBKPT) {
			return true;
		}
		ptrace(PTRACE_CONT, pid, 0, passed_on);
	}
	return false;
}

int launch_exec(struct launch *launch, bool hold_at_entry, struct error *err)
{
	SCOPED(fd) int go_fd = MOVE_FD(launch->go_fd);
	SCOPED(fd) int failure_fd = MOVE_FD(launch->failure_fd);
	bool is_traced =
		hold_at_entry && ptrace(PTRACE_SEIZE, launch->pid, 0, PTRACE_O_TRACEEXEC) == 0;
	int cause = 0;

	if (write(go_fd, "", 1) != 1)
		return error_errno(err, "start %s", launch->program);
	launch->is_held_at_entry = is_traced && run_to_entry(launch->pid);
	if (read(failure_fd, &cause, sizeof(cause)) > 0)
		return error_set(err, -cause, "can't run %s: %s (check its path and permissions)",
				 launch->program, strerror(cause));
	return 0;
}

void launch_resume(struct launch *launch)
{
	if (!launch->is_held_at_entry)
		return;
	launch->is_held_at_entry = false;
	set_breakpoint(launch->pid, 0);
	ptrace(PTRACE_DETACH, launch->pid, 0, 0);
}

void launch_abort(struct launch *launch)
{
	if (!launch->pid)
		return;
	kill(launch->pid, SIGKILL);
	waitpid(launch->pid, NULL, 0);
	launch->pid = 0;
}
