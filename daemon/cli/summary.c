#include "daemon/cli/summary.h"

#include <math.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/formats/facts/event_facts.h"
#include "daemon/formats/facts/leak_conclusion.h"
#include "daemon/formats/facts/leak_facts.h"
#include "daemon/formats/facts/pause_facts.h"
#include "daemon/formats/wait_report.h"
#include "daemon/profile/shortfalls.h"

/* One part in this many. */
#define GAP_WORTH_NAMING 200
#define WALKING_WORTH_A_WARNING 4

static char *describe_end(const struct capture_options *options)
{
	if (options->duration_ns)
		return xasprintf("for %s", text_duration(options->duration_ns).text);
	return xstrdup(options->selections.count ? "until Ctrl-C" : "until Ctrl-C or its exit");
}

void summary_print_start_of(const char *target, const char *events,
			    const struct capture_options *options)
{
	SCOPED(free) char *until = describe_end(options);

	log_info("recording %s for -e %s, %s", target, events, until);
}

void summary_print_start(const struct profile_info *info, const struct capture_options *options)
{
	SCOPED(free) char *until = describe_end(options);

	if (info->event == EVENT_CPU)
		log_info("recording %s every %s, %s", info->target,
			 text_duration(options->interval_ns).text, until);
	else if (info->event != EVENT_LEAKS)
		summary_print_start_of(info->target, event_type(info->event)->name, options);
	else
		log_info("tracing the allocations of %s, %s", info->target, until);
}

/* Rounded down, so that 100.0% means all. Nothing is said if there are no stacks. */
static char *describe_whole(struct profile_totals totals)
{
	if (!totals.value)
		return xstrdup("");
	return xasprintf(", %.1f%% whole stacks",
			 floor(1000.0 * (double)totals.whole / (double)totals.value) / 10);
}

void summary_print_backoff(struct session_progress progress)
{
	static bool has_told;

	if (progress.leaks.paused_ns && !has_told)
		log_info("tracing every call would cost more than the budget, so it goes on in "
			 "short bursts");
	has_told |= progress.leaks.paused_ns != 0;
}

void summary_print_progress(const struct profile_info *info, struct session_progress progress)
{
	u64 seconds = progress.elapsed_ns / NS_PER_S;
	SCOPED(free) char *cost = leak_fact_cost(&progress.leaks, progress.running_ns);
	SCOPED(free) char *whole = describe_whole(progress.totals);

	if (info->event != EVENT_LEAKS)
		log_progress("%llu s, %s samples%s", seconds,
			     text_count(progress.totals.count).text, whole);
	else
		log_progress("%llu s, %s%s", seconds, cost ?: "",
			     progress.is_paused ? ", in bursts" : "");
}

static struct short_text amount(const struct profile_info *info, u64 value)
{
	return measure_brief(&event_type(info->event)->value, value);
}

/* Names the markers that weigh most, so that the user can look them up. */
static void print_gaps(const struct profile *profile)
{
	struct gap_weight {
		u32 frame;
		u64 value;
	};
	VEC(struct gap_weight) gaps = { 0 };
	const struct profile_sample *sample;

	for (size_t i = 0; (sample = profile_sample(profile, i)); i++) {
		const u32 *marker = sample->frames, *end = marker + sample->depth;
		struct gap_weight *gap = NULL;

		while (marker < end && profile_frame(profile, *marker)->kind != FRAME_MARKER)
			marker++;
		if (marker == end || profile_is_uncaught(profile, sample) ||
		    strcmp(profile_frame(profile, *marker)->name, PROFILE_LOST_NAME) == 0)
			continue;
		vec_for_each(known, &gaps)
			gap = known->frame == *marker ? known : gap;
		if (gap)
			gap->value += sample->value;
		else
			vec_push(&gaps, { *marker, sample->value });
	}
	vec_for_each(gap, &gaps)
		if (gap->value >= profile_totals(profile).value / GAP_WORTH_NAMING)
			log_info("%s in stacks marked %s (docs/troubleshooting.md says why)",
				 amount(profile_info(profile), gap->value).text,
				 profile_frame(profile, gap->frame)->name);
	vec_free(&gaps);
}

static void print_shortfalls(const struct profile *profile)
{
	for (int shortfall = 0; shortfall < SHORTFALL_COUNT; shortfall++) {
		SCOPED(free) char *sentence = shortfall_describe(profile, shortfall);

		if (sentence)
			log_info("%s", sentence);
	}
}

void summary_print_pauses(const struct profile *profile)
{
	SCOPED(free) char *pauses = pause_fact_summary(profile);
	SCOPED(free) char *throttling = pause_fact_throttling(profile);

	if (pauses)
		log_info("pauses: %s", pauses);
	if (throttling)
		log_info("throttled: %s", throttling);
}

static void print_tracing(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	SCOPED(free) char *cost = leak_fact_cost(&info->leaks, profile_running_ns(info));
	SCOPED(free) char *bursts = leak_fact_bursts(&info->leaks, profile_running_ns(info));
	SCOPED(free) char *pauses = leak_fact_pauses(&info->leaks, profile_running_ns(info));
	SCOPED(free) char *frees = leak_fact_unseen_frees(&info->leaks, profile_running_ns(info));
	SCOPED(free)
	char *unlimited = leak_fact_unlimited_cost(&info->leaks, profile_running_ns(info));
	SCOPED(free) char *resident = leak_fact_resident(profile);

	if (*info->leaks.allocators)
		log_info("allocator: %s; %s", info->leaks.allocators, cost ?: "");
	else if (!info->leaks.calls)
		log_info("no allocation was seen: the target made none, or its allocator can't be "
			 "traced");
	if (bursts)
		log_info("measured %s", bursts);
	if (resident)
		log_info("resident memory %s", resident);
	if (pauses || profile_totals(profile).lost)
		log_warning("the report is incomplete: %s",
			    pauses ?: "what was lost may hold a leak");
	if (frees)
		log_warning("%s", frees);
	if (unlimited)
		log_info("%s", unlimited);
}

/* The report may have gone to a file. */
static void print_conclusion(const struct profile *profile)
{
	SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
	SCOPED(findings) finding_list findings = findings_of(view);
	SCOPED(conclusion) struct leak_conclusion conclusion = leak_conclude(view, &findings);

	log_info("%s", conclusion.text);
}

static char *describe_total(const struct profile_info *info, struct profile_totals totals)
{
	const struct event_type *type = event_type(info->event);
	u64 events = totals.count - (info->event == EVENT_LEAKS ? totals.lost_count : 0);
	SCOPED(free)
	char *count = measure_words(type->count.type ? &type->count : &type->value,
				    type->count.type ? events : totals.value);

	if (info->event == EVENT_LEAKS && totals.value == totals.lost)
		return xstrdup("no tracked block is live after");
	if (info->event == EVENT_CPU || !totals.value)
		return xasprintf("%s in", count);
	if (info->event == EVENT_LEAKS)
		return xasprintf("%s%s in %s live after",
				 profile_has_estimates(info) ? "an estimated " : "",
				 text_bytes(totals.value - totals.lost).text, count);
	return xasprintf("%s from %s in", amount(info, totals.value).text, count);
}

/* getrusage() would give the peak of whatever program started us, if that is higher. */
static u64 peak_resident_bytes(void)
{
	SCOPED(file) FILE *status = fopen("/proc/self/status", "re");
	char line[256];
	u64 kib = 0;

	while (status && !kib && fgets(line, sizeof(line), status))
		kib = sscanf(line, "VmHWM: %llu", &kib) == 1 ? kib : 0;
	return kib * 1024;
}

static void print_costly_walks(const struct profile_info *info, u64 samples, u64 walking_ns)
{
	if (info->event == EVENT_CPU && samples &&
	    walking_ns / samples > info->period_ns / WALKING_WORTH_A_WARNING)
		log_warning("a stack took %s to unwind, which at this interval slows the target "
			    "(use a longer -i)",
			    text_duration(walking_ns / samples).text);
}

struct own_cost summary_own_cost(const struct profile *profile, u64 walking_ns)
{
	struct profile_totals totals =
		profile ? profile_totals(profile) : (struct profile_totals){ 0 };

	return (struct own_cost){ clock_ns(CLOCK_PROCESS_CPUTIME_ID), peak_resident_bytes(),
				  walking_ns, totals.count - totals.lost_count };
}

void summary_print_result(const struct profile *profile, const struct view_options *options,
			  const struct own_cost *cost)
{
	const struct profile_info *info = profile_info(profile);
	struct profile_totals totals = profile_totals(profile);
	const struct profile_loss *loss;
	SCOPED(free) char *what = describe_total(info, totals);
	SCOPED(free) char *safepoints = event_fact_safepoints(info);
	SCOPED(free) char *pauses = event_fact_pauses(info);
	SCOPED(free) char *stops = event_fact_stops(info);
	SCOPED(free) char *whole = describe_whole(totals);
	SCOPED(free) char *longest = wait_report_longest(profile, *options);

	log_info("%s %s%s, %s lost", what, text_duration(info->duration_ns).text, whole,
		 totals.lost ? amount(info, totals.lost).text : "none");
	for (size_t i = 0; (loss = profile_loss(profile, i)); i++)
		log_info("%s lost because %s", amount(info, loss->value).text, loss->reason);
	print_gaps(profile);
	print_shortfalls(profile);
	if (info->event == EVENT_LEAKS) {
		print_tracing(profile);
		print_conclusion(profile);
	}
	if (longest)
		log_info("longest wait: %s", longest);
	if (safepoints)
		log_info("safepoints: %s", safepoints);
	if (pauses)
		log_warning("the profile is incomplete: %s", pauses);
	if (stops)
		log_warning("the result is incomplete: %s", stops);
	if (info->event != EVENT_CPU && info->event != EVENT_LEAKS && !totals.value)
		log_info("%s", event_type(info->event)->if_empty);
	if (info->event == EVENT_CPU && !totals.value)
		log_info("the target used less CPU than one sample stands for (record for longer, "
			 "or with a shorter -i)");
	print_costly_walks(info, cost->walk_count, cost->walking_ns);
}

void summary_print_cost(const struct own_cost *cost)
{
	log_info("own cost: %s of CPU, %s more unwinding stacks in the kernel, %s of memory",
		 text_duration(cost->cpu_ns).text, text_duration(cost->walking_ns).text,
		 text_bytes(cost->resident_bytes).text);
}
