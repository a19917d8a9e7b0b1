/*
 * What the engines with uprobes in libjvm share: they attach the probes to each JVM, take them out
 * while the budget is spent, and keep the guard's heartbeat going.
 */
#pragma once

#include "common/privileges.h"
#include "daemon/engines/jvm/availability.h"
#include "daemon/engines/probes/governor.h"
#include "daemon/engines/probes/uprobes.h"
#include "symbolizer/hotspot/probe_sites.h"

#define DEFAULT_JVM_PROBE_BUDGET 0.02

typedef int site_finder(const struct module *libjvm, struct jvm_site sites[JVM_SITES_PER_EVENT],
			struct error *err);

/* The first member of such an engine's state. */
struct probe_engine {
	struct engine engine;
	site_finder *find_sites;
	/* May be NULL. At each step of the budget with the probes in, it gets the time in walks. */
	void (*adjust_stride)(struct probe_engine *probes, u64 now, u64 walking_ns);
	struct uprobes uprobes;
	u32 trap_ns[2]; /* by whether the instruction is emulated */
	struct availability availability;

	/* Only the main thread writes these. */
	_Atomic bool is_within_budget, guard_is_out;
	struct governor governor;
	u64 walking_ns, described_paused_ns;
};

/* The probes in one process. */
struct jvm_probes {
	uprobe_links links;
	bool have_failed;
	bool were_wanted; /* only the main thread's */
};

void probe_engine_configure(struct mixstack_bpf *bpf);
/* Measures what a trap costs on this host. */
int probe_engine_init(struct engine *engine, site_finder *find_sites, struct error *err);
int probe_engine_prepare(struct engine *engine, bool is_read, struct error *err);
void probe_engine_start(struct engine *engine, u64 now);
/* Returns whether a step of the budget was due. */
bool probe_engine_tick(struct engine *engine, u64 now);
void probe_engine_stop(struct engine *engine);
void probe_engine_describe(struct engine *engine, struct profile *profile);
void probe_engine_add_progress(struct engine *engine, struct session_progress *progress);
int probe_engine_check(struct engine *engine, struct error *err);
void probe_engine_on_jvm_obstacle(struct process *process, const char *obstacle);

void jvm_probes_init(struct jvm_probes *probes, const struct process *process);
bool jvm_probes_update_is_due(struct jvm_probes *probes, const struct process *process);
/* Attaches or detaches them, as the budget and the guard allow. This can block. */
void jvm_probes_update(struct jvm_probes *probes, const struct process *process);
void jvm_probes_clear(struct jvm_probes *probes, const struct process *process);

/* The part of a struct engine_type that is the same for all such engines. */
#define PROBE_ENGINE_COMMON                                                         \
	.default_budget = DEFAULT_JVM_PROBE_BUDGET, .privileges = PRIVILEGES_PROBE, \
	.awaits_files = true, .polls_jvms = true, .needs_jvms = true,               \
	.prepare = probe_engine_prepare, .close = guard_end,                        \
	.add_progress = probe_engine_add_progress, .outage_ns = guard_outage_ns,    \
	.check = probe_engine_check, .on_jvm_obstacle = probe_engine_on_jvm_obstacle
