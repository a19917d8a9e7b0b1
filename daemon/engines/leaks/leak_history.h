/*
 * Keeps each raw stack's live bytes over time, and makes the report from them. The series have a
 * fixed number of points, whose step doubles as the capture goes on. Any thread may use this.
 */
#pragma once

#include "daemon/engines/leaks/process_memory.h"
#include "daemon/engines/leaks/plans.h"

struct leak_history;

struct leak_history *leak_history_new(const struct capture_options *options,
				      const struct mixstack_bpf *bpf, struct plans *plans,
				      struct workers *workers, struct collector *collector);

/* The probes are live, so series and growth count from here. */
void leak_history_start(struct leak_history *history, u64 time_ns);

/* The memory of an address space, made now if it has none. It is never freed. */
struct process_memory *leak_history_memory_of(struct leak_history *history, u32 pid, u32 serial);
/* What a process held when it died stays in the report, but not what an exec replaced. */
void leak_history_end_process(struct leak_history *history, u32 pid, bool is_oom_kill);
void leak_history_drop_replaced(struct leak_history *history, u32 serial);

/*
 * Frees went unseen with no warning, up to @missed_ns. The ledger's blocks and the mappings from
 * before count as lost, and their stacks are judged by what follows.
 */
void leak_history_invalidate_all(struct leak_history *history, u64 missed_ns);
/*
 * From @time_ns on, the calls of this @kind in @pid are not seen, or are seen again. A burst lasts
 * from a resume to the next pause. Where the kernel can't take several probes out at once, a burst
 * may not @see_frees. These never block.
 */
void leak_history_pause(struct leak_history *history, u32 pid, enum traced_kind kind, u64 time_ns);
void leak_history_resume(struct leak_history *history, u32 pid, enum traced_kind kind, u64 time_ns,
			 bool see_frees);
/* The last burst saw fewer calls than the process makes in such a time. */
void leak_history_hold_back(struct leak_history *history, u32 pid, enum traced_kind kind);
struct probe_advice leak_history_advice(struct leak_history *history, u32 pid);
/* It never blocks. */
void leak_history_take_block(struct leak_history *history, const struct block_record *record);
/* Has each process's memory brought up to date. */
void leak_history_refresh(struct leak_history *history, bool at_once);
/* Takes the series' points that are due, and gives how long it is to the next. */
u64 leak_history_advance(struct leak_history *history);

/* Adds to @profile what was born by @born_by_ns and is live at @time_ns, with its trends. */
void leak_history_report(struct leak_history *history, struct profile *profile, u64 time_ns,
			 u64 born_by_ns);
