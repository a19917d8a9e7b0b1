/* Preloaded, it moves the time of day by the seconds in the file that SKEW_FILE names. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);
	int fd = clock == CLOCK_REALTIME ? open(getenv("SKEW_FILE") ?: "", O_RDONLY | O_CLOEXEC)
					 : -1;
	char text[32] = "";

	if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
		now->tv_sec += atol(text);
	if (fd >= 0)
		close(fd);
	return result;
}
