#include "daemon/capture/session.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/log.h"
#include "daemon/capture/endings.h"
#include "daemon/capture/launch.h"
#include "daemon/capture/ledger.h"
#include "daemon/capture/preload.h"
#include "daemon/capture/probes.h"
#include "daemon/capture/timers.h"
#include "daemon/capture/tracker.h"

/* BPF wakes us only for what is urgent. The rest is picked up this often. */
#define ROUND_NS (100 * NS_PER_MS)
/* How long the start waits for unwind tables. Stacks that come before theirs wait for them. */
#define PREPARE_NS (600 * NS_PER_MS)
/* Workers that finish nothing for this long are given up on. */
#define PATIENCE_NS (3 * NS_PER_S)

/* Nothing here is freed: workers may be stuck in a target until the program ends. */
struct session {
	struct capture_options options;
	struct profile_info info;
	struct process_context context;
	struct tracker tracker;
	struct ring_buffer *ring;
	struct timers timers;
	struct launch launch;
	struct endings endings;
	int epoll_fd;
	u64 start_ns, round_end_ns;
};

static int take_record(void *context, void *record, size_t size)
{
	struct session *session = context;

	tracker_take_record(&session->tracker, record, size);
	/* A ring that fills as fast as we read must not keep us from waking the workers. */
	return ((const struct record_header *)record)->time_ns > session->round_end_ns ? -EAGAIN
										       : 0;
}

static void read_records(struct session *session)
{
	session->round_end_ns = now_ns();
	ring_buffer__consume(session->ring);
	tracker_catch_up(&session->tracker, session->round_end_ns);
	workers_wake(session->context.workers);
}

static int open_feeds(struct session *session, struct error *err)
{
	struct mixstack_bpf *bpf = session->context.bpf;
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };
	struct changes *changes;

	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	session->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.records), take_record, session, NULL);
	if (!session->ring || epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD,
					bpf_map__fd(bpf->maps.records), &readable) < 0)
		return error_errno(err, "open the ring buffer");
	if (changes_open(session->epoll_fd, &changes, err) < 0)
		return err->code;
	tracker_init(&session->tracker, &session->context, changes);
	return endings_arm(&session->endings, session->epoll_fd, err);
}

static void create_context(struct session *session)
{
	struct process_context *context = &session->context;
	struct rlimit descriptors;

	/* One for each mapped file, each probe and each CPU. */
	getrlimit(RLIMIT_NOFILE, &descriptors);
	descriptors.rlim_cur = descriptors.rlim_max;
	setrlimit(RLIMIT_NOFILE, &descriptors);
	context->workers = workers_new();
	context->files = files_new(context->workers, bpf_map__fd(context->bpf->maps.unwind_tables));
	context->collector = collector_new(session->options.event, session->options.per_thread);
	if (session->options.event == EVENT_LEAKS)
		context->probes = probes_new(context->bpf, context->workers, context->collector);
}

static void read_kernel_symbols(struct process_context *context)
{
	SCOPED(file) FILE *kallsyms = fopen("/proc/kallsyms", "re");
	SCOPED(file) FILE *modules = fopen("/proc/modules", "re");

	context->kernel = kernel_symbols_read(kallsyms, modules);
	if (kernel_symbols_are_hidden(context->kernel))
		collector_warn(
			context->collector,
			"kernel frames have no names, since /proc/kallsyms hides "
			"its addresses (it takes CAP_SYSLOG, and kernel.kptr_restrict below 2)");
}

/* Waits for the workers for as long as they get somewhere. */
static bool drain(struct workers *workers)
{
	u64 finished;

	do {
		finished = workers_finished_jobs(workers);
		if (workers_drain(workers, PATIENCE_NS))
			return true;
	} while (workers_finished_jobs(workers) != finished);
	return false;
}

static int add_selected(struct session *session, struct error *err)
{
	struct selector *selector;

	if (selector_new(session->options.selector_kind, session->options.selector_text, &selector,
			 err) < 0)
		return err->code;
	session->tracker.scout = scout_new(selector, session->context.workers, session->epoll_fd);
	workers_drain(session->context.workers, PATIENCE_NS);
	read_records(session);
	return session->tracker.found_count ? 0 : selector_fail_if_empty(selector, err);
}

static int add_targets(struct session *session, struct error *err)
{
	if (session->options.selector_kind)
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

static int start_sampling(struct session *session, struct error *err)
{
	struct process_context *context = &session->context;
	u64 begin_ns = now_ns();

	read_kernel_symbols(context);
	workers_drain(context->workers, PREPARE_NS - MIN(now_ns() - begin_ns, PREPARE_NS));
	if (timers_start(&session->timers, session->options.interval_ns,
			 bpf_program__fd(context->bpf->progs.on_cpu_tick), err) < 0)
		return err->code;
	return session->launch.pid ? launch_exec(&session->launch, false, err) : 0;
}

static int start_tracing(struct session *session, struct error *err)
{
	struct process_context *context = &session->context;

	if (session->launch.pid && launch_exec(&session->launch, true, err) < 0)
		return err->code;
	read_records(session);
	drain(context->workers);
	if (session->options.pids.count && !probes_attached_count(context->probes))
		return error_set(err, -ENOTSUP,
				 "no allocator that can be traced was found in %s "
				 "(it must use glibc's malloc)",
				 session->info.target);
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
	create_context(session);
	if (open_feeds(session, err) < 0 || add_targets(session, err) < 0)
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
	session->start_ns = now_ns();
	session->info.event = options->event;
	session->info.start_unix_ns = clock_ns(CLOCK_REALTIME);
	session->info.period_ns = session->timers.period_ns;
	session->info.sample_bytes = options->sample_bytes;
	session->info.older_ns = options->older_ns;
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

	for (u64 now; (now = now_ns()) < slice_end_ns;) {
		struct epoll_event events[8];
		int wait_ms =
			(int)((MIN(slice_end_ns - now, ROUND_NS) + NS_PER_MS - 1) / NS_PER_MS);
		int count = epoll_wait(session->epoll_fd, events, ARRAY_SIZE(events), wait_ms);

		for (int i = 0; i < count; i++)
			if (events[i].data.ptr == &session->endings &&
			    endings_have_come(&session->endings))
				return false;
		read_records(session);
	}
	return slice_end_ns != end_ns;
}

struct session_progress session_progress(struct session *session)
{
	return (struct session_progress){
		.elapsed_ns = now_ns() - session->start_ns,
		.totals = collector_totals(session->context.collector),
		.walking_ns = session->context.bpf->bss->walking_ns,
	};
}

static void report_losses(struct process_context *context)
{
	static const char *const reasons[DROP_COUNT] = {
		[DROP_RING_FULL] = "the ring buffer was full",
		[DROP_NO_SCRATCH] = "the kernel had no room for the walk",
		[DROP_TOO_MANY_PROCESSES] = "there were too many processes",
		[DROP_LEDGER_FULL] = "the ledger of blocks was full",
		[DROP_STACKS_FULL] = "the table of stacks was full",
	};
	u64 unnamed = __atomic_load_n(&context->queued_samples, __ATOMIC_RELAXED);

	for (int why = 0; why < DROP_COUNT; why++)
		collector_loss(context->collector, reasons[why],
			       context->bpf->bss->drops[why].value,
			       context->bpf->bss->drops[why].count);
	collector_loss(context->collector, "a process's memory or files did not answer", unnamed,
		       unnamed);
}

static void report_leaks(struct session *session, u64 end_ns)
{
	struct process_context *context = &session->context;
	struct ledger_filter filter = {
		.born_by_ns = session->options.older_ns
				      ? end_ns - MIN(session->options.older_ns, end_ns)
				      : UINT64_MAX,
		.replaced_serials = session->tracker.replaced_serials.items,
		.replaced_count = session->tracker.replaced_serials.count,
	};
	struct error err;

	if (!probes_attached_count(context->probes))
		collector_warn(context->collector,
			       "nothing was traced, since no allocator was found "
			       "(it must be glibc's malloc)");
	if (ledger_report(context->bpf, filter, context->collector, &err) < 0)
		collector_warn(context->collector, "the report is incomplete: %s", err.text);
}

struct profile *session_finish(struct session *session)
{
	struct process_context *context = &session->context;
	u64 end_ns = now_ns();

	timers_stop(&session->timers);
	if (context->probes)
		probes_detach_all(context->probes);
	read_records(session);
	drain(context->workers);
	/* A probe that was running as the ledger froze may have sent one more stack. */
	read_records(session);
	workers_drain(context->workers, ROUND_NS);
	if (context->probes)
		report_leaks(session, end_ns);
	report_losses(context);
	mixstack_bpf__detach(context->bpf);
	ring_buffer__free(session->ring);
	changes_free(session->tracker.changes);

	struct profile *profile = collector_finish(context->collector);

	session->info.duration_ns = end_ns - session->start_ns;
	*profile_info(profile) = session->info;
	return profile;
}

int session_close(struct session *session)
{
	u32 left = tracker_count_others(&session->tracker, session->launch.pid);

	if (session->launch.pid && session->endings.dead_count && left)
		log_info("the command has exited, but %u of its children run on (profile those "
			 "with -p or --name)",
			 left);
	return endings_await_command(&session->endings);
}
