/*
 * Keeps each raw stack's live bytes over time, and makes the report from them. The series have a
 * fixed number of points, whose step doubles as the capture goes on. Any thread may use this.
 */
#pragma once

#include "daemon/capture/leaks/estate.h"
#include "daemon/capture/leaks/plans.h"

struct book;

struct book *book_new(const struct mixstack_bpf *bpf, struct plans *plans, struct workers *workers,
		      struct collector *collector);

/* The probes are live, so series and growth count from here. */
void book_start(struct book *book, u64 time_ns);

/* The estate of an address space, made now if it has none. It is never freed. */
struct estate *book_estate(struct book *book, u32 pid, u32 serial);
/* What a process held when it died stays in the report, but not what an exec replaced. */
void book_end_process(struct book *book, u32 pid, bool is_oom_kill);
void book_drop_replaced(struct book *book, u32 serial);

/*
 * Frees are about to go unseen, so all blocks go from the ledger into limbo. If some did already,
 * at
 * @missed_ns, the blocks from before that can't be marked while they are live, and count as lost.
 */
void book_doubt_all(struct book *book, u64 missed_ns);
/* Has the estates brought up to date. */
void book_refresh(struct book *book, bool at_once);
/* Takes the series' points that are due, and gives how long it is to the next. */
u64 book_advance(struct book *book, u64 elapsed_ns);

/* Adds to @profile what was born by @born_by_ns and is live at @time_ns, with its trends. */
void book_report(struct book *book, struct profile *profile, u64 time_ns, u64 born_by_ns);
