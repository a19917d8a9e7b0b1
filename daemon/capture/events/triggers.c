#include "daemon/capture/events/triggers.h"

#include <bpf/bpf.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/log.h"
#include "daemon/capture/events/thinning.h"
#include "daemon/capture/leaks/governor.h"
#include "daemon/capture/leaks/traps_x86.h"
#include "symbolizer/hotspot/probe_sites.h"

#define TICK_NS (50 * NS_PER_MS)
#define FIRST_WAIT_STRIDE_NS NS_PER_MS
#define MIN_WAIT_STRIDE_NS (200 * NS_PER_US)
#define MAX_WAIT_STRIDE_NS (10 * NS_PER_S)
#define MAX_ALLOCATION_STRIDE_BYTES (1U << 31)
#define SWEEP_PERIOD_NS (250 * NS_PER_MS)
/* With many tasks on the host, sweeps are further apart: so many times what one takes. */
#define SWEEP_REST_FACTOR 500
#define MAX_REFUSALS 8
#define UNSEEN_TLAB_RATIO 5
#define REPORT_PERIOD_NS (5 * NS_PER_S)

struct refusal {
	u32 pid;
	char *text;
};

struct triggers {
	const struct capture_options *options;
	struct uprobes uprobes;
	struct mixstack_bpf *bpf;
	struct collector *collector;
	u32 trap_ns[2]; /* by whether the instruction is emulated */
	bool wants_probes;

	struct thinning thinning;
	struct governor governor;
	u64 walking_ns, described_paused_ns;
	u64 next_sweep_ns, next_report_ns;
	u32 swept_target_count;
	bool was_thinned;
	struct safepoint_info safepoints;

	pthread_mutex_t lock;
	u32 jvm_count;
	struct error failure;	      /* the latest */
	VEC(struct refusal) refusals; /* of the JVMs that are still there */
};

int triggers_new(const struct capture_options *options, const struct uprobes *uprobes,
		 struct collector *collector, struct triggers **out, struct error *err)
{
	SCOPED(free) struct triggers *triggers = xcalloc(1, sizeof(*triggers));

	*triggers = (struct triggers){ .options = options,
				       .uprobes = *uprobes,
				       .bpf = uprobes->bpf,
				       .collector = collector,
				       .wants_probes = event_uses_jvm_probes(options->event),
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	for (int is_emulated = 0; triggers->wants_probes && is_emulated < 2; is_emulated++)
		if (traps_measure_entry(uprobes, uprobes->bpf->progs.on_jvm_probe, is_emulated,
					&triggers->trap_ns[is_emulated], err) < 0)
			return err->code;
	*out = MOVE(triggers);
	return 0;
}

static void sweep(struct triggers *triggers, enum sweep_kind kind)
{
	u64 begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char nothing;

	if (!event_uses_waits(triggers->options->event))
		return;

	SCOPED(fd) int fd = bpf_iter_create(bpf_link__fd(triggers->bpf->links.on_sweep));

	triggers->bpf->bss->sweep_kind = kind;
	triggers->bpf->bss->waits_were_passed_over = false;
	if (fd < 0 || read(fd, &nothing, sizeof(nothing)) < 0)
		collector_warn(triggers->collector, "threads that sleep for long are missing: %m");

	u64 rest_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns) * SWEEP_REST_FACTOR;

	/* A sweep may take a stack from each thread, as a stride does. */
	triggers->next_sweep_ns =
		now_ns() + MAX(MAX(SWEEP_PERIOD_NS, triggers->thinning.stride), rest_ns);
	if (kind != SWEEP_STACKS)
		triggers->next_report_ns = now_ns() + REPORT_PERIOD_NS;
}

static void set_stride(const struct triggers *triggers, u64 stride)
{
	if (triggers->options->event == EVENT_ALLOC)
		triggers->bpf->bss->allocation_stride_bytes = stride;
	else
		triggers->bpf->bss->wait_stride_ns = stride;
}

void triggers_start(struct triggers *triggers)
{
	const struct capture_options *options = triggers->options;
	u64 now = now_ns();

	/* Sampling does not save a probe's traps, which get the other half of the budget. */
	if (options->event == EVENT_ALLOC)
		triggers->thinning =
			(struct thinning){ options->budget / 2, options->sample_bytes,
					   options->sample_bytes, MAX_ALLOCATION_STRIDE_BYTES,
					   .time_ns = now };
	else if (event_uses_waits(options->event) && options->budget)
		triggers->thinning =
			(struct thinning){ options->budget, FIRST_WAIT_STRIDE_NS,
					   MIN_WAIT_STRIDE_NS, MAX_WAIT_STRIDE_NS, .time_ns = now };
	set_stride(triggers, triggers->thinning.stride);
	governor_init(&triggers->governor, triggers->wants_probes ? options->budget : 0, now);
	triggers->bpf->bss->triggers_are_live = true;
	sweep(triggers, SWEEP_TIMES);
}

u64 triggers_probe_ns(const struct triggers *triggers)
{
	return triggers->bpf->bss->jvm_probe_ns;
}

static void govern(struct triggers *triggers, u64 now)
{
	/* The timer's walks follow -i. In this order, the difference can't fall below zero. */
	u64 ticks_ns = __atomic_load_n(&triggers->bpf->bss->tick_walking_ns, __ATOMIC_ACQUIRE);
	u64 walking_ns = MAX(triggers->bpf->bss->walking_ns - ticks_ns, triggers->walking_ns);
	u64 spent_ns = triggers_probe_ns(triggers) + walking_ns;
	enum trace_level level = governor_step(&triggers->governor, now,
					       &(struct meter){ spent_ns, .freeing_ns = spent_ns });

	triggers->walking_ns = walking_ns;
	/* A pause would read as a low cost. */
	if (triggers->wants_probes || !event_uses_jvm_probes(triggers->options->event))
		set_stride(triggers, thinning_step(&triggers->thinning, now, walking_ns));
	__atomic_store_n(&triggers->wants_probes,
			 event_uses_jvm_probes(triggers->options->event) && level == TRACE_ALL,
			 __ATOMIC_RELAXED);
}

void triggers_tick(struct triggers *triggers, u32 target_count)
{
	bool has_passed_over = triggers->bpf->bss->waits_were_passed_over;
	u64 now = now_ns();

	if (!triggers->bpf->bss->triggers_are_live || now < triggers->governor.time_ns + TICK_NS)
		return;
	govern(triggers, now);
	triggers->was_thinned |= has_passed_over;
	if (now >= triggers->next_report_ns ||
	    (now >= triggers->next_sweep_ns &&
	     (has_passed_over || target_count != triggers->swept_target_count))) {
		triggers->swept_target_count = target_count;
		sweep(triggers, now >= triggers->next_report_ns ? SWEEP_TIMES : SWEEP_STACKS);
	}
}

static void warn_of_unseen_tlabs(struct triggers *triggers)
{
	u64 unseen =
		__atomic_exchange_n(&triggers->bpf->bss->first_tlab_bytes, 0, __ATOMIC_RELAXED);
	u64 seen = __atomic_exchange_n(&triggers->bpf->bss->weighed_bytes, 0, __ATOMIC_RELAXED);

	if (unseen > seen / UNSEEN_TLAB_RATIO)
		collector_warn(
			triggers->collector,
			"the totals may be well short: what a thread allocates shows only as it "
			"uses up a TLAB, which short-lived and quiet threads don't");
}

void triggers_flush(struct triggers *triggers)
{
	if (triggers->was_thinned || triggers->bpf->bss->waits_were_passed_over)
		collector_warn(
			triggers->collector,
			"frequent waits were sampled: each thread's time is measured, but its "
			"split between stacks is an estimate (--budget off takes all)");
	triggers->was_thinned = false;
	warn_of_unseen_tlabs(triggers);
	sweep(triggers, SWEEP_ALL);
}

void triggers_stop(struct triggers *triggers)
{
	triggers_flush(triggers);
	govern(triggers, now_ns());
	triggers->bpf->bss->triggers_are_live = false;
	__atomic_store_n(&triggers->wants_probes, false, __ATOMIC_RELAXED);
	log_debug("%s hits of probes in JVMs took %s",
		  text_count(triggers->bpf->bss->jvm_probe_hits).text,
		  text_duration(triggers_probe_ns(triggers)).text);
}

void triggers_take_safepoint(struct triggers *triggers, const struct safepoint_record *record)
{
	safepoints_add(&triggers->safepoints,
		       &(struct safepoint_info){ 1, record->delay_ns, { record->delay_ns } });
}

void triggers_describe(struct triggers *triggers, struct profile *profile)
{
	const u64 *level_ns = triggers->governor.level_ns;
	u64 paused_ns = level_ns[TRACE_FREES] + level_ns[TRACE_NOTHING];

	profile_info(profile)->safepoints = triggers->safepoints;
	profile_info(profile)->paused_ns = paused_ns - triggers->described_paused_ns;
	triggers->safepoints = (struct safepoint_info){ 0 };
	triggers->described_paused_ns = paused_ns;

	LOCKED(&triggers->lock);
	vec_for_each(refusal, &triggers->refusals)
		profile_add_note(profile, refusal->text);
}

void triggers_forget_jvm(struct triggers *triggers, u32 pid)
{
	LOCKED(&triggers->lock);

	for (size_t i = triggers->refusals.count; i-- > 0;) {
		struct refusal *refusal = &triggers->refusals.items[i];

		if (refusal->pid != pid)
			continue;
		free(refusal->text);
		*refusal = triggers->refusals.items[--triggers->refusals.count];
	}
}

static void count_jvm(struct triggers *triggers, u32 pid, const struct error *failure)
{
	const char *event = event_type(triggers->options->event)->name;
	LOCKED(&triggers->lock);

	if (!failure) {
		triggers->jvm_count++;
		return;
	}
	error_set(&triggers->failure, failure->code, "-e %s can't be had from pid %u: %.900s",
		  event, pid, failure->text);
	if (triggers->refusals.count < MAX_REFUSALS)
		vec_push(&triggers->refusals, { pid, xstrdup(triggers->failure.text) });
	/* With one target, the capture fails with that text. */
	if (triggers->options->pids.count != 1)
		collector_warn(triggers->collector, "%s", triggers->failure.text);
}

int triggers_check(struct triggers *triggers, const char *target, struct error *err)
{
	enum profile_event event = triggers->options->event;
	LOCKED(&triggers->lock);

	if (triggers->jvm_count || (event != EVENT_LOCK && !event_uses_jvm_probes(event)))
		return 0;
	*err = triggers->failure;
	return err->code
		       ?: error_set(
				  err, -ENOENT,
				  "-e %s needs a HotSpot JVM, and none was found in %s (`mixstack "
				  "ps` lists JVMs)",
				  event_type(event)->name, target);
}

bool triggers_want_probes(const struct triggers *triggers)
{
	return __atomic_load_n(&triggers->wants_probes, __ATOMIC_RELAXED);
}

static int attach(const struct triggers *triggers, u32 pid, const struct module *libjvm,
		  uprobe_links *links, struct error *err)
{
	struct jvm_site sites[JVM_SITES_PER_EVENT];

	if ((triggers->options->event == EVENT_ALLOC ? jvm_allocation_sites
						     : jvm_safepoint_sites)(libjvm, sites, err) < 0)
		return err->code;
	for (const struct jvm_site *site = sites; site < sites + ARRAY_SIZE(sites); site++) {
		union jvm_probe_cookie cookie = { 0 };

		cookie.kind = site->kind;
		cookie.size_is_second = site->size_is_second;
		cookie.trap_ns = triggers->trap_ns[site->is_emulated];
		if (uprobes_attach_one(triggers->bpf->progs.on_jvm_probe, libjvm->fd,
				       target_live_thread(pid) ?: pid, site->file_offset,
				       cookie.value, links, err) < 0)
			return err->code;
	}
	return 0;
}

bool triggers_probe_jvm(struct triggers *triggers, u32 pid, const struct module *libjvm,
			bool is_wanted, uprobe_links *links)
{
	struct error err;
	int result = is_wanted && !links->count ? attach(triggers, pid, libjvm, links, &err) : 0;

	if (!is_wanted || result < 0)
		uprobes_detach(&triggers->uprobes, links, false);
	if (is_wanted && result != -ESRCH)
		count_jvm(triggers, pid, result < 0 ? &err : NULL);
	return result == 0;
}

void triggers_add_jvm(struct triggers *triggers, u32 pid, const struct jvm *jvm)
{
	const struct hotspot_layout *layout = jvm_layout(jvm);
	enum profile_event event = triggers->options->event;
	struct error err;

	error_set(&err, -ENOTSUP, "the threads of HotSpot %s can't be read (use OpenJDK 8 to 25)",
		  jvm_version(jvm));
	if (event == EVENT_LOCK)
		count_jvm(triggers, pid,
			  layout->thread.tls && layout->object.park_blocker ? NULL : &err);
	else if (event == EVENT_TTSP && !(layout->thread.tls && layout->thread.state))
		collector_warn(triggers->collector, "pid %u gets no stacks: %s", pid, err.text);
	else if (event == EVENT_ALLOC && jvm_allocates_unseen(jvm))
		collector_warn(
			triggers->collector,
			"pid %u is JDK 8 without G1, so most of what its cold code allocates is "
			"missing: only code that C2 has compiled calls the JVM for memory",
			pid);
	if (event_uses_waits(event) && jvm_has_virtual_threads(jvm))
		collector_warn(triggers->collector,
			       "pid %u has virtual threads, whose waits are missing unless they "
			       "are pinned to their carriers",
			       pid);
}

bool triggers_still_waits(const struct triggers *triggers, u64 id)
{
	struct thread_wait wait;
	u32 thread = wait_thread(id);

	return bpf_map_lookup_elem(bpf_map__fd(triggers->bpf->maps.thread_waits), &thread, &wait) ==
		       0 &&
	       wait.id == id && wait.since_ns;
}
