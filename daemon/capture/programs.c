#include "daemon/capture/programs.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>

#include "common/log.h"
#include "daemon/capture/host.h"
#include "daemon/capture/timers.h"
#include "include/pause_reading.h"

#define MIN_RING_BYTES (4ULL << 20)
#define MAX_RING_BYTES (128ULL << 20)
/* The ring holds this long a run of ordinary stacks from every CPU. */
#define RING_SPAN_NS (500 * NS_PER_MS)
#define ORDINARY_SAMPLE_BYTES 1536
#define SPARE_PROBE_SLOTS 8
#define WALKED_PER_PID 4
/* BPF follows so many threads that have lately started or named themselves. */
#define RECENT_THREADS 4096

static int print_library_message(enum libbpf_print_level level, const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && log_is_verbose() ? vfprintf(stderr, format, args) : 0;
}

void programs_grow_ring(struct mixstack_bpf *bpf, u64 bytes)
{
	u64 size = bpf_map__max_entries(bpf->maps.records);

	while (size < MIN(bytes, MAX_RING_BYTES))
		size *= 2;
	bpf_map__set_max_entries(bpf->maps.records, size);
}

void programs_grow_ring_for_ticks(struct mixstack_bpf *bpf, u64 interval_ns)
{
	programs_grow_ring(bpf, RING_SPAN_NS / interval_ns * bpf->rodata->cpu_count *
					ORDINARY_SAMPLE_BYTES);
}

/* Every capture follows processes. The other programs load only if they are asked for. */
static void choose_common_programs(struct mixstack_bpf *bpf)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(program, program == bpf->progs.on_fork ||
							   program == bpf->progs.on_exec ||
							   program == bpf->progs.on_exit);
}

static void configure_timers(struct mixstack_bpf *bpf, u64 interval_ns, bool are_wanted)
{
	bpf->rodata->tick_value = timers_period_ns(interval_ns);
	bpf->rodata->tick_period_ns = timers_period_ns(interval_ns);
	bpf->rodata->jiffy_ns = timers_jiffy_ns();
	bpf_program__set_autoload(bpf->progs.on_cpu_tick, are_wanted);
}

static void configure_thread_names(struct mixstack_bpf *bpf, bool are_wanted)
{
	bpf->rodata->threads_are_named = are_wanted;
	bpf_map__set_max_entries(bpf->maps.new_threads, are_wanted ? RECENT_THREADS : 1);
	bpf_map__set_max_entries(bpf->maps.given_names, are_wanted ? RECENT_THREADS : 1);
	bpf_program__set_autoload(bpf->progs.on_new_thread, are_wanted);
	bpf_program__set_autoload(bpf->progs.on_rename, are_wanted);
}

static void configure_pauses(struct mixstack_bpf *bpf, u32 process_count)
{
	bpf_map__set_max_entries(bpf->maps.pause_watches, MIN(process_count, MAX_PAUSE_WATCHES));
	bpf_program__set_autoload(bpf->progs.on_vm_thread, true);
}

static void configure(struct mixstack_bpf *bpf, const struct engine_type *type,
		      const struct capture_options *options)
{
	u32 cpus = MAX(libbpf_num_possible_cpus(), 1);
	bool is_open_ended = !options->pids.count;
	u32 walked = is_open_ended ? MAX_WALKED_PROCESSES : options->pids.count * WALKED_PER_PID;

	bpf->rodata->cpu_count = cpus;
	bpf->rodata->pid_namespace = host_pid_namespace();
	bpf->rodata->watch_strangers =
		type->samples_every_process && capture_options_select_all(options);
	bpf->rodata->sample_bytes = options->sample_bytes;
	bpf_map__set_max_entries(bpf->maps.records, MIN_RING_BYTES);
	bpf_map__set_max_entries(bpf->maps.watches, is_open_ended ? MAX_PROCESSES : walked);
	bpf_map__set_max_entries(bpf->maps.walk_targets, walked);
	bpf_map__set_max_entries(bpf->maps.mapping_chunks,
				 is_open_ended ? 2 * walked : walked * MAX_MAPPING_CHUNKS);
	bpf_map__set_max_entries(bpf->maps.walks, 2 * cpus + SPARE_PROBE_SLOTS);
	choose_common_programs(bpf);
	configure_timers(bpf, options->interval_ns, type->uses_timers);
	configure_thread_names(bpf, options->per_thread);
	configure_pauses(bpf, walked);
	if (type->configure)
		type->configure(bpf, options);
}

int programs_load(const struct engine_type *type, const struct capture_options *options,
		  struct mixstack_bpf **out, struct error *err)
{
	struct utsname host;

	libbpf_set_print(print_library_message);
	if (host_check(options->allow_unsafe_kernel, err) < 0)
		return err->code;

	SCOPED(bpf) struct mixstack_bpf *bpf = mixstack_bpf__open();
	if (!bpf)
		return error_errno(err, "open the BPF programs");
	configure(bpf, type, options);

	int result = mixstack_bpf__load(bpf) ?: mixstack_bpf__attach(bpf);

	if (result < 0) {
		uname(&host);
		return error_set(err, -ENOTSUP,
				 "Linux %s refused the BPF programs: %s (5.17 or later "
				 "is needed; --verbose shows the verifier's log)",
				 host.release, strerror(-result));
	}
	if (type->attach)
		type->attach(bpf);
	*out = MOVE(bpf);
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
