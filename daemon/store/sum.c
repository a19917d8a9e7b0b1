#include "daemon/store/sum.h"

#include "daemon/profile/shortfalls.h"
#include "daemon/store/holdups.h"

#define NEARBY "in or near this time, "

/* A window stores each text once, so within one window these can be compared as bytes. */
struct origin_key {
	const char *process;
	struct label_set labels;
	u64 pid;
};

struct sum {
	const struct query *query;
	struct filter *filter;	/* NULL if the query has none */
	struct holdups holdups; /* which has the range */
	struct profile *profile;
	/* The notes of files that were cut, which may be about their other seconds. */
	struct profile *nearby;
	bool is_whole, has_windows;
	u64 end_unix_ns;
	u64 untimed_ns; /* of the windows that were stored without times */
	u64 period_ns, window_period_ns;
	u64 remainder_ns; /* carried from sample to sample, so that scaling keeps the total */
	bool is_scaled;
	u64 lost_value;
	/* The origin that was filtered last. The next sample often has the same one. */
	struct origin_key last_origin;
	bool last_origin_passes;
};

struct sum *sum_new(const struct query *query, u64 period_ns)
{
	struct sum *sum = xcalloc(1, sizeof(*sum));
	struct query seconds = *query;

	sum->query = query;
	sum->filter = query_has_filter(query) ? filter_new(query) : NULL;
	sum->holdups.filter = sum->filter;
	query_widen_to_seconds(&seconds);
	sum->holdups.cut =
		(struct cut){ seconds.since_unix_ns, seconds.until_unix_ns ?: UINT64_MAX };
	sum->profile = profile_new(query->event);
	sum->nearby = profile_new(query->event);
	sum->period_ns = period_ns;
	return sum;
}

struct sum *sum_new_whole(void)
{
	static const struct query everything = { .keeps_times = true };
	struct sum *sum = sum_new(&everything, 0);

	sum->is_whole = true;
	profile_long_waits(sum->profile)->keeps_alike = true;
	return sum;
}

void sum_free(struct sum *sum)
{
	if (sum->filter)
		filter_free(sum->filter);
	holdups_clear(&sum->holdups);
	profile_free(sum->profile);
	profile_free(sum->nearby);
	free(sum);
}

static u64 scale(struct sum *sum, u64 samples)
{
	unsigned __int128 ns =
		(unsigned __int128)samples * sum->window_period_ns + sum->remainder_ns;

	sum->remainder_ns = ns % sum->period_ns;
	return ns / sum->period_ns;
}

static u64 scale_total(const struct sum *sum, u64 value)
{
	return sum->window_period_ns == sum->period_ns
		       ? value
		       : value * sum->window_period_ns / sum->period_ns;
}

static bool passes_filter(struct sum *sum, const struct profile_origin *origin)
{
	struct origin_key key = { .process = origin->process, .pid = origin->pid };

	if (origin->labels)
		key.labels = *origin->labels;
	if (memcmp(&sum->last_origin, &key, sizeof(key)) != 0) {
		sum->last_origin = key;
		sum->last_origin_passes = filter_passes(sum->filter, origin);
	}
	return sum->last_origin_passes;
}

static bool keep(struct profile_sample *sample, void *context)
{
	struct sum *sum = context;

	if (sum->filter && !passes_filter(sum, &sample->origin))
		return false;
	if (sum->window_period_ns != sum->period_ns)
		sample->value = scale(sum, sample->value);
	return true;
}

static bool keep_wait(const struct long_wait *wait, void *context)
{
	const struct sum *sum = context;

	return holdups_want_wait(&sum->holdups, wait);
}

static void add_info(struct sum *sum, const struct profile_info *part)
{
	sum->end_unix_ns = MAX(sum->end_unix_ns, part->start_unix_ns + profile_span_ns(part));
	if (!sum->has_windows) {
		sum->has_windows = true;
		sum->period_ns = sum->period_ns ?: part->period_ns;
		*profile_info(sum->profile) = *part;
		profile_info(sum->profile)->period_ns = sum->period_ns;
		return;
	}

	struct profile_info *info = profile_info(sum->profile);

	info->start_unix_ns = MIN(info->start_unix_ns, part->start_unix_ns);
	info->duration_ns += part->duration_ns;
	info->paused_ns += part->paused_ns;
	info->stopped_ns += part->stopped_ns;
	info->min_wait_ns = MAX(info->min_wait_ns, part->min_wait_ns);
	safepoints_add(&info->safepoints, &part->safepoints);
	if (strcmp(info->target, part->target) != 0)
		strcpy(info->target, "several targets");
}

/* @log is that of the file, or NULL. */
static void add_heading(struct sum *sum, const struct profile *heading,
			const struct sample_log *log)
{
	const struct profile_info *part = profile_info(heading);
	const struct profile_loss *loss;

	add_info(sum, part);
	if (!log)
		sum->untimed_ns += part->duration_ns;
	if (log && sum->query->keeps_times) {
		profile_start_log(sum->profile, SAMPLE_LOG_FILE_LIMIT, log->resolution_ns);
		profile_coarsen_log(sum->profile, log->resolution_ns);
	}
	/* Other events are weighed in time or bytes already. */
	sum->window_period_ns =
		part->event == EVENT_CPU && part->period_ns ? part->period_ns : sum->period_ns;
	sum->is_scaled |= sum->window_period_ns != sum->period_ns;
	sum->last_origin = (struct origin_key){ 0 };
	sum->last_origin_passes = false;
	for (size_t i = 0; (loss = profile_loss(heading, i)); i++) {
		u64 value = scale_total(sum, loss->value);

		sum->lost_value += value;
		if (!sum->filter)
			profile_explain_loss(sum->profile, loss->reason, value);
	}
	for (int shortfall = 0; shortfall < SHORTFALL_COUNT; shortfall++)
		profile_add_shortfall(sum->profile, shortfall,
				      scale_total(sum, profile_shortfall(heading, shortfall)));
	profile_merge_notes(sum->profile, heading);
}

static struct profile *begin(const struct profile *heading, u64 total, void *context,
			     struct error *err)
{
	struct sum *sum = context;

	(void)total, (void)err;
	add_heading(sum, heading, profile_log(heading));
	holdups_add_pauses(&sum->holdups, sum->profile, heading);
	return sum->profile;
}

static int add_all(struct sum *sum, const struct store *store, const struct store_entry *entry,
		   struct error *err)
{
	return store_read(store, entry, &(struct pprof_sink){ begin, keep, sum, keep_wait }, err);
}

static void add_entries(struct sum *sum, const struct profile *whole, struct cut cut)
{
	/* One more than the id in the sum, so that 0 is a frame that has not come up yet. */
	SCOPED(free) u32 *ids = xcalloc(profile_frame_count(whole), sizeof(*ids));
	VEC(u32) frames = { 0 };

	vec_for_each(entry, &profile_log(whole)->entries) {
		struct timed_sample part = timed_sample_part(entry, cut.from_ns, cut.to_ns);
		struct profile_sample sample = *profile_sample(whole, entry->sample);

		sample.value = part.value;
		sample.count = part.count;
		if (!sample.origin.pid)
			sample.origin.process = NULL;
		if ((!part.value && !part.count) || !keep(&sample, sum))
			continue;
		frames.count = 0;
		for (const u32 *id = sample.frames; id < sample.frames + sample.depth; id++) {
			if (!ids[*id])
				ids[*id] = 1 + profile_add_frame(sum->profile,
								 profile_frame(whole, *id));
			vec_push(&frames, ids[*id] - 1);
		}
		sample.frames = frames.items;
		part.value = sample.value;
		profile_add_sample_over(sum->profile, &sample, &part, 1);
	}
	vec_free(&frames);
}

static bool is_cut(const struct sum *sum, const struct store_entry *entry)
{
	return entry->start_unix_ns < sum->holdups.cut.from_ns ||
	       entry->end_unix_ns > sum->holdups.cut.to_ns;
}

static void add_seconds(struct sum *sum, const struct store_entry *entry,
			const struct profile *whole, const struct seconds *seconds)
{
	struct cut cut = sum->holdups.cut;

	/* A time that was rounded down may be from before the file. */
	if (entry->start_unix_ns >= cut.from_ns)
		cut.from_ns = 0;

	SCOPED(profile) struct profile *heading = cut_heading(whole, seconds, cut);

	if (!heading)
		return;
	add_heading(sum, heading, profile_log(whole));
	add_entries(sum, whole, cut);
	profile_merge_notes(is_cut(sum, entry) ? sum->nearby : sum->profile, whole);
	if (is_cut(sum, entry) && profile_info(whole)->safepoints.count)
		profile_add_note(sum->profile, "the number of safepoints and their delays are of a "
					       "longer time, but the stacks are not");
}

/* With no @seconds, it adds no samples. */
static int add_part(struct sum *sum, const struct store *store, const struct store_entry *entry,
		    const struct seconds *seconds, struct error *err)
{
	SCOPED(sum) struct sum *file = sum_new_whole();

	if (add_all(file, store, entry, err) < 0)
		return err->code;
	if (!profile_log(file->profile))
		return error_set(err, -EBADMSG, "read %s: it is damaged: its samples have no times",
				 entry->name);
	if (seconds)
		add_seconds(sum, entry, file->profile, seconds);
	holdups_add_pauses(&sum->holdups, sum->profile, file->profile);
	holdups_add_waits(&sum->holdups, sum->profile, file->profile);
	return 0;
}

/* Each of its times then has to be scaled, and not only each sample. */
static bool has_other_period(const struct sum *sum, const struct store *store,
			     const struct store_entry *entry)
{
	struct store_summary summary;
	struct error ignored;

	return entry->event == EVENT_CPU && sum->period_ns &&
	       store_read_summary(store, entry, &summary, &ignored) == 0 &&
	       summary.period_ns != sum->period_ns;
}

int sum_add(struct sum *sum, const struct store *store, const struct store_entry *entry,
	    struct error *err)
{
	SCOPED(seconds) struct seconds seconds = { 0 };

	if ((is_cut(sum, entry) ||
	     (sum->query->keeps_times && has_other_period(sum, store, entry))) &&
	    store_read_seconds(store, entry, &seconds, err) < 0)
		return err->code;
	if ((seconds.rows.count ? add_part(sum, store, entry, &seconds, err)
				: add_all(sum, store, entry, err)) < 0)
		return err->code;
	return sum->filter ? filter_check(sum->filter, err) : 0;
}

int sum_add_holdups(struct sum *sum, const struct store *store, const struct store_entry *entry,
		    struct error *err)
{
	SCOPED(seconds) struct seconds seconds = { 0 };

	if (store_read_seconds(store, entry, &seconds, err) < 0)
		return err->code;
	if (!seconds.first_holdup_unix_ns || seconds.first_holdup_unix_ns >= sum->holdups.cut.to_ns)
		return 0;
	if (add_part(sum, store, entry, NULL, err) < 0)
		return err->code;
	return sum->filter ? filter_check(sum->filter, err) : 0;
}

void sum_join(struct sum *sum, const struct sum *other)
{
	if (other->has_windows)
		add_info(sum, profile_info(other->profile));
	profile_merge(sum->profile, other->profile);
	profile_merge_notes(sum->nearby, other->nearby);
	holdups_join(&sum->holdups, &other->holdups);
	sum->end_unix_ns = MAX(sum->end_unix_ns, other->end_unix_ns);
	sum->untimed_ns += other->untimed_ns;
	sum->is_scaled |= other->is_scaled;
	sum->lost_value += other->lost_value;
}

bool sum_has_windows(const struct sum *sum)
{
	return sum->has_windows;
}

static void note_times(struct sum *sum)
{
	const struct sample_log *log = profile_log(sum->profile);
	const char *note;

	for (size_t i = 0; (note = profile_note(sum->nearby, i)); i++) {
		SCOPED(free) char *marked = xasprintf(NEARBY "%s", note);

		if (!profile_has_note(sum->profile, note))
			profile_add_note(sum->profile, marked);
	}
	if (sum->untimed_ns > NS_PER_MS &&
	    sum->untimed_ns < profile_info(sum->profile)->duration_ns) {
		SCOPED(free)
		char *untimed =
			xasprintf("%s of this was stored without times, pauses or long waits",
				  text_duration(sum->untimed_ns).text);

		profile_add_note(sum->profile, untimed);
	}
	if (log && log->resolution_ns > NS_PER_S) {
		SCOPED(free)
		char *rounded = xasprintf("there are so many samples that their times are rounded "
					  "down by up to %s (ask for a shorter range)",
					  text_duration(log->resolution_ns).text);

		profile_add_note(sum->profile, rounded);
	}
}

static void add_notes(struct sum *sum)
{
	struct profile_info *info = profile_info(sum->profile);
	SCOPED(free) char *amount = measure_words(&event_type(info->event)->value, sum->lost_value);
	SCOPED(free)
	char *lost =
		xasprintf("the capture lost %s in this time, perhaps of these processes", amount);

	note_times(sum);
	shortfalls_note(sum->profile);
	if (sum->is_scaled)
		profile_add_note(sum->profile, "the interval changed in this time, so samples are "
					       "scaled to the shortest one");
	if (sum->filter && sum->lost_value)
		profile_add_note(sum->profile, lost);
	if (sum->filter && info->event != EVENT_LEAKS) {
		SCOPED(free) char *why = filter_explain_nothing(sum->filter);

		filter_describe(sum->filter, info->target, sizeof(info->target));
		text_make_printable(info->target);
		if (!profile_sample(sum->profile, 0))
			profile_add_note(sum->profile, why);
	}
}

struct profile *sum_take(struct sum *sum)
{
	struct profile_info *info = profile_info(sum->profile);

	info->gap_ns =
		sum->end_unix_ns - MIN(sum->end_unix_ns, info->start_unix_ns + info->duration_ns);
	holdups_finish(&sum->holdups, sum->profile);
	/* Notes with figures would pile up in a query of many merged files. */
	if (!sum->is_whole)
		add_notes(sum);
	return MOVE(sum->profile);
}
