/* Makes the profiles of a capture: a window, an interim report, or the last one. */
#include "common/clock.h"
#include "daemon/capture/session_state.h"

/* Stacks that take longer than this to name go into the next window. */
#define WINDOW_PATIENCE_NS (20 * NS_PER_MS)
/* An interim report goes ahead if the main thread has not read the ring for this long. */
#define INTERIM_PATIENCE_NS (5 * RING_ROUND_NS)

static void add_drops(const struct session *session, const struct drop_total *drops,
		      struct profile *profile)
{
	static const char *const reasons[DROP_COUNT] = {
		[DROP_RING_FULL] = "the ring buffer was full",
		[DROP_NO_SCRATCH] = "BPF had no free buffer in which to unwind the stack",
		[DROP_TOO_MANY_PROCESSES] = "there were too many processes",
		[DROP_LEDGER_FULL] = "the table of live blocks was full",
		[DROP_STACKS_FULL] = "the table of stacks was full",
		[DROP_FREE] = "a free was dropped",
		[DROP_UNMAP] = "the ring buffer was full",
		[DROP_TOO_MANY_THREADS] = "there were too many threads",
		[DROP_THROTTLED] = ("the kernel throttled the timer (use a longer -i, or raise "
				    "kernel.perf_event_max_sample_rate)"),
		[DROP_WITHIN_WALK] =
			"they were due while an earlier stack was being unwound (use a longer -i)",
		[DROP_UNSEEN_RESUME] = "the kernel did not show the end of a wait",
	};

	if (drops[DROP_TOO_MANY_THREADS].count != session->drops_taken[DROP_TOO_MANY_THREADS].count)
		profile_add_note(profile,
				 "there were too many threads, so the waits of some are missing");
	for (int why = 0; why < DROP_COUNT; why++)
		profile_add_loss(profile, reasons[why],
				 drops[why].value - session->drops_taken[why].value,
				 drops[why].count - session->drops_taken[why].count);
}

static void describe(const struct session *session, struct profile *profile, u64 end_ns)
{
	struct profile_info info = session->info;

	info.start_unix_ns += session->window_start_ns - session->start_ns;
	info.duration_ns = end_ns - session->window_start_ns;
	info.stopped_ns = MIN(session_stopped_ns(session), info.duration_ns);
	info.leaks = profile_info(profile)->leaks;
	*profile_info(profile) = info;
	ENGINE_CALL(session->engine, describe, session->engine, profile);
}

static struct profile *complete(const struct session *session, struct profile *profile, u64 end_ns)
{
	u64 unnamed = __atomic_load_n(&session->context.unplaced_value, __ATOMIC_RELAXED) +
		      session_add_held(session, (struct profile_totals){ 0 }).value;

	describe(session, profile, end_ns);
	pause_collector_hand_over(session->context.pauses, profile_pauses(profile), end_ns, false);
	add_drops(session, session->context.bpf->bss->drops, profile);
	profile_add_loss(profile, "a process's memory or files did not answer", unnamed,
			 session->engine->type->counts_samples ? unnamed : 0);
	return profile;
}

/* A window's warning has no figures, so that those of many windows are one. */
static void report_throttling(struct session *session, bool is_window)
{
	throttling_read(&session->reader.tracker.throttling, true);
	vec_for_each(cgroup, &session->reader.tracker.throttling.cgroups) {
		SCOPED(free) char *sentence = throttling_describe(cgroup, cgroup->first);

		if (sentence && is_window)
			collector_warn(session->context.collector,
				       "cgroup %s was throttled, which no sample shows (raise its "
				       "CPU limit)",
				       cgroup->place.path);
		else if (sentence)
			collector_warn(session->context.collector,
				       "%s, which no sample shows (raise its CPU limit)", sentence);
		cgroup->first = cgroup->last;
	}
}

struct profile *session_take_window(struct session *session)
{
	struct drop_total drops[DROP_COUNT];
	u64 end_ns = now_ns();

	ENGINE_CALL(session->engine, flush, session->engine);
	ENGINE_CALL(session->engine, settle, session->engine);
	workers_drain(session->context.workers, WINDOW_PATIENCE_NS);
	report_throttling(session, true);

	struct profile *profile = collector_take(session->context.collector);

	memcpy(drops, session->context.bpf->bss->drops, sizeof(drops));
	describe(session, profile, end_ns);
	pause_collector_hand_over(session->context.pauses, profile_pauses(profile), end_ns, true);
	add_drops(session, drops, profile);
	memcpy(session->drops_taken, drops, sizeof(drops));
	session->window_start_ns = end_ns;
	session->outage_taken_ns += profile_info(profile)->stopped_ns;
	return profile;
}

struct profile *session_interim(struct session *session)
{
	u64 time_ns = now_ns();

	/* The stacks of the newest blocks are still on their way. */
	ring_reader_await_round(&session->reader, INTERIM_PATIENCE_NS);
	workers_drain(session->context.workers, RING_ROUND_NS);

	struct profile *profile =
		complete(session, session->engine->type->report(session->engine, time_ns), time_ns);

	profile_add_note(profile, PROFILE_INTERIM_NOTE);
	return profile;
}

static void report_survivors(struct session *session)
{
	u32 left = tracker_count_others(&session->reader.tracker, session->launch.pid);

	if (session->launch.pid && session->stop.dead_count && left)
		collector_warn(session->context.collector,
			       "the capture ended with the command, but %u of its children are "
			       "still running (profile those with -p or --name)",
			       left);
}

struct profile *session_finish(struct session *session)
{
	struct process_context *context = &session->context;
	struct engine *engine = session->engine;

	timers_stop(&session->timers);
	session_freeze(session);
	ENGINE_CALL(engine, stop, engine);

	u64 end_ns = engine->type->freeze ? session->end_ns : now_ns();

	report_throttling(session, false);
	ring_reader_post(&session->reader);
	context->end_ns = end_ns;
	tracker_for_each(&session->reader.tracker, process_end_pauses);
	workers_wake(context->workers);
	ENGINE_CALL(engine, settle, engine);
	ENGINE_CALL(engine, await_stacks, engine);

	bool is_read = session_drain(session);

	session->is_stuck = !is_read;
	/* A probe that was running as the ledger froze may have sent one more stack. */
	ring_reader_read(&session->reader);
	ENGINE_CALL(engine, settle, engine);
	workers_drain(context->workers, is_read ? PATIENCE_NS : RING_ROUND_NS);
	report_survivors(session);
	mixstack_bpf__detach(context->bpf);
	ring_reader_close(&session->reader);
	mmap_events_free(session->mmap_events);
	ENGINE_CALL(engine, finish, engine, is_read);
	return complete(
		session,
		ENGINE_ASK(engine, report, collector_finish(context->collector), engine, end_ns),
		end_ns);
}
