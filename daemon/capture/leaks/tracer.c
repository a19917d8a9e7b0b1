#include "daemon/capture/leaks/tracer.h"

#include <sys/resource.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/log.h"
#include "daemon/capture/leaks/book.h"
#include "daemon/capture/leaks/ledger.h"
#include "daemon/capture/leaks/probes.h"
#include "daemon/capture/leaks/traps_x86.h"

#define PATIENCE_NS (3 * NS_PER_S)
#define MAX_REFRESH_NS NS_PER_S
#define RENEWAL_NS (200 * NS_PER_MS)
/* Frees are watched for this much longer, while the live blocks are marked for limbo. */
#define MARKING_NS (20 * NS_PER_MS)
#define GOVERNOR_NICENESS (-10)

/* Nothing here is freed: its threads run until the program ends. */
struct tracer {
	const struct capture_options *options;
	struct mixstack_bpf *bpf;
	struct collector *collector;
	/* Each has workers of its own, since a report need not wait for probes to go. */
	struct uprobes uprobes;
	struct workers *readers;
	struct plans *plans;
	struct probes *probes;
	struct book *book;
	bool keeps_returns;
	const char *first_allocator;

	/* Held while blocks go into limbo, which a report must not see half done. */
	pthread_mutex_t doubt_lock;
	bool must_doubt;
	u64 missed_ns; /* when a free last went unseen with no warning */

	pthread_mutex_t lock;
	struct governor governor;
	u64 start_ns;
	bool is_stopped;
	VEC(u32) pids_to_renew;
	u64 next_renewal_ns;
	u64 dropped_frees, dropped_unmaps;
};

struct doubting {
	struct job job;
	struct tracer *tracer;
};

int tracer_new(const struct capture_options *options, struct mixstack_bpf *bpf,
	       struct collector *collector, struct tracer **out, struct error *err)
{
	struct tracer *tracer = *out = xcalloc(1, sizeof(*tracer));

	*tracer = (struct tracer){ .options = options,
				   .bpf = bpf,
				   .collector = collector,
				   .uprobes = { bpf, workers_new() },
				   .readers = workers_new() };
	tracer->plans = plans_new(options, collector);
	tracer->probes = probes_new(&tracer->uprobes, collector);
	tracer->book = book_new(bpf, tracer->plans, tracer->readers, collector);
	pthread_mutex_init(&tracer->doubt_lock, NULL);
	pthread_mutex_init(&tracer->lock, NULL);
	tracer->keeps_returns = options->no_return_probes || traps_return_may_kill();
	if (tracer->keeps_returns && !options->no_return_probes)
		collector_warn(collector, TRAPS_SECCOMP_WARNING);
	return traps_measure(&tracer->uprobes, err);
}

void tracer_add_files(struct tracer *tracer, u32 pid, const struct address_space *space)
{
	bool keeps_returns = tracer->keeps_returns || traps_return_upsets(pid);
	u32 serial = programs_serial(tracer->bpf, pid);

	if (!serial)
		return;
	vec_for_each(mapping, &space->mappings) {
		const struct plan *plan =
			mapping->file && file_is_loaded(mapping->file)
				? plans_get(tracer->plans, mapping->file, keeps_returns)
				: NULL;

		if (!plan)
			continue;
		book_estate(tracer->book, pid, serial);
		if (probes_add(tracer->probes, pid, mapping->file, plan) && tracer->start_ns)
			collector_warn(
				tracer->collector,
				"a process or an allocator came after the start, and ran for a "
				"moment before its probes were live, so its first blocks are "
				"missing");

		LOCKED(&tracer->lock);
		tracer->first_allocator = tracer->first_allocator ?: plan->allocator;
	}
}

bool tracer_add_jvm(struct tracer *tracer, u32 pid, u32 serial, const struct jvm *jvm)
{
	u64 begin, end;

	if (!jvm_heap_range(jvm, &begin, &end))
		return false;
	if (!jvm_heap_is_shared(jvm))
		estate_set_heap(book_estate(tracer->book, pid, serial), begin, end);
	return true;
}

const char *tracer_site_name(const struct tracer *tracer, u32 site)
{
	return plans_site_name(tracer->plans, site);
}

/* The caller holds the doubt_lock. */
static void doubt_if_due(struct tracer *tracer)
{
	if (__atomic_exchange_n(&tracer->must_doubt, false, __ATOMIC_SEQ_CST))
		book_doubt_all(tracer->book, __atomic_load_n(&tracer->missed_ns, __ATOMIC_SEQ_CST));
}

static void run_doubting(struct job *job)
{
	SCOPED(free) struct doubting *doubting = (struct doubting *)job;
	LOCKED(&doubting->tracer->doubt_lock);

	doubt_if_due(doubting->tracer);
}

static void start_doubting(struct tracer *tracer)
{
	if (__atomic_exchange_n(&tracer->must_doubt, true, __ATOMIC_SEQ_CST))
		return;

	struct doubting *doubting = xcalloc(1, sizeof(*doubting));

	*doubting = (struct doubting){ .job.run = run_doubting, .tracer = tracer };
	workers_run(tracer->uprobes.workers, &doubting->job);
}

void tracer_take_record(struct tracer *tracer, const void *record, size_t size)
{
	const struct record_header *header = record;

	if (header->type == RECORD_REGION && size >= sizeof(struct region_record)) {
		estate_change_region(book_estate(tracer->book, header->pid, header->serial),
				     record);
	} else if (header->type == RECORD_PROBES_END) {
		probes_renew(tracer->probes, header->pid);
		if (uprobes_outlive(&tracer->uprobes,
				    (struct uprobe_filter){ header->pid, header->tid }))
			return;
		collector_warn(tracer->collector,
			       "the thread of pid %u that the probes followed has exited, so they "
			       "missed some calls",
			       header->pid);
		__atomic_store_n(&tracer->missed_ns, header->time_ns, __ATOMIC_SEQ_CST);
		start_doubting(tracer);
	}
}

/* The kernel takes probes out of the processes that don't want them only when one is detached. */
void tracer_on_stray_child(struct tracer *tracer, u32 parent_pid)
{
	LOCKED(&tracer->lock);

	vec_for_each(pid, &tracer->pids_to_renew)
		if (*pid == parent_pid)
			return;
	vec_push(&tracer->pids_to_renew, parent_pid);
}

void tracer_on_exec(struct tracer *tracer, u32 old_serial)
{
	book_drop_replaced(tracer->book, old_serial);
}

void tracer_on_exit(struct tracer *tracer, u32 pid, bool is_oom_kill)
{
	probes_remove(tracer->probes, pid);
	book_end_process(tracer->book, pid, is_oom_kill);
}

static void check_drops(struct tracer *tracer)
{
	u64 frees = tracer->bpf->bss->drops[DROP_FREE].count;
	u64 unmaps = tracer->bpf->bss->drops[DROP_UNMAP].count;

	if (frees != tracer->dropped_frees)
		__atomic_store_n(&tracer->missed_ns, now_ns(), __ATOMIC_SEQ_CST);
	if (frees != tracer->dropped_frees || unmaps != tracer->dropped_unmaps)
		start_doubting(tracer);
	tracer->dropped_frees = frees;
	tracer->dropped_unmaps = unmaps;
}

static void renew_probes(struct tracer *tracer, u64 time_ns)
{
	if (time_ns < tracer->next_renewal_ns || !tracer->pids_to_renew.count)
		return;
	vec_for_each(pid, &tracer->pids_to_renew)
		probes_renew(tracer->probes, *pid);
	tracer->pids_to_renew.count = 0;
	tracer->next_renewal_ns = time_ns + RENEWAL_NS;
}

static void govern(struct tracer *tracer)
{
	LOCKED(&tracer->lock);
	enum trace_level before = tracer->governor.level;
	u64 time_ns = now_ns();

	if (tracer->is_stopped)
		return;
	check_drops(tracer);
	renew_probes(tracer, time_ns);

	struct meter meter = ledger_meter(tracer->bpf);
	enum trace_level level = governor_step(&tracer->governor, time_ns, &meter);

	if (level == TRACE_NOTHING && before != TRACE_NOTHING)
		start_doubting(tracer);
	if (level != TRACE_NOTHING || time_ns >= tracer->governor.level_since_ns + MARKING_NS)
		probes_set_level(tracer->probes, level);
}

static void *run_governor(void *context)
{
	struct tracer *tracer = context;

	/* A target that keeps every CPU busy must not delay its own relief. Workers inherit this.
	 */
	setpriority(PRIO_PROCESS, gettid(), GOVERNOR_NICENESS);
	for (;;) {
		usleep(GOVERNOR_TICK_NS / NS_PER_US);
		govern(tracer);
	}
	return NULL;
}

static void *run_bookkeeper(void *context)
{
	struct tracer *tracer = context;

	while (!__atomic_load_n(&tracer->is_stopped, __ATOMIC_RELAXED)) {
		u64 wait_ns = book_advance(tracer->book, now_ns() - tracer->start_ns);

		book_refresh(tracer->book, false);
		usleep(MIN(wait_ns, MAX_REFRESH_NS) / NS_PER_US + 1);
	}
	return NULL;
}

static void start_thread(void *(*run)(void *), struct tracer *tracer)
{
	pthread_t thread;

	/* Without the governor, nothing would bound what the probes cost the target. */
	if (pthread_create(&thread, NULL, run, tracer) != 0) {
		log_info("can't start a thread (raise the limit on processes)");
		exit(EXIT_FAILURE);
	}
	pthread_detach(thread);
}

void tracer_start(struct tracer *tracer)
{
	workers_drain(tracer->readers, PATIENCE_NS);
	governor_init(&tracer->governor, tracer->options->budget, now_ns());
	probes_set_level(tracer->probes, TRACE_ALL);
	start_thread(run_governor, tracer);
	probes_settle(tracer->probes, PATIENCE_NS);
	tracer->start_ns = now_ns();
	book_start(tracer->book, tracer->start_ns);
	start_thread(run_bookkeeper, tracer);
}

bool tracer_has_allocator(struct tracer *tracer)
{
	bool has_pairs = tracer->options->pairs.count && !plans_missing_pair(tracer->plans);
	LOCKED(&tracer->lock);

	return tracer->first_allocator || has_pairs;
}

int tracer_check_allocator(struct tracer *tracer, const char *target, bool is_read,
			   struct error *err)
{
	const struct pair *pair = plans_missing_pair(tracer->plans);

	if (pair)
		collector_warn(tracer->collector,
			       "--pair %s:%s is not traced while no file of the target has both "
			       "(each must have a symbol, and no overloads)",
			       pair->alloc_name, pair->free_name);
	if (tracer_has_allocator(tracer))
		return 0;
	if (!is_read)
		return error_set(err, -ETIMEDOUT,
				 "the allocator of %s can't be traced, since its memory or files "
				 "did not answer (look for a hung network or FUSE mount)",
				 target);
	return error_set(
		err, -ENOTSUP,
		"the allocator of %s can't be traced, since none of its files has symbols "
		"for malloc and free (install its debug symbols, or name its functions with "
		"--pair)",
		target);
}

void tracer_stop(struct tracer *tracer)
{
	LOCKED(&tracer->lock);

	probes_stop(tracer->probes);
	tracer->is_stopped = true;
	check_drops(tracer);
}

bool tracer_is_paused(struct tracer *tracer)
{
	LOCKED(&tracer->lock);
	return tracer->governor.level != TRACE_ALL;
}

struct leak_info tracer_progress(struct tracer *tracer)
{
	struct meter meter = ledger_meter(tracer->bpf);
	LOCKED(&tracer->lock);
	const u64 *level_ns = tracer->governor.level_ns;
	struct leak_info info = {
		.calls = meter.calls,
		.allocated_bytes = meter.bytes,
		.probe_ns = meter.spent_ns,
		.tracking_probe_ns = tracer->governor.tracking_spent_ns,
		.budget = tracer->options->budget,
		.paused_ns = level_ns[TRACE_FREES] + level_ns[TRACE_NOTHING],
		.blind_ns = level_ns[TRACE_NOTHING],
	};

	plans_name_used(tracer->plans, tracer->bpf->bss->site_hits, info.allocators,
			sizeof(info.allocators));
	return info;
}

static void add_notes(struct tracer *tracer, struct profile *profile)
{
	if (tracer->bpf->bss->drops[DROP_UNMAP].count)
		profile_add_note(profile,
				 "some unmaps were dropped, so what was live then is unproven");
	if (ledger_meter(tracer->bpf).odd_sizes)
		profile_add_note(profile,
				 "a --pair's size argument is too large to be a size, so such "
				 "blocks count as 1 byte (write ALLOC@N for argument N)");
}

struct profile *tracer_report(struct tracer *tracer, u64 time_ns)
{
	u64 older_ns = tracer->options->older_ns;
	LOCKED(&tracer->doubt_lock);

	doubt_if_due(tracer);
	book_refresh(tracer->book, true);
	if (!workers_drain(tracer->readers, PATIENCE_NS))
		collector_warn(tracer->collector,
			       "a process's memory did not answer, so its mappings "
			       "and resident size are out of date");

	struct profile *profile = collector_copy(tracer->collector);

	profile_info(profile)->leaks = tracer_progress(tracer);
	book_report(tracer->book, profile, time_ns, time_ns - MIN(older_ns, time_ns));
	add_notes(tracer, profile);
	return profile;
}
