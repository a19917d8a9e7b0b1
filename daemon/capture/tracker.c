#include "daemon/capture/tracker.h"

#include <signal.h>

#include "common/hash.h"
#include "common/log.h"
#include "daemon/capture/leaks/tracer.h"

struct tracked {
	u32 pid;
	u32 serial; /* 0 until a record from BPF tells it */
	u32 watch_flags;
	struct process *process;
	UT_hash_handle hh;
};

void tracker_init(struct tracker *tracker, struct process_context *context, struct changes *changes)
{
	*tracker = (struct tracker){ .context = context, .changes = changes };
	tracker->takes_all = context->bpf->rodata->watch_strangers;
	tracker->no_process = process_new(context, 0, NULL);
}

static struct tracked *find(const struct tracker *tracker, u32 pid)
{
	struct tracked *tracked;

	HASH_FIND(hh, tracker->by_pid, &pid, sizeof(pid), tracked);
	return tracked;
}

/* Gives @pid a new address space, in place of any that it had. */
static struct tracked *renew(struct tracker *tracker, u32 pid, struct process *parent)
{
	struct tracked *tracked = find(tracker, pid);

	if (tracked) {
		process_end(tracked->process);
	} else {
		tracked = xcalloc(1, sizeof(*tracked));
		tracked->pid = pid;
		HASH_ADD(hh, tracker->by_pid, pid, sizeof(pid), tracked);
	}
	tracked->serial = 0;
	tracked->process = process_new(tracker->context, pid, parent);
	return tracked;
}

static void set_serial(struct tracked *tracked, u32 serial)
{
	tracked->serial = serial;
	process_set_serial(tracked->process, serial);
}

static void forget(struct tracker *tracker, struct tracked *tracked, bool is_oom_kill)
{
	if (tracker->context->tracer)
		tracer_on_exit(tracker->context->tracer, tracked->pid, is_oom_kill);
	process_end(tracked->process);
	HASH_DEL(tracker->by_pid, tracked);
	free(tracked);
}

int tracker_add(struct tracker *tracker, u32 pid, u32 watch_flags, bool prepare, struct error *err)
{
	u32 serial;

	if (programs_watch(tracker->context->bpf, pid, watch_flags, &serial, err) < 0)
		return err->code;

	struct tracked *tracked = renew(tracker, pid, NULL);

	tracked->watch_flags = watch_flags;
	set_serial(tracked, serial);
	process_read_mappings(tracked->process, prepare);
	throttling_add(&tracker->throttling, pid);
	return 0;
}

u32 tracker_count_others(const struct tracker *tracker, u32 pid)
{
	return HASH_COUNT(tracker->by_pid) - (find(tracker, pid) != NULL);
}

static void on_fork(struct tracker *tracker, const struct change *change)
{
	const struct tracked *parent = find(tracker, change->parent_pid);
	struct tracked *dead = find(tracker, change->pid);

	/* Its exit was not reported, or this is the fork of a process that we were then told of. */
	if (dead && dead->serial &&
	    dead->serial == programs_serial(tracker->context->bpf, dead->pid))
		return;
	if (dead)
		forget(tracker, dead, false);
	if (parent && (parent->watch_flags & WATCH_CHILDREN || tracker->takes_all))
		renew(tracker, change->pid, parent->process)->watch_flags = WATCH_CHILDREN;
	else if (parent && tracker->context->tracer)
		tracer_on_stray_child(tracker->context->tracer, parent->pid);
}

static void on_exec(struct tracker *tracker, const struct tracked *tracked)
{
	if (tracked->serial && tracker->context->tracer)
		tracer_on_exec(tracker->context->tracer, tracked->serial);
	renew(tracker, tracked->pid, NULL);
}

static void on_change(const struct change *change, void *context)
{
	struct tracker *tracker = context;
	const struct tracked *tracked = find(tracker, change->pid);

	switch (change->kind) {
	case CHANGE_FORK:
		on_fork(tracker, change);
		break;
	case CHANGE_EXEC:
		if (tracked)
			on_exec(tracker, tracked);
		else if (tracker->takes_all && change->pid)
			renew(tracker, change->pid, NULL);
		else if (tracker->scout && change->pid)
			scout_look_at(tracker->scout, change->pid);
		break;
	case CHANGE_MAPPING:
		if (tracked)
			process_add_mapping(tracked->process, &change->mapping);
		break;
	case CHANGE_LOST:
		log_debug("records of new mappings were lost; reading all again");
		for (tracked = tracker->by_pid; tracked; tracked = tracked->hh.next)
			process_read_mappings(tracked->process, false);
		break;
	}
}

static struct process *process_of(struct tracker *tracker, const struct record_header *header)
{
	struct tracked *tracked = find(tracker, header->pid);

	if (!header->serial)
		return tracker->no_process;
	if (tracked && !tracked->serial)
		set_serial(tracked, header->serial);
	if (tracked && tracked->serial == header->serial)
		return tracked->process;
	/* We missed its fork or exec. */
	if (tracked)
		on_exec(tracker, tracked);
	else
		tracked = renew(tracker, header->pid, NULL);
	set_serial(tracked, header->serial);
	process_read_mappings(tracked->process, false);
	return tracked->process;
}

/* A wait can outlast its address space, which an exec or an exit on another thread ends. */
static void take_wait(const struct tracker *tracker, const struct wait_record *wait)
{
	const struct tracked *tracked = find(tracker, wait->header.pid);

	if (tracked && tracked->serial == wait->header.serial)
		process_add_record(tracked->process, wait, sizeof(*wait));
	else if (tracker->context->event != EVENT_LOCK)
		collector_loss(tracker->context->collector, "a wait outlasted its program",
			       wait->timed_ns, wait->count);
}

void tracker_take_record(struct tracker *tracker, const void *record, size_t size)
{
	const struct record_header *header = record;

	changes_apply(tracker->changes, header->time_ns, on_change, tracker);
	if (header->type == RECORD_SAMPLE || header->type == RECORD_LEAK_STACK ||
	    header->type == RECORD_WAIT_STACK)
		process_add_record(process_of(tracker, header), record, size);
	else if (header->type == RECORD_WAIT)
		take_wait(tracker, record);
	else if (header->type == RECORD_SERIAL)
		process_of(tracker, header);
	else if (header->type == RECORD_SAFEPOINT)
		triggers_take_safepoint(tracker->context->triggers, record);
	else if (header->type != RECORD_EXIT && header->type != RECORD_OOM_KILL)
		tracer_take_record(tracker->context->tracer, record, size);
	else if (find(tracker, header->pid))
		forget(tracker, find(tracker, header->pid), header->type == RECORD_OOM_KILL);
}

static void add_found(u32 pid, void *context)
{
	struct tracker *tracker = context;
	struct error err;

	if (find(tracker, pid))
		return;
	if (tracker_add(tracker, pid, WATCH_CHILDREN, true, &err) < 0) {
		collector_warn(tracker->context->collector, "%s", err.text);
		return;
	}
	tracker->found_count++;
	/* If it has exited already, BPF will never say so. */
	if (kill((pid_t)pid, 0) < 0 && errno == ESRCH) {
		programs_unwatch(tracker->context->bpf, pid);
		forget(tracker, find(tracker, pid), false);
	}
}

void tracker_catch_up(struct tracker *tracker, u64 time_ns)
{
	changes_apply(tracker->changes, time_ns, on_change, tracker);
	throttling_read(&tracker->throttling, false);
	if (tracker->scout)
		scout_collect(tracker->scout, add_found, tracker);
}

void tracker_tend_jvms(const struct tracker *tracker)
{
	for (const struct tracked *tracked = tracker->by_pid; tracked; tracked = tracked->hh.next)
		process_tend_jvm(tracked->process);
}
