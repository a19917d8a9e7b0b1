/* Starts a capture: loads the programs, finds the targets, and waits until stacks can be named. */
#include <sys/epoll.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/privileges.h"
#include "daemon/capture/preload.h"
#include "daemon/capture/session_state.h"
#include "daemon/capture/thread_hooks.h"
#include "include/pause_reading.h"

#define SPARSE_INTERVAL_NS (20 * NS_PER_MS)
/* How long the start waits for unwind tables. Stacks that come before theirs wait for them. */
#define PREPARE_NS (600 * NS_PER_MS)
/* How often the ring is read while other captures get ready. */
#define START_ROUND_MS 50

/*
 * With few samples, most processes end without one, and the first sample in unknown code wakes us
 * anyway. But a process that is chosen by its name gets no sample until we have seen its exec.
 */
static bool mmap_events_can_wait(const struct engine *engine)
{
	const struct capture_options *options = engine->options;

	vec_for_each(selection, &options->selections)
		if (selection->kind == SELECT_NAME)
			return false;
	return engine->type->mappings_can_wait && options->interval_ns >= SPARSE_INTERVAL_NS;
}

static void allow_many_descriptors(void)
{
	struct rlimit descriptors;

	/* One for each mapped file, each probe and each CPU, and two for each JVM. */
	getrlimit(RLIMIT_NOFILE, &descriptors);
	descriptors.rlim_cur = descriptors.rlim_max;
	setrlimit(RLIMIT_NOFILE, &descriptors);
}

static int open_feeds(struct session *session, struct error *err)
{
	struct mixstack_bpf *bpf = session->context.bpf;

	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (ring_reader_open(&session->reader, bpf, session->epoll_fd, err) < 0)
		return err->code;
	if (mmap_events_open(session->epoll_fd, !mmap_events_can_wait(session->engine),
			     &session->mmap_events, err) < 0)
		return err->code;
	if (session->engine->type->uses_timers &&
	    timers_open(&session->timers, session->options.interval_ns,
			bpf_program__fd(bpf->progs.on_cpu_tick), err) < 0)
		return err->code;
	if (ENGINE_ASK(session->engine, open_events, 0, session->engine, err) < 0)
		return err->code;
	if (!session->engine->type->omits_kernel_frames) {
		session->kallsyms = fopen("/proc/kallsyms", "re");
		session->modules = fopen("/proc/modules", "re");
	}
	return stop_conditions_arm(&session->stop, session->epoll_fd, err);
}

static u64 privileges_needed(const struct engine *engine)
{
	return PRIVILEGES_CAPTURE | engine->type->privileges |
	       (engine->options->writes_no_file ? 0 : PRIVILEGES_FILES) |
	       (engine->options->command ? CAPABILITY(KILL) : 0);
}

static int create_context(struct session *session, struct error *err)
{
	struct process_context *context = &session->context;
	bool has_rivals = session->options.selections.count || session->options.pids.count > 1;

	context->workers = workers_new();
	context->files = files_new(context->workers, bpf_map__fd(context->bpf->maps.unwind_tables));
	context->pauses = pause_collector_new();
	context->label_cache = label_cache_new();
	context->collector =
		collector_new(session->options.event, session->options.per_thread,
			      has_rivals ? PROFILE_QUOTA_BYTES : PROFILE_SOLE_QUOTA_BYTES);
	if (session->options.keeps_times)
		collector_start_log(context->collector, SAMPLE_LOG_DEFAULT_LIMIT);
	context->engine = session->engine;
	return ENGINE_ASK(session->engine, init, 0, session->engine, err);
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

static int add_selected(struct session *session, struct error *err)
{
	const struct capture_options *options = &session->options;

	if (selector_new(options->selections.items, options->selections.count,
			 options->awaits_targets, &session->selector, err) < 0)
		return err->code;
	session->reader.tracker.scanner =
		target_scanner_new(session->selector, session->context.workers, session->epoll_fd);
	workers_drain(session->context.workers, PATIENCE_NS);
	ring_reader_read(&session->reader);
	if (selector_check(session->selector, err) < 0)
		return err->code;
	if (session->reader.tracker.found_count ||
	    selector_fail_if_empty(session->selector, err) == 0)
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
		if (tracker_add(&session->reader.tracker, *pid, 0, true, err) < 0)
			return err->code;
	if (session->launch.pid && tracker_add(&session->reader.tracker, session->launch.pid,
					       WATCH_CHILDREN, false, err) < 0)
		return err->code;
	if (session->launch.pid)
		preload_jvm_of(session->context.files, session->options.command,
			       session->engine->type->needs_jvms);
	workers_wake(session->context.workers);
	return 0;
}

static bool has_what_it_needs(struct session *session)
{
	struct engine *engine = session->engine;
	struct error ignored;

	return ENGINE_ASK(engine, can_start,
			  !session->options.pids.count || session_check(session, &ignored) == 0,
			  engine);
}

/* Returns whether all of the targets' files are read. */
static bool await_files(struct session *session)
{
	u64 end_ns = now_ns() + NEEDED_FILE_PATIENCE_NS;

	while (!session_drain(session))
		if (has_what_it_needs(session) || now_ns() >= end_ns ||
		    stop_conditions_are_met(&session->stop))
			return false;
	return true;
}

/*
 * A stack that comes before its JVM is known is walked again later, but a virtual thread's frozen
 * frames are gone by then. So on a busy host the start waits longer for a JVM than for other files.
 */
static void await_jvms(struct session *session)
{
	struct process_context *context = &session->context;
	u64 end_ns = now_ns() + PATIENCE_NS;

	while ((session->launch.pid || __atomic_load_n(&context->loading_jvms, __ATOMIC_RELAXED)) &&
	       now_ns() < end_ns && !stop_conditions_are_met(&session->stop))
		if (workers_drain(context->workers, URGENT_ROUND_NS))
			break;
}

static void prepare_naming(struct session *session)
{
	u64 begin_ns = now_ns();

	read_kernel_symbols(session);
	workers_drain(session->context.workers, PREPARE_NS - MIN(now_ns() - begin_ns, PREPARE_NS));
	await_jvms(session);
}

static int start_engine(struct session *session, struct error *err)
{
	struct engine *engine = session->engine;
	const struct capture_options *options = &session->options;
	bool is_read = engine->type->awaits_files && await_files(session);

	if (is_read && options->pids.count && session_check(session, err) < 0)
		return err->code;
	if (ENGINE_ASK(engine, prepare, 0, engine, is_read, err) < 0)
		return err->code;
	while (options->await_start &&
	       !options->await_start(options->start_context, START_ROUND_MS))
		ring_reader_read(&session->reader);
	timers_start(&session->timers);
	engine->start_ns = now_ns();
	ENGINE_CALL(engine, start, engine);
	return 0;
}

static int start_engine_then_command(struct session *session, struct error *err)
{
	prepare_naming(session);
	if (start_engine(session, err) < 0)
		return err->code;
	return session->launch.pid && !session->options.command_pid
		       ? launch_exec(&session->launch, false, err)
		       : 0;
}

static int start_command_then_engine(struct session *session, struct error *err)
{
	if (session->launch.pid && launch_exec(&session->launch, true, err) < 0)
		return err->code;
	ring_reader_read(&session->reader);
	if (start_engine(session, err) < 0)
		return err->code;
	launch_resume(&session->launch);
	return 0;
}

static struct engine *new_engine(const struct engine_type *type, struct session *session)
{
	struct engine *engine = xcalloc(1, MAX(type->state_bytes, sizeof(*engine)));

	*engine = (struct engine){ .type = type,
				   .options = &session->options,
				   .context = &session->context,
				   .reader = &session->reader,
				   .target = session->info.target };
	return engine;
}

static int add_command(struct session *session, struct error *err)
{
	const struct capture_options *options = &session->options;

	if (options->command_pid) {
		session->launch = (struct launch){ (pid_t)options->command_pid,
						   .program = options->command[0] };
		return stop_conditions_add_process(&session->stop, options->command_pid, err);
	}
	if (launch_prepare(&session->launch, options->command, options->user, err) < 0)
		return err->code;
	return stop_conditions_add_command(&session->stop, session->launch.pid, err);
}

static int start(struct session *session, struct error *err)
{
	const struct engine_type *type = session->engine->type;
	const struct capture_options *options = &session->options;

	vec_for_each(pid, &options->pids)
		if (stop_conditions_add_process(&session->stop, *pid, err) < 0)
			return err->code;
	if (programs_load(type, options, &session->context.bpf, err) < 0)
		return err->code;
	if (options->command && add_command(session, err) < 0)
		return err->code;
	capture_options_describe(options, session->launch.pid,
				 type->samples_every_process ? "processes" : "JVMs",
				 session->info.target, sizeof(session->info.target));
	if (open_feeds(session, err) < 0)
		return err->code;
	allow_many_descriptors();
	session->context.vm_thread_hooks = thread_hooks_new(
		bpf_program__fd(session->context.bpf->progs.on_vm_thread), PAUSE_LOOK_INTERVAL_NS);
	privileges_keep(privileges_needed(session->engine));
	if (create_context(session, err) < 0)
		return err->code;
	tracker_init(&session->reader.tracker, &session->context, session->mmap_events);
	if (add_targets(session, err) < 0)
		return err->code;
	return type->starts_command_first ? start_command_then_engine(session, err)
					  : start_engine_then_command(session, err);
}

int session_start(const struct engine_type *type, const struct capture_options *options,
		  struct session **out, struct error *err)
{
	struct session *session = xcalloc(1, sizeof(*session));

	*out = session;
	session->options = *options;
	session->engine = new_engine(type, session);
	if (start(session, err) < 0) {
		if (!options->command_pid)
			launch_abort(&session->launch);
		return err->code;
	}
	throttling_read(&session->reader.tracker.throttling, true);
	vec_for_each(cgroup, &session->reader.tracker.throttling.cgroups)
		cgroup->first = cgroup->last;
	pause_collector_start(session->context.pauses);
	session->start_ns = session->window_start_ns = now_ns();
	session->outage_taken_ns = session_outage_ns(session);
	session->info.event = options->event;
	session->info.start_unix_ns = clock_ns(CLOCK_REALTIME);
	session->info.period_ns = session->timers.period_ns;
	session->info.sample_bytes = options->sample_bytes;
	session->info.older_ns = options->older_ns;
	session->info.min_wait_ns = options->min_wait_ns;
	return 0;
}
