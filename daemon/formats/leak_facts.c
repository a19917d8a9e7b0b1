#include "daemon/formats/leak_facts.h"

#include "common/text.h"
#include "daemon/profile/findings.h"

#define MIN_TELLING_NS (2 * NS_PER_S)
#define NOTABLE_REST_BYTES (16 << 20)

static double percent_of(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static u64 tracking_ns(const struct leak_info *leaks, u64 duration_ns)
{
	return duration_ns - MIN(leaks->paused_ns, duration_ns);
}

char *leak_fact_cost(const struct leak_info *leaks, u64 duration_ns)
{
	double seconds = (double)tracking_ns(leaks, duration_ns) / NS_PER_S;

	if (!seconds)
		return NULL;

	double rate = (double)leaks->calls / seconds;
	SCOPED(free)
	char *calls = rate < 10 ? xasprintf("%.1f", rate) : xstrdup(text_count((u64)rate).text);

	return xasprintf("%s allocations/s (%s/s), probes cost %.1f%% of a core", calls,
			 text_bytes((u64)((double)leaks->allocated_bytes / seconds)).text,
			 percent_of(leaks->probe_ns, duration_ns));
}

static char *describe_blindness(const struct leak_info *leaks, u64 duration_ns)
{
	if (!leaks->blind_ns)
		return xstrdup("");
	return xasprintf("; frees went unseen for %.1f%%, and of what was live at those times, %s "
			 "is shown as unproven and %s is left out as freed or still written to",
			 MIN(percent_of(leaks->blind_ns, duration_ns), 100),
			 text_bytes(leaks->unproven_bytes).text,
			 text_bytes(leaks->vanished_bytes).text);
}

char *leak_fact_pauses(const struct leak_info *leaks, u64 duration_ns)
{
	SCOPED(free) char *frees = describe_blindness(leaks, duration_ns);

	if (!leaks->paused_ns)
		return NULL;
	return xasprintf(
		"to keep to a budget of %g%%, new blocks went untracked for %.1f%% of the "
		"time, so sizes are too low%s (with --budget off, probes would take %.0f%% of a "
		"core or more)",
		100 * leaks->budget, MIN(percent_of(leaks->paused_ns, duration_ns), 100), frees,
		percent_of(leaks->tracking_probe_ns, tracking_ns(leaks, duration_ns)));
}

const char *leak_fact_blind_spot(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);

	if (info->duration_ns < MIN_TELLING_NS)
		return "The capture was too short to tell a leak from a pool; that takes 2 s or "
		       "more.";
	if (info->leaks.paused_ns || profile_totals(profile).lost)
		return "No stack was seen to keep rising, but the report is incomplete.";
	if (info->leaks.allocated_bytes < MIN_TELLING_SAMPLES * info->sample_bytes)
		return "Too little was allocated for sampling to find a leak; --sample 0 tracks it "
		       "all.";
	return NULL;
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
		"%s, to %s: +%s traced, %s%s%s %s%s", all,
		text_bytes(leaks->last_resident_bytes).text, text_bytes(leaks->traced_bytes).text,
		leaks->heap_growth_bytes ? heap : "",
		leaks->heap_growth_bytes ? " Java heap, " : "", other,
		rest >= 0 ? "possible allocator retention or untraced memory"
			  : "since some traced memory is untouched or replaces older memory",
		rest > NOTABLE_REST_BYTES ? " (`mixstack memory` says where that is)" : "");
}
