/*
 * Follows one process's malloc heap over a capture: its censuses, and once frees go unseen, each
 * block that the probes catch. It belongs to that process's queue, and its calls may block.
 */
#pragma once

#include "daemon/capture/collector.h"
#include "daemon/capture/programs.h"
#include "daemon/engines/leaks/growth/replacement.h"
#include "daemon/engines/leaks/live_allocation.h"
#include "symbolizer/hotspot/jvm.h"
#include "target/progress.h"

struct heap_subject {
	struct target *target; /* which spares pages; NULL once the process is gone */
	struct jvm *jvm;       /* or NULL */
	struct progress *progress;
	u64 native_bytes;  /* resident outside a Java heap */
	u32 process_count; /* that share the time for censuses */
	u32 capture_count; /* that divide a budget, and so that time too */
	u64 planned_ns;	   /* the length of the capture; 0 if it has no set end */
};

/* All that a report takes from a heap. */
struct heap_findings {
	struct conclusion conclusion;
	VEC(u64) followed_stacks; /* whose totals in the ledger no longer hold */
	u64 first_pause_ns;	  /* 0 if there was none */
	u64 censuses;
	bool has_died_young, has_growth;
	s64 in_use_growth_bytes, retained_growth_bytes;
	u64 unread_bytes; /* if they are too many to rule out a leak */
};

struct heap_watch;

struct heap_watch *heap_watch_new(const struct mixstack_bpf *bpf, struct collector *collector);
void heap_watch_free(struct heap_watch *watch);

void heap_watch_pause(struct heap_watch *watch, enum lane lane, u64 time_ns);
void heap_watch_resume(struct heap_watch *watch, enum lane lane, u64 time_ns, bool sees_frees);
void heap_watch_hold_back(struct heap_watch *watch, enum lane lane);
void heap_watch_catch(struct heap_watch *watch, const struct ledger_entry *entry);
void heap_watch_take_record(struct heap_watch *watch, const struct block_record *record);
/* Reads the first bytes of the blocks that are new. */
void heap_watch_look(struct heap_watch *watch, const struct heap_subject *subject);
/* Looks at the older blocks that are due. Takes a census if one is due, and steers the probes by
 * it. */
void heap_watch_tend(struct heap_watch *watch, const struct heap_subject *subject);
struct probe_advice heap_watch_advice(const struct heap_watch *watch);
/* Whether it can have anything to say of a process that has ended. */
bool heap_watch_has_evidence(const struct heap_watch *watch);

/*
 * Judges the time up to @end_ns, after one more census if the process lives. @entries are the
 * ledger's blocks, as far as it is still exact.
 */
void heap_watch_conclude(struct heap_watch *watch, const struct heap_subject *subject, u64 end_ns,
			 const struct ledger_entry *entries, size_t count,
			 struct heap_findings *out);
void heap_findings_clear(struct heap_findings *findings);
