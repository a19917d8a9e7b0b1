#include "daemon/store/sum.h"

#include "daemon/store/filter.h"

struct sum {
	const struct query *query;
	struct filter *filter; /* NULL if the query has none */
	struct profile *profile;
	u64 period_ns, window_period_ns;
	u64 remainder_ns; /* carried from sample to sample, so that scaling keeps the total */
	bool is_scaled;
	u64 lost_value;
	/* A window has few origins, and its texts are stored once. */
	struct profile_origin judged;
	bool judged_passes;
};

struct sum *sum_new(const struct query *query, u64 period_ns)
{
	struct sum *sum = xcalloc(1, sizeof(*sum));

	sum->query = query;
	sum->filter = query_has_filter(query) ? filter_new(query) : NULL;
	sum->period_ns = period_ns;
	return sum;
}

void sum_free(struct sum *sum)
{
	if (sum->filter)
		filter_free(sum->filter);
	profile_free(sum->profile);
	free(sum);
}

static u64 scale(struct sum *sum, u64 samples)
{
	unsigned __int128 ns =
		(unsigned __int128)samples * sum->window_period_ns + sum->remainder_ns;

	sum->remainder_ns = ns % sum->period_ns;
	return ns / sum->period_ns;
}

static bool keep(struct profile_sample *sample, void *context)
{
	struct sum *sum = context;

	if (sum->filter) {
		if (memcmp(&sum->judged, &sample->origin, sizeof(sum->judged)) != 0)
			sum->judged_passes = filter_passes(sum->filter, &sample->origin);
		sum->judged = sample->origin;
		if (!sum->judged_passes)
			return false;
	}
	if (sum->window_period_ns != sum->period_ns)
		sample->value = scale(sum, sample->value);
	return true;
}

static void add_heading(struct sum *sum, const struct profile_info *part)
{
	if (!sum->profile) {
		sum->profile = profile_new(part->event);
		sum->period_ns = sum->period_ns ?: part->period_ns;
		*profile_info(sum->profile) = *part;
		profile_info(sum->profile)->period_ns = sum->period_ns;
		return;
	}

	struct profile_info *info = profile_info(sum->profile);

	info->start_unix_ns = MIN(info->start_unix_ns, part->start_unix_ns);
	info->duration_ns += part->duration_ns;
	info->paused_ns += part->paused_ns;
	info->min_wait_ns = MAX(info->min_wait_ns, part->min_wait_ns);
	safepoints_add(&info->safepoints, &part->safepoints);
	if (strcmp(info->target, part->target) != 0)
		strcpy(info->target, "several targets");
}

static struct profile *begin(const struct profile *heading, u64 total, void *context,
			     struct error *err)
{
	const struct profile_info *part = profile_info(heading);
	const struct profile_loss *loss;
	struct sum *sum = context;

	(void)total, (void)err;
	add_heading(sum, part);
	/* Other events are weighed in time or bytes already. */
	sum->window_period_ns =
		part->event == EVENT_CPU && part->period_ns ? part->period_ns : sum->period_ns;
	sum->is_scaled |= sum->window_period_ns != sum->period_ns;
	sum->judged = (struct profile_origin){ 0 };
	sum->judged_passes = false;
	for (size_t i = 0; (loss = profile_loss(heading, i)); i++) {
		u64 value = sum->window_period_ns == sum->period_ns
				    ? loss->value
				    : loss->value * sum->window_period_ns / sum->period_ns;

		sum->lost_value += value;
		if (!sum->filter)
			profile_explain_loss(sum->profile, loss->reason, value);
	}
	profile_merge_notes(sum->profile, heading);
	return sum->profile;
}

int sum_add(struct sum *sum, const struct store *store, const struct store_entry *entry,
	    struct error *err)
{
	return store_read(store, entry, &(struct pprof_sink){ begin, keep, sum }, err);
}

void sum_join(struct sum *sum, const struct sum *other)
{
	if (!other->profile)
		return;
	add_heading(sum, profile_info(other->profile));
	profile_merge(sum->profile, other->profile);
	sum->is_scaled |= other->is_scaled;
	sum->lost_value += other->lost_value;
}

struct profile *sum_take(struct sum *sum)
{
	struct profile_info *info = profile_info(sum->profile);
	SCOPED(free) char *amount = measure_words(&event_type(info->event)->value, sum->lost_value);
	SCOPED(free)
	char *lost =
		xasprintf("the capture lost %s in this time, perhaps of these processes", amount);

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
	return MOVE(sum->profile);
}
