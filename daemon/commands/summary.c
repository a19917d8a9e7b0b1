#include "daemon/commands/summary.h"

#include <math.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/formats/event_facts.h"
#include "daemon/formats/leak_facts.h"

/* One part in this many. */
#define GAP_WORTH_NAMING 200
#define WALKING_WORTH_A_WARNING 4

void summary_print_start(const struct profile_info *info, const struct capture_options *options)
{
	SCOPED(free)
	char *until = options->duration_ns
			      ? xasprintf("for %s", text_duration(options->duration_ns).text)
			      : xstrdup(options->selections.count ? "until Ctrl-C"
								  : "until Ctrl-C or its exit");

	if (info->event == EVENT_CPU)
		log_info("recording %s every %s, %s", info->target,
			 text_duration(options->interval_ns).text, until);
	else if (info->event != EVENT_LEAKS)
		log_info("recording %s for -e %s, %s", info->target, event_type(info->event)->name,
			 until);
	else
		log_info("tracing the allocations of %s, %s", info->target, until);
}

/* Rounded down, so that 100.0% means all. */
static double whole_percent(struct profile_totals totals)
{
	return totals.value ? floor(1000.0 * (double)totals.whole / (double)totals.value) / 10
			    : 100;
}

void summary_print_backoff(struct session_progress progress)
{
	static bool has_told_of_pause, has_told_of_blindness;
	SCOPED(free) char *cost = leak_fact_cost(&progress.leaks, progress.elapsed_ns);

	if (progress.leaks.paused_ns && !has_told_of_pause)
		log_info("over the budget, so new blocks are tracked only part of the time: %s",
			 cost ?: "");
	if (progress.leaks.blind_ns && !has_told_of_blindness)
		log_info("frees alone are over the budget, so they are no longer watched all the "
			 "time");
	has_told_of_pause = progress.leaks.paused_ns;
	has_told_of_blindness = progress.leaks.blind_ns;
}

void summary_print_progress(const struct profile_info *info, struct session_progress progress)
{
	u64 seconds = progress.elapsed_ns / NS_PER_S;
	SCOPED(free) char *cost = leak_fact_cost(&progress.leaks, progress.elapsed_ns);

	if (info->event != EVENT_LEAKS)
		log_progress("%llu s, %s samples, %.1f%% whole stacks", seconds,
			     text_count(progress.totals.count).text,
			     whole_percent(progress.totals));
	else
		log_progress("%llu s, %s%s", seconds, cost ?: "",
			     progress.is_paused ? ", paused" : "");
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
		if (marker == end ||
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

static void print_tracing(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	SCOPED(free) char *cost = leak_fact_cost(&info->leaks, info->duration_ns);
	SCOPED(free) char *pauses = leak_fact_pauses(&info->leaks, info->duration_ns);
	SCOPED(free) char *resident = leak_fact_resident(&info->leaks);

	if (*info->leaks.allocators)
		log_info("allocator: %s; %s", info->leaks.allocators, cost ?: "");
	else if (!info->leaks.calls)
		log_info("no allocation was seen: the target made none, or its allocator can't be "
			 "traced");
	if (resident)
		log_info("resident memory %s", resident);
	if (pauses || profile_totals(profile).lost)
		log_warning("the report is incomplete: %s",
			    pauses ?: "what was lost may hold a leak");
}

static char *describe_total(const struct profile_info *info, struct profile_totals totals)
{
	const struct event_type *type = event_type(info->event);
	SCOPED(free)
	char *count = measure_words(type->count.type ? &type->count : &type->value,
				    type->count.type ? totals.count : totals.value);

	if (info->event == EVENT_CPU)
		return xasprintf("%s in", count);
	if (info->event == EVENT_LEAKS)
		return xasprintf("%s%s in %s live after", info->sample_bytes ? "an estimated " : "",
				 text_bytes(totals.value - totals.lost).text, count);
	return xasprintf("%s from %s in", amount(info, totals.value).text, count);
}

/* A tick that falls within a walk is not taken, and can't be counted. */
static void print_costly_walks(const struct profile_info *info, u64 samples, u64 walking_ns)
{
	if (info->event == EVENT_CPU && samples &&
	    walking_ns / samples > info->period_ns / WALKING_WORTH_A_WARNING)
		log_warning("a stack took %s to walk, which at this interval slows the target and "
			    "may skip samples (use a longer -i)",
			    text_duration(walking_ns / samples).text);
}

void summary_print_end(const struct profile *profile, u64 walking_ns)
{
	const struct profile_info *info = profile_info(profile);
	struct profile_totals totals = profile_totals(profile);
	const struct profile_loss *loss;
	struct rusage usage;
	SCOPED(free) char *what = describe_total(info, totals);
	SCOPED(free) char *safepoints = event_fact_safepoints(info);
	SCOPED(free) char *pauses = event_fact_pauses(info);

	log_info("%s %s, %.1f%% whole stacks, %s lost", what, text_duration(info->duration_ns).text,
		 whole_percent(totals), totals.lost ? amount(info, totals.lost).text : "none");
	for (size_t i = 0; (loss = profile_loss(profile, i)); i++)
		log_info("%s lost because %s", amount(info, loss->value).text, loss->reason);
	print_gaps(profile);
	if (info->event == EVENT_LEAKS)
		print_tracing(profile);
	if (safepoints)
		log_info("safepoints: %s", safepoints);
	if (pauses)
		log_warning("the profile is incomplete: %s", pauses);
	if (info->event != EVENT_CPU && info->event != EVENT_LEAKS && !totals.value)
		log_info("%s", event_type(info->event)->if_empty);
	if (info->event == EVENT_CPU && !totals.value)
		log_info("the target used less CPU than one sample stands for (record for longer, "
			 "or with a shorter -i)");
	print_costly_walks(info, totals.count, walking_ns);
	getrusage(RUSAGE_SELF, &usage);
	log_info("own cost: %s of CPU, %s more walking stacks in the kernel, %s of memory",
		 text_duration(clock_ns(CLOCK_PROCESS_CPUTIME_ID)).text,
		 text_duration(walking_ns).text, text_bytes(usage.ru_maxrss * 1024ULL).text);
}
