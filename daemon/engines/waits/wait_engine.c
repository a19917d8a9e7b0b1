#include "daemon/engines/waits/wait_engine.h"

#include "common/clock.h"
#include "daemon/engines/probes/meter.h"

/* How soon it is noticed that a JVM has begun to use virtual threads. */
#define JVM_UPDATE_PERIOD_NS NS_PER_S
/* At the end, the ring is read this often while sleepers are named, and for at most so long. */
#define FINAL_ROUND_NS (20 * NS_PER_MS)
#define FINAL_PATIENCE_NS (3 * NS_PER_S)
/* How often a thread that runs is asked whether it holds a lock that others wait for. */
#define HOLDER_TICK_NS (20 * NS_PER_MS)

static const struct strides strides_ns = { .first = NS_PER_MS,
					   .min = 200 * NS_PER_US,
					   .max = 60 * NS_PER_S };

void wait_engine_configure(struct mixstack_bpf *bpf, const struct capture_options *options)
{
	process_waits_configure(bpf, options);
	bpf_map__set_max_entries(bpf->maps.thread_waits, MAX_WAITING_THREADS);
	bpf_program__set_autoload(bpf->progs.on_sweep, true);
	bpf_program__set_autoload(bpf->progs.on_holder_tick, true);
	/* The list of the longest waits names their threads. */
	bpf->rodata->threads_are_named = true;
}

int wait_engine_open_events(struct engine *engine, struct error *err)
{
	return timers_open(&((struct wait_engine *)engine)->holder_timers, HOLDER_TICK_NS,
			   bpf_program__fd(engine->context->bpf->progs.on_holder_tick), err);
}

/* Only a JVM has locks that can be read, so the timers wait for one. */
static void start_holder_timers(struct wait_engine *waits)
{
	if (waits->timers_run || !__atomic_load_n(&waits->has_jvm, __ATOMIC_RELAXED))
		return;
	waits->timers_run = true;
	timers_start(&waits->holder_timers);
}

void wait_engine_start(struct engine *engine)
{
	struct wait_engine *waits = (struct wait_engine *)engine;
	struct mixstack_bpf *bpf = engine->context->bpf;

	waits->stepped_ns = now_ns();
	if (engine->options->budget)
		thinning_init(&waits->thinning, engine->options->budget, strides_ns,
			      waits->stepped_ns);
	bpf->bss->wait_stride_ns = waits->thinning.stride;
	start_holder_timers(waits);
	bpf->bss->triggers_are_live = true;
	sweeps_init(&waits->sweeps, engine);
	sweeps_run(&waits->sweeps, SWEEP_LASTING);
}

static void adjust_stride(struct wait_engine *waits, u64 now)
{
	struct mixstack_bpf *bpf = waits->engine.context->bpf;

	waits->stepped_ns = now;
	waits->walking_ns = meter_walking_ns(bpf, waits->walking_ns);
	bpf->bss->wait_stride_ns = thinning_step(&waits->thinning, now, waits->walking_ns);
}

void wait_engine_tick(struct engine *engine)
{
	struct wait_engine *waits = (struct wait_engine *)engine;
	u64 now = now_ns();

	if (!engine->context->bpf->bss->triggers_are_live ||
	    now < waits->stepped_ns + BUDGET_STEP_NS)
		return;
	adjust_stride(waits, now);
	start_holder_timers(waits);
	sweeps_tick(&waits->sweeps);
}

/* Has the waits that are under way sent up to now. */
static void flush_waits(struct wait_engine *waits)
{
	const struct process_context *context = waits->engine.context;

	sweeps_run(&waits->sweeps, SWEEP_ALL);
	if (!context->bpf->bss->resumes_are_seen && waits->engine.options->budget)
		collector_warn(context->collector,
			       "this kernel has no kprobes, so rare waits among frequent ones may "
			       "get no stack of their own (--budget off takes every stack)");
	if (__atomic_exchange_n(&context->bpf->bss->waits_were_passed_over, false,
				__ATOMIC_RELAXED))
		collector_warn(
			context->collector,
			"frequent waits were sampled: each thread's time is measured, but its "
			"split between stacks is an estimate (--budget off takes every stack)");
}

void wait_engine_flush(struct engine *engine)
{
	flush_waits((struct wait_engine *)engine);
	ring_reader_post(engine->reader);
}

void wait_engine_stop(struct engine *engine)
{
	struct wait_engine *waits = (struct wait_engine *)engine;
	struct mixstack_bpf *bpf = engine->context->bpf;

	bpf->bss->waits_end_ns = now_ns();
	flush_waits(waits);
	adjust_stride(waits, now_ns());
	bpf->bss->triggers_are_live = false;
	timers_stop(&waits->holder_timers);
}

/* Sleepers that wake before they are read send their stacks, which the ring can't hold for long. */
void wait_engine_await_stacks(struct engine *engine)
{
	u64 end_ns = now_ns() + FINAL_PATIENCE_NS;

	while (now_ns() < end_ns && !workers_drain(engine->context->workers, FINAL_ROUND_NS))
		ring_reader_read(engine->reader);
}

bool wait_engine_jvm_update_is_due(struct process *process)
{
	struct wait_process *state = process->engine_state;
	u64 now = now_ns();

	if (now < state->next_update_ns)
		return false;
	state->next_update_ns = now + JVM_UPDATE_PERIOD_NS;
	return true;
}

static bool seek_holder(struct waits *waits, const struct wait_time_record *report,
			const struct stack_record *record)
{
	return lasting_holders_seek(&((struct wait_process *)waits)->holders, &waits->holds, report,
				    record);
}

void wait_engine_init_process(struct process *process, bool splits_queue)
{
	struct wait_process *state = process->engine_state;

	process_waits_init(process, splits_queue);
	state->holders.process = process;
	state->waits.waits.seek_holder = seek_holder;
}

void wait_engine_clear_process(struct process *process)
{
	process_waits_clear(process);
	lasting_holders_clear(&((struct wait_process *)process->engine_state)->holders);
}

void wait_engine_note_jvm(struct process *process)
{
	if (process_jvm(process))
		__atomic_store_n(&((struct wait_engine *)process->context->engine)->has_jvm, true,
				 __ATOMIC_RELAXED);
	if (process_jvm(process) && jvm_has_virtual_threads(process_jvm(process)))
		collector_warn(process->context->collector,
			       "pid %u has virtual threads, whose waits are missing unless they "
			       "are pinned to their carriers",
			       process->target.pid);
}

static void configure_offcpu(struct mixstack_bpf *bpf, const struct capture_options *options)
{
	wait_engine_configure(bpf, options);
	/* The time of waking splits a wait into its blocked part and its part on the run queue. */
	bpf_program__set_autoload(bpf->progs.on_wakeup, true);
}

static void configure_wall(struct mixstack_bpf *bpf, const struct capture_options *options)
{
	configure_offcpu(bpf, options);
	programs_grow_ring_for_ticks(bpf, options->interval_ns);
}

static void process_init(struct process *process)
{
	wait_engine_init_process(process, true);
}

const struct engine_type offcpu_engine_type = {
	WAIT_ENGINE_COMMON,
	.state_bytes = sizeof(struct wait_engine),
	.configure = configure_offcpu,
	.take_record = process_waits_take_record,
	.process_init = process_init,
	.process_clear = wait_engine_clear_process,
	.on_jvm_found = wait_engine_note_jvm,
};

const struct engine_type wall_engine_type = {
	WAIT_ENGINE_COMMON,
	.state_bytes = sizeof(struct wait_engine),
	.uses_timers = true,
	.configure = configure_wall,
	.take_record = process_waits_take_record,
	.process_init = process_init,
	.process_clear = wait_engine_clear_process,
	.on_jvm_found = wait_engine_note_jvm,
};
