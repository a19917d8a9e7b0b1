/* Points in time, as users type and read them. */
#pragma once

#include "common/error.h"
#include "common/text.h"

/*
 * "now", "90m" or "1h30m ago", "14:05", "yesterday 14:05", "2026-03-01 14:05:09", ISO 8601 with a
 * zone, "Mar 01 14:05:09", or Unix seconds. Without a zone it is local. Fails with -EINVAL and a
 * message that names @flag, also if the text could mean two moments.
 */
int moment_parse(const char *flag, const char *text, u64 now_unix_ns, u64 *unix_ns,
		 struct error *err);
/* If @text is a time of day alone, gives the first such moment from @after_unix_ns on. */
void moment_next_clock(const char *text, u64 after_unix_ns, u64 *unix_ns);

/* "2026-03-01 14:05:09 CET". */
struct short_text moment_text(u64 unix_ns);
