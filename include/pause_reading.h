/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What BPF reads of a JVM to follow its pauses. User space works the pauses out from that. */
#pragma once

#include "include/record.h"

#define MAX_PAUSE_WATCHES 1024
/* A JVM may send so many records in a round, which is a sixth of the smallest ring buffer. */
#define MAX_PAUSE_RECORDS 3000
#define PAUSE_ROUND_NS 100000000ULL
/* The VM thread may run a whole pause with no rest, so it is also looked at this often. */
#define PAUSE_LOOK_INTERVAL_NS 4000000
#define PAUSE_CAUSE_BYTES 48

/* No JVM has all of them. Times are in nanoseconds on the JVM's own clock. */
enum pause_word {
	/* Stamps of the latest safepoint. It is under way while it begins later than it ends. */
	PAUSE_WORD_BEGIN,
	PAUSE_WORD_REACHED,
	PAUSE_WORD_END,
	PAUSE_WORD_RUN_BEFORE, /* the time from the end of the one before it */
	PAUSE_WORD_COUNTER,    /* rises twice in each safepoint */
	/* jstat's counters. Each rises when a safepoint begins, is reached and ends. */
	PAUSE_WORD_BEGUN,
	PAUSE_WORD_TOTAL_REACH,
	PAUSE_WORD_TOTAL_PAUSED,

	PAUSE_WORD_OPERATION, /* its number, or its vtable */
	PAUSE_WORD_IS_COLLECTING,
	PAUSE_WORD_COLLECTIONS,
	PAUSE_WORD_CAUSE, /* a GCCause::Cause */
	PAUSE_WORD_COUNT,
};

struct pause_layout {
	u64 addresses[PAUSE_WORD_COUNT]; /* 0 for a word that this JVM lacks */
	u8 sizes[PAUSE_WORD_COUNT];
	u32 operation_is_object; /* its word points to a VM_Operation, whose vtable is wanted */
	u64 cause_text, last_cause_text; /* addresses, or 0 */
};

struct pause_watch {
	struct pause_layout layout;
	u64 words[PAUSE_WORD_COUNT]; /* as they were last read */
	u64 round_count, round_end_ns;
	u64 sequence, dropped_sequence; /* of the last record, and the last that was dropped */
};

/* Is sent when a word has changed. */
struct pause_record {
	struct record_header header;
	u64 sequence; /* from 1, with a gap where a record was dropped */
	u64 words[PAUSE_WORD_COUNT];
	char cause[PAUSE_CAUSE_BYTES]; /* of the collection under way, or else of the last one */
};
