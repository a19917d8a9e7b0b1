/*
 * `-e offcpu` times every wait of a thread, and `-e wall` adds the timer's ticks to that. The
 * triggers are bpf/scheduler.h and bpf/sweep.h. The engine of `-e lock` builds on the same hooks.
 */
#pragma once

#include "daemon/capture/timers.h"
#include "daemon/engines/probes/thinning.h"
#include "daemon/engines/waits/lasting_holders.h"
#include "daemon/engines/waits/process_waits.h"
#include "daemon/engines/waits/resumes.h"
#include "daemon/engines/waits/sweeps.h"

#define DEFAULT_WAIT_BUDGET 0.005

extern const struct engine_type offcpu_engine_type, wall_engine_type;

struct wait_engine {
	struct engine engine;
	struct thinning thinning;
	struct sweeps sweeps;
	u64 stepped_ns; /* when the stride was last set */
	u64 walking_ns; /* by then */
	struct timers holder_timers;
	bool has_jvm; /* set by workers */
	bool timers_run;
};

struct wait_process {
	struct process_waits waits;
	struct lasting_holders holders;
	u64 next_update_ns; /* only the main thread's */
};

void wait_engine_configure(struct mixstack_bpf *bpf, const struct capture_options *options);
int wait_engine_open_events(struct engine *engine, struct error *err);
void wait_engine_start(struct engine *engine);
void wait_engine_tick(struct engine *engine);
void wait_engine_flush(struct engine *engine);
void wait_engine_stop(struct engine *engine);
void wait_engine_await_stacks(struct engine *engine);
void wait_engine_init_process(struct process *process, bool splits_queue);
void wait_engine_clear_process(struct process *process);
bool wait_engine_jvm_update_is_due(struct process *process);
/* Also warns that the waits of virtual threads are missing. A JVM may start one at any time. */
void wait_engine_note_jvm(struct process *process);

/* The part of a struct engine_type that is the same for all three. */
#define WAIT_ENGINE_COMMON                                                                         \
	.process_state_bytes = sizeof(struct wait_process), .default_budget = DEFAULT_WAIT_BUDGET, \
	.awaits_files = true, .polls_jvms = true, .attach = resumes_attach,                        \
	.open_events = wait_engine_open_events, .start = wait_engine_start,                        \
	.tick = wait_engine_tick, .flush = wait_engine_flush, .stop = wait_engine_stop,            \
	.await_stacks = wait_engine_await_stacks,                                                  \
	.jvm_update_is_due = wait_engine_jvm_update_is_due, .update_jvm = wait_engine_note_jvm,    \
	.wants_stack = process_waits_want_stack, .begin_stack = process_waits_name_thread,         \
	.take_stack = process_waits_take_stack
