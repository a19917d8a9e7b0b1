#include "daemon/formats/leak_facts.h"

#include "common/text.h"

static double percent_of(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

char *leak_fact_cost(const struct leak_info *leaks, u64 duration_ns)
{
	double seconds = (double)(duration_ns - MIN(leaks->paused_ns, duration_ns)) / NS_PER_S;

	if (!seconds)
		return NULL;
	return xasprintf("%s allocations/s (%s/s), probes cost %.1f%% of a core",
			 text_count((u64)((double)leaks->calls / seconds + 0.5)).text,
			 text_bytes((u64)((double)leaks->allocated_bytes / seconds)).text,
			 percent_of(leaks->probe_ns, duration_ns));
}

char *leak_fact_pauses(const struct leak_info *leaks, u64 duration_ns)
{
	if (!leaks->paused_ns)
		return NULL;

	SCOPED(free)
	char *frees = leaks->blind_ns
			      ? xasprintf("; frees went unseen for %.1f%%, so %s is unproven",
					  MIN(percent_of(leaks->blind_ns, duration_ns), 100),
					  text_bytes(leaks->unproven_bytes).text)
			      : xstrdup("");

	return xasprintf("to keep to a budget of %g%%, new blocks went untracked for %.1f%% of the "
			 "time, so sizes are too low%s (raise --budget for more)",
			 100 * leaks->budget, MIN(percent_of(leaks->paused_ns, duration_ns), 100),
			 frees);
}

char *leak_fact_mappings(const struct leak_info *leaks)
{
	if (!leaks->mapped_bytes)
		return NULL;
	return xasprintf("%s reserved outside the allocator, %s resident",
			 text_bytes(leaks->mapped_bytes).text,
			 text_bytes(leaks->mapped_resident_bytes).text);
}

static char *signed_bytes(s64 bytes)
{
	return xasprintf("%c%s", bytes < 0 ? '-' : '+', text_bytes(llabs(bytes)).text);
}

char *leak_fact_resident(const struct leak_info *leaks)
{
	s64 growth = (s64)(leaks->last_resident_bytes - leaks->first_resident_bytes);
	s64 rest = growth - (s64)leaks->traced_bytes - leaks->heap_growth_bytes;
	SCOPED(free) char *all = signed_bytes(growth);
	SCOPED(free) char *heap = signed_bytes(leaks->heap_growth_bytes);
	SCOPED(free) char *other = signed_bytes(rest);

	if (!leaks->last_resident_bytes)
		return NULL;
	return xasprintf(
		"%s, to %s: +%s traced, %s Java heap, %s %s", all,
		text_bytes(leaks->last_resident_bytes).text, text_bytes(leaks->traced_bytes).text,
		heap, other,
		rest >= 0 ? "possible allocator retention or untraced memory"
			  : "since some traced memory is untouched or reuses resident pages");
}
