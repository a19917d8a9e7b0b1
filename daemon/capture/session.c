#include "daemon/capture/session.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/privileges.h"
#include "daemon/capture/endings.h"
#include "daemon/capture/launch.h"
#include "daemon/capture/leaks/tracer.h"
#include "daemon/capture/preload.h"
#include "daemon/capture/timers.h"
#include "daemon/capture/tracker.h"

/* BPF wakes us only for what is urgent. The rest is picked up this often. */
#define ROUND_NS (100 * NS_PER_MS)
/* How long new code may wait behind other jobs before it gets a worker of its own. */
#define URGENT_ROUND_NS (10 * NS_PER_MS)
#define SPARSE_INTERVAL_NS (20 * NS_PER_MS)
/* How long the start waits for unwind tables. Stacks that come before theirs wait for them. */
#define PREPARE_NS (600 * NS_PER_MS)
/* Stacks that take longer than this to name go into the next window. */
#define WINDOW_PATIENCE_NS (20 * NS_PER_MS)
/* Workers that finish nothing for this long are given up on. */
#define PATIENCE_NS (3 * NS_PER_S)
/* But some captures can't start without an allocator or a JVM, so slow files get this long. */
#define NEEDED_FILE_PATIENCE_NS (30 * NS_PER_S)

/* Nothing here is freed: workers may be stuck in a target until the program ends. */
struct session {
	struct capture_options options;
	struct profile_info info;
	struct process_context context;
	struct tracker tracker;
	struct ring_buffer *ring;
	struct changes *changes;
	struct timers timers;
	struct launch launch;
	struct endings endings;
	FILE *kallsyms, *modules; /* what they show is settled when they are opened */
	int epoll_fd;
	u64 start_ns, round_end_ns;
	/* What earlier windows have had. */
	u64 window_start_ns;
	struct drop_total drops_taken[DROP_COUNT];
};

static int take_record(void *context, void *record, size_t size)
{
	struct session *session = context;

	tracker_take_record(&session->tracker, record, size);
	/* A ring that fills as fast as we read must not keep us from waking the workers. */
	return ((const struct record_header *)record)->time_ns > session->round_end_ns ? -EAGAIN
										       : 0;
}

static void post_records(struct session *session)
{
	if (session->context.triggers) {
		triggers_tick(session->context.triggers, session->tracker.found_count);
		tracker_tend_jvms(&session->tracker);
	}
	session->round_end_ns = now_ns();
	ring_buffer__consume(session->ring);
	tracker_catch_up(&session->tracker, session->round_end_ns);
}

static void read_records(struct session *session)
{
	post_records(session);
	workers_wake(session->context.workers);
}

/*
 * With few samples, most processes end without one, and the first sample in unknown code wakes us
 * anyway. But a process that is chosen by its name gets no sample until we have seen its exec.
 */
static bool changes_can_wait(const struct capture_options *options)
{
	vec_for_each(selection, &options->selections)
		if (selection->kind == SELECT_NAME)
			return false;
	return options->event == EVENT_CPU && options->interval_ns >= SPARSE_INTERVAL_NS;
}

static int open_feeds(struct session *session, struct error *err)
{
	struct mixstack_bpf *bpf = session->context.bpf;
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	session->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.records), take_record, session, NULL);
	if (!session->ring || epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD,
					bpf_map__fd(bpf->maps.records), &readable) < 0)
		return error_errno(err, "open the ring buffer");
	if (changes_open(session->epoll_fd, !changes_can_wait(&session->options), &session->changes,
			 err) < 0)
		return err->code;
	if (event_uses_timers(session->options.event) &&
	    timers_open(&session->timers, session->options.interval_ns,
			bpf_program__fd(bpf->progs.on_cpu_tick), err) < 0)
		return err->code;
	if (session->options.event != EVENT_LEAKS) {
		session->kallsyms = fopen("/proc/kallsyms", "re");
		session->modules = fopen("/proc/modules", "re");
	}
	return endings_arm(&session->endings, session->epoll_fd, err);
}

static u64 privileges_needed(const struct capture_options *options)
{
	bool has_probes = options->event == EVENT_LEAKS || event_uses_jvm_probes(options->event);

	return PRIVILEGES_CAPTURE | (has_probes ? PRIVILEGES_PROBE : 0) |
	       (options->writes_no_file ? 0 : PRIVILEGES_FILES) |
	       (options->command ? CAPABILITY(KILL) : 0);
}

static int create_context(struct session *session, struct error *err)
{
	struct process_context *context = &session->context;
	bool has_rivals = session->options.selections.count || session->options.pids.count > 1;
	struct rlimit descriptors;

	/* One for each mapped file, each probe and each CPU. */
	getrlimit(RLIMIT_NOFILE, &descriptors);
	descriptors.rlim_cur = descriptors.rlim_max;
	setrlimit(RLIMIT_NOFILE, &descriptors);
	context->workers = workers_new();
	context->files = files_new(context->workers, bpf_map__fd(context->bpf->maps.unwind_tables));
	context->label_cache = label_cache_new();
	context->collector =
		collector_new(session->options.event, session->options.per_thread,
			      has_rivals ? PROFILE_SHARE_BYTES : PROFILE_SOLE_SHARE_BYTES);
	context->event = session->options.event;
	if (context->event == EVENT_CPU)
		return 0;
	if (context->event != EVENT_LEAKS)
		return triggers_new(&session->options,
				    &(struct uprobes){ context->bpf, context->workers },
				    context->collector, &context->triggers, err);
	return tracer_new(&session->options, context->bpf, context->collector, &context->tracer,
			  err);
}

static void read_kernel_symbols(struct session *session)
{
	struct process_context *context = &session->context;
	SCOPED(file) FILE *kallsyms = MOVE(session->kallsyms);
	SCOPED(file) FILE *modules = MOVE(session->modules);

	context->kernel = kernel_symbols_read(kallsyms, modules);
	if (kernel_symbols_are_hidden(context->kernel))
		collector_warn(context->collector, KERNEL_HIDDEN_WARNING);
}

/* Waits for the workers for as long as they get somewhere, but a target can't string us along. */
static bool drain(struct workers *workers)
{
	u64 finished, end_ns = now_ns() + NEEDED_FILE_PATIENCE_NS;

	do {
		finished = workers_finished_jobs(workers);
		if (workers_drain(workers, PATIENCE_NS))
			return true;
	} while (workers_finished_jobs(workers) != finished && now_ns() < end_ns);
	return false;
}

static int add_selected(struct session *session, struct error *err)
{
	const struct capture_options *options = &session->options;
	struct selector *selector;

	if (selector_new(options->selections.items, options->selections.count,
			 options->awaits_targets, &selector, err) < 0)
		return err->code;
	session->tracker.scout = scout_new(selector, session->context.workers, session->epoll_fd);
	workers_drain(session->context.workers, PATIENCE_NS);
	read_records(session);
	if (session->tracker.found_count || selector_fail_if_empty(selector, err) == 0)
		return 0;
	if (!options->awaits_targets)
		return err->code;
	log_warning("so far, %s", err->text);
	return 0;
}

static int add_targets(struct session *session, struct error *err)
{
	if (session->options.selections.count)
		return add_selected(session, err);
	vec_for_each(pid, &session->options.pids)
		if (tracker_add(&session->tracker, *pid, 0, true, err) < 0)
			return err->code;
	if (session->launch.pid &&
	    tracker_add(&session->tracker, session->launch.pid, WATCH_CHILDREN, false, err) < 0)
		return err->code;
	if (session->launch.pid)
		preload_jvm_of(session->context.files, session->launch.program);
	workers_wake(session->context.workers);
	return 0;
}

static bool has_what_it_needs(struct session *session)
{
	struct error ignored;

	if (session->context.tracer)
		return tracer_has_allocator(session->context.tracer);
	return !session->options.pids.count || session_check(session, &ignored) == 0;
}

/* Returns whether all of the targets' files are read. */
static bool await_files(struct session *session)
{
	u64 end_ns = now_ns() + NEEDED_FILE_PATIENCE_NS;

	while (!drain(session->context.workers))
		if (has_what_it_needs(session) || now_ns() >= end_ns ||
		    endings_have_come(&session->endings))
			return false;
	return true;
}

static int start_sampling(struct session *session, struct error *err)
{
	struct process_context *context = &session->context;
	u64 begin_ns = now_ns();

	read_kernel_symbols(session);
	workers_drain(context->workers, PREPARE_NS - MIN(now_ns() - begin_ns, PREPARE_NS));
	/* Probes and sweeps need the JVM itself. */
	if (context->triggers && await_files(session) && session->options.pids.count &&
	    triggers_check(context->triggers, session->info.target, err) < 0)
		return err->code;
	timers_start(&session->timers);
	if (context->triggers)
		triggers_start(context->triggers);
	return session->launch.pid ? launch_exec(&session->launch, false, err) : 0;
}

static int start_tracing(struct session *session, struct error *err)
{
	struct process_context *context = &session->context;

	if (session->launch.pid && launch_exec(&session->launch, true, err) < 0)
		return err->code;
	read_records(session);

	bool is_read = await_files(session);

	if (session->options.pids.count &&
	    tracer_check_allocator(context->tracer, session->info.target, is_read, err) < 0)
		return err->code;
	tracer_start(context->tracer);
	launch_resume(&session->launch);
	return 0;
}

static int start(struct session *session, struct error *err)
{
	const struct capture_options *options = &session->options;

	vec_for_each(pid, &options->pids)
		if (endings_add_process(&session->endings, *pid, err) < 0)
			return err->code;
	if (programs_load(options, &session->context.bpf, err) < 0)
		return err->code;
	if (options->command &&
	    (launch_prepare(&session->launch, options->command, options->user, err) < 0 ||
	     endings_add_command(&session->endings, session->launch.pid, err) < 0))
		return err->code;
	capture_options_describe(options, session->launch.pid, session->info.target,
				 sizeof(session->info.target));
	if (open_feeds(session, err) < 0)
		return err->code;
	privileges_keep(privileges_needed(options));
	if (create_context(session, err) < 0)
		return err->code;
	tracker_init(&session->tracker, &session->context, session->changes);
	if (add_targets(session, err) < 0)
		return err->code;
	return options->event == EVENT_LEAKS ? start_tracing(session, err)
					     : start_sampling(session, err);
}

int session_start(const struct capture_options *options, struct session **out, struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));

	*out = session;
	session->options = *options;
	if (start(session, err) < 0) {
		launch_abort(&session->launch);
		return err->code;
	}
	throttling_read(&session->tracker.throttling, true);
	vec_for_each(cgroup, &session->tracker.throttling.cgroups)
		cgroup->first = cgroup->last;
	session->start_ns = session->window_start_ns = now_ns();
	session->info.event = options->event;
	session->info.start_unix_ns = clock_ns(CLOCK_REALTIME);
	session->info.period_ns = session->timers.period_ns;
	session->info.sample_bytes = options->sample_bytes;
	session->info.older_ns = options->older_ns;
	session->info.min_wait_ns = options->min_wait_ns;
	return 0;
}

const struct profile_info *session_info(const struct session *session)
{
	return &session->info;
}

bool session_run(struct session *session, u64 slice_ns)
{
	u64 duration_ns = session->options.duration_ns;
	u64 end_ns = duration_ns ? session->start_ns + duration_ns : UINT64_MAX;
	u64 slice_end_ns = MIN(now_ns() + slice_ns, end_ns);
	bool has_urgent_jobs = false;

	for (u64 now; (now = now_ns()) < slice_end_ns;) {
		struct epoll_event events[8];
		u64 wait_ns = MIN(slice_end_ns - now, has_urgent_jobs ? URGENT_ROUND_NS : ROUND_NS);
		int wait_ms = (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS);
		int count = epoll_wait(session->epoll_fd, events, ARRAY_SIZE(events), wait_ms);

		for (int i = 0; i < count; i++)
			if (events[i].data.ptr == &session->endings &&
			    endings_have_come(&session->endings))
				return false;
		if (!count && has_urgent_jobs) {
			workers_wake(session->context.workers);
			has_urgent_jobs = false;
			continue;
		}
		post_records(session);
		has_urgent_jobs = workers_wake_gently(session->context.workers, count);
	}
	if (has_urgent_jobs)
		workers_wake(session->context.workers);
	return slice_end_ns != end_ns;
}

struct session_progress session_progress(struct session *session)
{
	struct tracer *tracer = session->context.tracer;

	return (struct session_progress){
		.elapsed_ns = now_ns() - session->start_ns,
		.totals = collector_totals(session->context.collector),
		.walking_ns = session->context.bpf->bss->walking_ns,
		.probe_ns = session->context.triggers ? triggers_probe_ns(session->context.triggers)
						      : 0,
		.leaks = tracer ? tracer_progress(tracer) : (struct leak_info){ .calls = 0 },
		.is_paused = tracer && tracer_is_paused(tracer),
	};
}

u64 session_map_bytes(const struct session *session)
{
	return programs_map_bytes(session->context.bpf) + files_table_bytes(session->context.files);
}

static void add_drops(const struct session *session, const struct drop_total *drops,
		      struct profile *profile)
{
	static const char *const reasons[DROP_COUNT] = {
		[DROP_RING_FULL] = "the ring buffer was full",
		[DROP_NO_SCRATCH] = "the kernel had no room for the walk",
		[DROP_TOO_MANY_PROCESSES] = "there were too many processes",
		[DROP_LEDGER_FULL] = "the ledger of blocks was full",
		[DROP_STACKS_FULL] = "the table of stacks was full",
		[DROP_FREE] = "a free was dropped",
		[DROP_UNMAP] = "the ring buffer was full",
		[DROP_TOO_MANY_THREADS] = "there were too many threads",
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
	info.leaks = profile_info(profile)->leaks;
	*profile_info(profile) = info;
	if (session->context.triggers)
		triggers_describe(session->context.triggers, profile);
}

static struct profile *complete(const struct session *session, struct profile *profile, u64 end_ns)
{
	u64 unnamed = __atomic_load_n(&session->context.unplaced_value, __ATOMIC_RELAXED);

	describe(session, profile, end_ns);
	add_drops(session, session->context.bpf->bss->drops, profile);
	profile_add_loss(profile, "a process's memory or files did not answer", unnamed,
			 session->options.event == EVENT_CPU ? unnamed : 0);
	return profile;
}

/* A window's warning has no figures, so that those of many windows are one. */
static void report_throttling(struct session *session, bool is_window)
{
	throttling_read(&session->tracker.throttling, true);
	vec_for_each(cgroup, &session->tracker.throttling.cgroups) {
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

	if (session->context.triggers) {
		triggers_flush(session->context.triggers);
		post_records(session);
	}
	workers_drain(session->context.workers, WINDOW_PATIENCE_NS);
	report_throttling(session, true);

	struct profile *profile = collector_take(session->context.collector);

	memcpy(drops, session->context.bpf->bss->drops, sizeof(drops));
	describe(session, profile, end_ns);
	add_drops(session, drops, profile);
	memcpy(session->drops_taken, drops, sizeof(drops));
	session->window_start_ns = end_ns;
	return profile;
}

struct profile *session_interim(struct session *session)
{
	u64 time_ns = now_ns();

	/* The stacks of the newest blocks are still on their way. */
	usleep(2 * ROUND_NS / NS_PER_US);

	struct profile *profile =
		complete(session, tracer_report(session->context.tracer, time_ns), time_ns);

	profile_add_note(profile, "this is an interim report: the capture had not ended");
	return profile;
}

static void report_survivors(struct session *session)
{
	u32 left = tracker_count_others(&session->tracker, session->launch.pid);

	if (session->launch.pid && session->endings.dead_count && left)
		collector_warn(session->context.collector,
			       "the capture ended with the command, but %u of its children run on "
			       "(profile those with -p or --name)",
			       left);
}

struct profile *session_finish(struct session *session)
{
	struct process_context *context = &session->context;
	struct error err;

	timers_stop(&session->timers);
	if (context->tracer)
		tracer_stop(context->tracer);
	if (context->triggers)
		triggers_stop(context->triggers);

	u64 end_ns = now_ns();

	report_throttling(session, false);
	read_records(session);

	bool is_read = drain(context->workers);

	/* A probe that was running as the ledger froze may have sent one more stack. */
	read_records(session);
	workers_drain(context->workers, ROUND_NS);
	report_survivors(session);
	mixstack_bpf__detach(context->bpf);
	ring_buffer__free(session->ring);
	changes_free(session->changes);
	if (!context->tracer)
		return complete(session, collector_finish(context->collector), end_ns);
	if (tracer_check_allocator(context->tracer, session->info.target, is_read, &err) < 0)
		collector_warn(context->collector, "%s", err.text);
	return complete(session, tracer_report(context->tracer, end_ns), end_ns);
}

int session_check(struct session *session, struct error *err)
{
	struct triggers *triggers = session->context.triggers;

	return triggers ? triggers_check(triggers, session->info.target, err) : 0;
}

int session_close(struct session *session)
{
	return endings_await_command(&session->endings);
}
