#include "daemon/capture/tracker.h"

#include <signal.h>

#include "common/hash.h"
#include "common/log.h"

struct tracked {
	u32 pid;
	u32 serial; /* 0 until a record from BPF tells it */
	u32 watch_flags;
	struct process *process;
	UT_hash_handle hh;
};

void tracker_init(struct tracker *tracker, struct process_context *context,
		  struct mmap_events *mmap_events)
{
	*tracker = (struct tracker){ .context = context, .mmap_events = mmap_events };
	tracker->takes_all = context->bpf->rodata->watch_strangers;
	tracker->throttling.pauses = context->pauses;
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
	struct engine *engine = tracker->context->engine;

	ENGINE_CALL(engine, on_exit, engine, tracked->pid, is_oom_kill);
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

static void on_fork(struct tracker *tracker, const struct mmap_event *event)
{
	struct engine *engine = tracker->context->engine;
	const struct tracked *parent = find(tracker, event->parent_pid);
	struct tracked *dead = find(tracker, event->pid);

	/* Its exit was not reported, or this is the fork of a process that we were then told of. */
	if (dead && dead->serial &&
	    dead->serial == programs_serial(tracker->context->bpf, dead->pid))
		return;
	if (dead)
		forget(tracker, dead, false);
	if (parent && (parent->watch_flags & WATCH_CHILDREN || tracker->takes_all))
		renew(tracker, event->pid, parent->process)->watch_flags = WATCH_CHILDREN;
	else if (parent)
		ENGINE_CALL(engine, on_unwatched_child, engine, parent->pid);
}

static void on_exec(struct tracker *tracker, const struct tracked *tracked)
{
	struct engine *engine = tracker->context->engine;

	if (tracked->serial)
		ENGINE_CALL(engine, on_exec, engine, tracked->serial);
	renew(tracker, tracked->pid, NULL);
}

static void on_mmap_event(const struct mmap_event *event, void *context)
{
	struct tracker *tracker = context;
	const struct tracked *tracked = find(tracker, event->pid);

	switch (event->kind) {
	case MMAP_EVENT_FORK:
		on_fork(tracker, event);
		break;
	case MMAP_EVENT_EXEC:
		if (tracked)
			on_exec(tracker, tracked);
		else if (tracker->takes_all && event->pid)
			renew(tracker, event->pid, NULL);
		else if (tracker->scanner && event->pid)
			target_scanner_look_at(tracker->scanner, event->pid);
		break;
	case MMAP_EVENT_MAPPING:
		if (tracked)
			process_add_mapping(tracked->process, &event->mapping, event->time_ns);
		break;
	case MMAP_EVENT_LOST:
		log_debug("records of new mappings were lost; reading all again");
		for (tracked = tracker->by_pid; tracked; tracked = tracked->hh.next)
			process_read_mappings(tracked->process, false);
		break;
	}
}

struct process *tracker_process_of(struct tracker *tracker, const struct record_header *header)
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

struct process *tracker_find(const struct tracker *tracker, u32 pid)
{
	const struct tracked *tracked = find(tracker, pid);

	return tracked ? tracked->process : NULL;
}

struct process *tracker_find_sender(const struct tracker *tracker,
				    const struct record_header *header)
{
	const struct tracked *tracked = find(tracker, header->pid);

	return tracked && tracked->serial == header->serial ? tracked->process : NULL;
}

static void take_pause_record(const struct tracker *tracker, const struct record_header *header,
			      size_t size)
{
	struct process *process = tracker_find_sender(tracker, header);

	if (process)
		process_add_pause_record(process, header, size);
}

void tracker_take_record(struct tracker *tracker, const void *record, size_t size)
{
	const struct record_header *header = record;
	struct engine *engine = tracker->context->engine;

	mmap_events_apply(tracker->mmap_events, header->time_ns, on_mmap_event, tracker);
	if (header->type == RECORD_PAUSE) {
		take_pause_record(tracker, header, size);
		return;
	}
	if (ENGINE_ASK(engine, take_record, false, engine, header, size))
		return;
	if (header->type == RECORD_SERIAL)
		tracker_process_of(tracker, header);
	else if (header->type != RECORD_EXIT && header->type != RECORD_OOM_KILL)
		process_add_stack(tracker_process_of(tracker, header), record, size);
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
	mmap_events_apply(tracker->mmap_events, time_ns, on_mmap_event, tracker);
	throttling_read(&tracker->throttling, false);
	if (tracker->scanner)
		target_scanner_collect(tracker->scanner, add_found, tracker);
}

void tracker_for_each(const struct tracker *tracker, void (*visit)(struct process *))
{
	for (const struct tracked *tracked = tracker->by_pid; tracked; tracked = tracked->hh.next)
		visit(tracked->process);
}
