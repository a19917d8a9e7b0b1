/*
 * The three functions of libsystemd that the daemon calls, since there is no static libsystemd.
 * sd_notify(3) gives the protocol, which is stable.
 */
#include <stdarg.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/alloc.h"

int sd_notify(int unset_environment, const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	(void)unset_environment;
	if (!path)
		return 0;

	size_t length = strlen(path);

	if ((*path != '/' && *path != '@') || length >= sizeof(address.sun_path))
		return -EINVAL;
	memcpy(address.sun_path, path, length);
	/* An abstract name. */
	if (*path == '@')
		address.sun_path[0] = 0;

	SCOPED(fd) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
			     offsetof(struct sockaddr_un, sun_path) + length) < 0)
		return -errno;
	return 1;
}

int sd_notifyf(int unset_environment, const char *format, ...)
{
	char state[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(state, sizeof(state), format, arguments);
	va_end(arguments);
	return sd_notify(unset_environment, state);
}

int sd_watchdog_enabled(int unset_environment, uint64_t *usec)
{
	const char *pid = getenv("WATCHDOG_PID");

	(void)unset_environment;
	if (pid && strtol(pid, NULL, 10) != getpid())
		return 0;
	*usec = strtoull(getenv("WATCHDOG_USEC") ?: "0", NULL, 10);
	return *usec > 0;
}
