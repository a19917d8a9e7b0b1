/*
 * The probes on each traced process. Any thread may use this without blocking: each set of probes
 * has a strand that brings it to the state that is wanted.
 */
#pragma once

#include "daemon/capture/leaks/governor.h"
#include "daemon/capture/leaks/plans.h"

struct probes;

struct probes *probes_new(const struct uprobes *uprobes, struct collector *collector);

/* Probes @file in @pid, and returns whether that is new. The probes survive an exec. */
bool probes_add(struct probes *probes, u32 pid, struct file *file, const struct plan *plan);
void probes_remove(struct probes *probes, u32 pid);
/* Attaches the probes of @pid anew, to a thread that is alive, and then drops the old ones. */
void probes_renew(struct probes *probes, u32 pid);

/* It is TRACE_NOTHING at first. */
void probes_set_level(struct probes *probes, enum trace_level level);
/* Waits until all that is wanted is attached. */
void probes_settle(struct probes *probes, u64 timeout_ns);
/* Freezes the ledger, and removes all. Nothing is attached afterwards. */
void probes_stop(struct probes *probes);
