/* A JFR file that is being made. It is one chunk, in which a tick is a nanosecond. */
#pragma once

#include "daemon/formats/jfr/metadata.h"
#include "daemon/formats/jfr/pools.h"

/* Waits, or pauses, that were added up are written one by one, up to about so many in all. */
#define JFR_MAX_PIECES 1000000

struct jfr_chunk {
	u64 start_unix_ns, duration_ns;
	struct jfr_pools *pools;
	jfr_bytes events;
	jfr_bytes fields; /* of the event that has begun */
};

/* What has no time, or an earlier one, is put at the start, and what is later at the end. */
static inline void jfr_begin_event(struct jfr_chunk *chunk, enum jfr_type type, u64 unix_ns)
{
	u64 ticks = MIN(unix_ns - MIN(chunk->start_unix_ns, unix_ns), chunk->duration_ns);

	JFR_PUT_NUMBERS(&chunk->fields, type, ticks);
}

static inline void jfr_end_event(struct jfr_chunk *chunk)
{
	jfr_put_event(&chunk->events, &chunk->fields);
}

static inline void jfr_put_warning(struct jfr_chunk *chunk, const char *text)
{
	jfr_begin_event(chunk, JFR_LOG, 0);
	jfr_put_number(&chunk->fields, JFR_WARNING);
	jfr_put_string(&chunk->fields, text);
	jfr_end_event(chunk);
}

/* @amount times @part over @whole, rounded down. */
static inline u64 jfr_share(u64 amount, u64 part, u64 whole)
{
	return (unsigned __int128)amount * part / whole;
}

/* How many events stand for @count waits or pauses, of @total in all. */
static inline u64 jfr_piece_count(u64 count, u64 total)
{
	return MAX(jfr_share(count, JFR_MAX_PIECES, MAX(MAX(total, count), JFR_MAX_PIECES)), 1);
}
