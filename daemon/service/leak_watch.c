#include "daemon/service/leak_watch.h"

#include <poll.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/log.h"

#define MAX_SUSPECTS 64
#define RESTART_DELAY_NS (60 * NS_PER_S)

static void take_finding(const struct message *message, void *context)
{
	struct leak_watch *watch = context;

	if (message->kind == MESSAGE_FAILED)
		log_warning("the leak watch can't begin: %s", message->text);
	if (message->kind != MESSAGE_GROWTH || watch->suspects.count == MAX_SUSPECTS)
		return;
	vec_for_each(known, &watch->suspects)
		if (known->finding.pid == message->finding.pid)
			return;
	vec_push(&watch->suspects,
		 { message->finding, pidfd_open((pid_t)message->finding.pid, 0) });
}

static void set_traced_pid(const struct leak_watch *watch, u32 pid)
{
	LOCKED(&watch->status->lock);

	watch->status->values.traced_pid = pid;
	watch->status->values.leak_traces += pid != 0;
}

static void take_report(const struct message *message, void *context)
{
	struct leak_watch *watch = context;
	const struct leak_watch_config *config = &watch->order.leak_watch;
	struct growth_finding finding = watch->suspects.items[0].finding;

	if (message->kind == MESSAGE_FAILED)
		log_warning("pid %u keeps growing, but can't be traced: %s", finding.pid,
			    message->text);
	if (message->kind == MESSAGE_PROFILE)
		watch->first_number =
			history_add(watch->history, message->profile, watch->first_number);
	if (message->kind != MESSAGE_READY)
		return;
	set_traced_pid(watch, finding.pid);
	log_warning("%s grew by %s outside any Java heap in %s, so it is traced for %s",
		    message->text, text_bytes(finding.grown_bytes).text,
		    text_duration(config->period_ns).text, text_duration(config->duration_ns).text);
}

static void drop_first_suspect(struct leak_watch *watch)
{
	struct suspect *first = watch->suspects.items;

	scoped_fd(&first->pid_fd);
	memmove(first, first + 1, --watch->suspects.count * sizeof(*first));
}

static void end_trace(struct leak_watch *watch)
{
	int status = child_finish(MOVE(watch->tracer), take_report, watch);
	u32 pid = watch->suspects.items[0].finding.pid;

	if (WIFSIGNALED(status))
		log_warning("the trace of pid %u was ended: %s", pid, strsignal(WTERMSIG(status)));
	if (watch->first_number)
		log_info("the leak report of pid %u is stored (`mixstack query -e leaks -p %u`)",
			 pid, pid);
	watch->first_number = 0;
	set_traced_pid(watch, 0);
	drop_first_suspect(watch);
}

static void begin_trace(struct leak_watch *watch)
{
	const struct suspect *suspect = watch->suspects.items;
	bool is_alive = suspect->pid_fd >= 0 &&
			poll(&(struct pollfd){ suspect->pid_fd, POLLIN, 0 }, 1, 0) == 0;
	struct order order = watch->order;
	struct error err;

	order.kind = ORDER_TRACE;
	order.event = EVENT_LEAKS;
	order.capture.target = (struct target_config){ { suspect->finding.pid }, .pid_count = 1 };
	if (is_alive && child_start(&order, NULL, watch->status, &watch->tracer, &err) < 0)
		log_warning("trace pid %u: %s", suspect->finding.pid, err.text);
	if (!watch->tracer)
		drop_first_suspect(watch);
}

static void tend_watcher(struct leak_watch *watch)
{
	struct error err;

	if (watch->watcher && (!child_receive(watch->watcher, take_finding, watch) ||
			       child_is_hung(watch->watcher, watch->order.leak_watch.period_ns))) {
		child_finish(MOVE(watch->watcher), take_finding, watch);
		log_warning("the leak watch has ended; it starts again within %s",
			    text_duration(RESTART_DELAY_NS).text);
	}
	if (watch->watcher || now_ns() < watch->restart_at_ns)
		return;
	watch->restart_at_ns = now_ns() + RESTART_DELAY_NS;
	if (child_start(&watch->order, NULL, watch->status, &watch->watcher, &err) < 0)
		log_warning("the leak watch can't begin: %s", err.text);
}

void leak_watch_tend(struct leak_watch *watch)
{
	if (!watch->order.leak_watch.is_enabled)
		return;
	tend_watcher(watch);
	if (watch->tracer && (!child_receive(watch->tracer, take_report, watch) ||
			      child_is_hung(watch->tracer, watch->order.leak_watch.report_ns)))
		end_trace(watch);
	while (!watch->tracer && watch->suspects.count)
		begin_trace(watch);
}

void leak_watch_stop(struct leak_watch *watch)
{
	if (watch->watcher)
		child_finish(MOVE(watch->watcher), take_finding, watch);
	if (watch->tracer)
		end_trace(watch);
	while (watch->suspects.count)
		drop_first_suspect(watch);
	vec_free(&watch->suspects);
	watch->restart_at_ns = 0;
}

void leak_watch_apply(struct leak_watch *watch, const struct config *config)
{
	struct order *order = &watch->order;

	if (!CONFIG_IS_SAME(&order->leak_watch, &config->leak_watch) ||
	    !CONFIG_IS_SAME(&order->capture.target, &config->capture.target))
		leak_watch_stop(watch);
	order->kind = ORDER_WATCH_GROWTH;
	memcpy(&order->capture, &config->capture, sizeof(config->capture));
	memcpy(&order->leak_watch, &config->leak_watch, sizeof(config->leak_watch));
}
