/*
 * Runs what the events beyond CPU and leaks need: sweeps of sleeping threads, probes in each JVM,
 * and the budget. Workers may call the last five functions, and only the ring's reader the others.
 */
#pragma once

#include "daemon/capture/collector.h"
#include "daemon/capture/leaks/uprobes.h"
#include "symbolizer/hotspot/jvm.h"

struct triggers;

/* @options must outlive it. */
int triggers_new(const struct capture_options *options, const struct uprobes *uprobes,
		 struct collector *collector, struct triggers **out, struct error *err);

void triggers_start(struct triggers *triggers);
/* To be called every 100 ms or so. @target_count changes when there are new targets. */
void triggers_tick(struct triggers *triggers, u32 target_count);
/* Has the waits that are under way sent up to now. */
void triggers_flush(struct triggers *triggers);
void triggers_stop(struct triggers *triggers);

void triggers_take_safepoint(struct triggers *triggers, const struct safepoint_record *record);
/* Adds to @profile what has happened since the last call, beside the stacks. */
void triggers_describe(struct triggers *triggers, struct profile *profile);
/* The time in traps. */
u64 triggers_probe_ns(const struct triggers *triggers);
/* Fails, saying why, if the event needs a JVM and none could give it. */
int triggers_check(struct triggers *triggers, const char *target, struct error *err);

bool triggers_want_probes(const struct triggers *triggers);
/* Attaches or detaches a JVM's probes. This can block. False if it is of no use to call again. */
bool triggers_probe_jvm(struct triggers *triggers, u32 pid, const struct module *libjvm,
			bool is_wanted, uprobe_links *links);
void triggers_add_jvm(struct triggers *triggers, u32 pid, const struct jvm *jvm);
void triggers_forget_jvm(struct triggers *triggers, u32 pid);
/* Whether the wait with this @id still goes on, so that its thread has not run. */
bool triggers_still_waits(const struct triggers *triggers, u64 id);
