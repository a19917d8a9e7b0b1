#include "daemon/service/notify.h"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/alloc.h"
#include "common/clock.h"

/* How many times the watchdog is fed within its limit. */
#define FEEDS_PER_LIMIT 4

bool notify_stderr_is_journal(void)
{
	u64 device, inode;
	struct stat status;

	return sscanf(getenv("JOURNAL_STREAM") ?: "", "%llu:%llu", &device, &inode) == 2 &&
	       fstat(STDERR_FILENO, &status) == 0 && status.st_dev == device &&
	       status.st_ino == inode;
}

void notify_ready(const char *status)
{
	sd_notifyf(false, "READY=1\nSTATUS=%s", status);
}

void notify_reloading(void)
{
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%llu", now_ns() / NS_PER_US);
}

void notify_stopping(void)
{
	sd_notify(false, "STOPPING=1");
}

void notify_alive(void)
{
	static u64 next_ns;
	uint64_t limit_us;

	if (now_ns() < next_ns || sd_watchdog_enabled(false, &limit_us) <= 0)
		return;
	next_ns = now_ns() + limit_us * NS_PER_US / FEEDS_PER_LIMIT;
	sd_notify(false, "WATCHDOG=1");
}
