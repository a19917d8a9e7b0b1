#include "daemon/capture/programs.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>

#include "common/lock.h"
#include "common/log.h"
#include "daemon/capture/host.h"
#include "daemon/capture/timers.h"

#define MIN_RING_BYTES (4ULL << 20)
#define PROBE_RING_BYTES (16ULL << 20)
#define EVENT_RING_BYTES (8ULL << 20)
#define MAX_RING_BYTES (128ULL << 20)
/* The ring holds this long a run of ordinary stacks from every CPU. */
#define RING_SPAN_NS (500 * NS_PER_MS)
#define ORDINARY_SAMPLE_BYTES 1536
#define SPARE_PROBE_SLOTS 8
/* Past these, a process is still profiled, but the daemon walks its stacks from copies. */
#define WALKED_CHILDREN 2048
#define WALKED_PER_PID 4

DEFINE_SCOPED(bpf, struct mixstack_bpf *, mixstack_bpf__destroy)

static int print_library_message(enum libbpf_print_level level, const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && log_is_verbose() ? vfprintf(stderr, format, args) : 0;
}

static u32 ring_bytes(const struct capture_options *options, u32 cpus)
{
	u64 wanted = event_uses_timers(options->event) && options->event != EVENT_TTSP
			     ? RING_SPAN_NS / options->interval_ns * cpus * ORDINARY_SAMPLE_BYTES
			     : 0;
	u64 size = options->event == EVENT_LEAKS ? PROBE_RING_BYTES
		   : options->event == EVENT_CPU ? MIN_RING_BYTES
						 : EVENT_RING_BYTES;

	while (size < MIN(wanted, MAX_RING_BYTES))
		size *= 2;
	return size;
}

static void choose_probe_programs(struct mixstack_bpf *bpf, bool is_wanted, enum link_kind kind)
{
	struct bpf_program *const programs[] = { bpf->progs.on_allocator_entry,
						 bpf->progs.on_allocator_return,
						 bpf->progs.on_allocator_session };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		bool is_session = programs[i] == bpf->progs.on_allocator_session;

		bpf_program__set_expected_attach_type(programs[i], (int)kind);
		bpf_program__set_autoload(programs[i],
					  is_wanted && is_session == (kind == LINK_SESSION));
	}
}

static void configure_events(struct mixstack_bpf *bpf, const struct capture_options *options,
			     u32 processes)
{
	enum profile_event event = options->event;

	bpf->rodata->tick_value = event == EVENT_CPU ? 1 : timers_period_ns(options->interval_ns);
	bpf->rodata->ticks_are_for_safepoints = event == EVENT_TTSP;
	bpf->rodata->waits_are_for_locks = event == EVENT_LOCK;
	bpf->rodata->serials_are_sent =
		event == EVENT_LOCK || event == EVENT_TTSP || event == EVENT_ALLOC;
	bpf->rodata->min_wait_ns = options->min_wait_ns;
	if (event_uses_waits(event))
		bpf_map__set_max_entries(bpf->maps.thread_waits, MAX_WAITING_THREADS);
	if (event == EVENT_ALLOC)
		bpf_map__set_max_entries(bpf->maps.tlab_states, MAX_ALLOCATING_THREADS);
	if (event == EVENT_TTSP)
		bpf_map__set_max_entries(bpf->maps.pending_safepoints,
					 MAX(processes, WALKED_CHILDREN));
	bpf_program__set_autoload(bpf->progs.on_cpu_tick, event_uses_timers(event));
	bpf_program__set_autoload(bpf->progs.on_switch, event_uses_waits(event));
	bpf_program__set_autoload(bpf->progs.on_sweep, event_uses_waits(event));
	/* A lock's waits are not split, so they need no time of waking. */
	bpf_program__set_autoload(bpf->progs.on_wakeup,
				  event_uses_waits(event) && event != EVENT_LOCK);
	bpf_program__set_autoload(bpf->progs.on_jvm_probe, event_uses_jvm_probes(event));
}

static void configure(struct mixstack_bpf *bpf, const struct capture_options *options)
{
	u32 cpus = MAX(libbpf_num_possible_cpus(), 1);
	bool is_leaks = options->event == EVENT_LEAKS;
	bool is_open_ended = !options->pids.count;
	u32 walked = is_open_ended ? WALKED_CHILDREN : options->pids.count * WALKED_PER_PID;

	bpf->rodata->cpu_count = cpus;
	bpf->rodata->pid_namespace = host_pid_namespace();
	bpf->rodata->watch_strangers = capture_options_sample_all(options);
	bpf->rodata->stacks_are_hashed = is_leaks;
	bpf->rodata->sample_bytes = options->sample_bytes;
	bpf->rodata->stacks_are_per_thread = options->per_thread;
	bpf_map__set_max_entries(bpf->maps.records, ring_bytes(options, cpus));
	bpf_map__set_max_entries(bpf->maps.watches, is_open_ended ? MAX_PROCESSES : walked);
	bpf_map__set_max_entries(bpf->maps.walk_targets, walked);
	bpf_map__set_max_entries(bpf->maps.mapping_chunks,
				 is_open_ended ? 2 * walked : walked * MAX_MAPPING_CHUNKS);
	bpf_map__set_max_entries(bpf->maps.walks,
				 options->event == EVENT_CPU ? cpus : 2 * cpus + SPARE_PROBE_SLOTS);
	if (is_leaks) {
		bpf_map__set_max_entries(bpf->maps.ledger_blocks, LEDGER_MAX_BLOCKS);
		bpf_map__set_max_entries(bpf->maps.ledger_stacks, LEDGER_MAX_STACKS);
		bpf_map__set_max_entries(bpf->maps.pending_calls, LEDGER_MAX_THREADS);
	}
	bpf_program__set_autoload(bpf->progs.on_thread_exit, is_leaks);
	configure_events(bpf, options, walked);
	choose_probe_programs(bpf, is_leaks, is_leaks ? multi_link_best_kind() : LINK_SINGLE);
}

int programs_load(const struct capture_options *options, struct mixstack_bpf **out,
		  struct error *err)
{
	struct utsname host;

	libbpf_set_print(print_library_message);
	if (host_check(options->allow_unsafe_kernel, err) < 0)
		return err->code;

	SCOPED(bpf) struct mixstack_bpf *bpf = mixstack_bpf__open();
	if (!bpf)
		return error_errno(err, "open the BPF programs");
	configure(bpf, options);

	int result = mixstack_bpf__load(bpf) ?: mixstack_bpf__attach(bpf);

	if (result < 0) {
		uname(&host);
		return error_set(err, -ENOTSUP,
				 "Linux %s refused the BPF programs: %s (5.17 or later "
				 "is needed; --verbose shows the verifier's log)",
				 host.release, strerror(-result));
	}
	*out = MOVE(bpf);
	return 0;
}

enum link_kind programs_link_kind(const struct mixstack_bpf *bpf)
{
	return (int)bpf_program__expected_attach_type(bpf->progs.on_allocator_entry);
}

static int load_twin(const struct mixstack_bpf *bpf, struct mixstack_bpf **out, struct error *err)
{
	SCOPED(bpf) struct mixstack_bpf *twin = mixstack_bpf__open();
	struct bpf_program *program;
	struct bpf_map *map;

	if (!twin)
		return error_errno(err, "open the BPF programs");
	bpf_object__for_each_map(map, twin->obj)
		if (bpf_map__reuse_fd(
			    map, bpf_object__find_map_fd_by_name(bpf->obj, bpf_map__name(map))) < 0)
			return error_errno(err, "share the BPF map %s", bpf_map__name(map));
	bpf_object__for_each_program(program, twin->obj)
		bpf_program__set_autoload(program, false);
	choose_probe_programs(twin, true, LINK_SINGLE);
	if (bpf_object__load(twin->obj) < 0)
		return error_errno(err, "load the BPF programs");
	*out = MOVE(twin);
	return 0;
}

int programs_for_single_links(struct mixstack_bpf *bpf, struct mixstack_bpf **out,
			      struct error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct mixstack_bpf *original, *twin;
	LOCKED(&lock);

	*out = bpf;
	if (programs_link_kind(bpf) == LINK_SINGLE)
		return 0;
	if (original != bpf && load_twin(bpf, &twin, err) < 0)
		return err->code;
	original = bpf;
	*out = twin;
	return 0;
}

u64 programs_map_bytes(const struct mixstack_bpf *bpf)
{
	struct bpf_map *map;
	u64 total = 0;

	bpf_object__for_each_map(map, bpf->obj) {
		SCOPED(free) char *path = xasprintf("/proc/self/fdinfo/%d", bpf_map__fd(map));
		SCOPED(file) FILE *info = fopen(path, "re");
		char line[256];
		u64 bytes;

		while (info && fgets(line, sizeof(line), info))
			total += sscanf(line, "memlock: %llu", &bytes) == 1 ? bytes : 0;
	}
	return total;
}

int programs_watch(struct mixstack_bpf *bpf, u32 pid, u32 flags, u32 *serial, struct error *err)
{
	struct watch watch = {
		.serial = __atomic_add_fetch(&bpf->bss->last_serial, 1, __ATOMIC_RELAXED),
		.flags = flags,
	};

	if (bpf_map_update_elem(bpf_map__fd(bpf->maps.watches), &pid, &watch, BPF_ANY) < 0)
		return error_errno(err, "watch pid %u", pid);
	*serial = watch.serial;
	return 0;
}

void programs_unwatch(struct mixstack_bpf *bpf, u32 pid)
{
	bpf_map_delete_elem(bpf_map__fd(bpf->maps.watches), &pid);
}

u32 programs_serial(const struct mixstack_bpf *bpf, u32 pid)
{
	struct watch watch = { 0 };

	bpf_map_lookup_elem(bpf_map__fd(bpf->maps.watches), &pid, &watch);
	return watch.serial;
}
