#include "daemon/store/sum.h"

#include <strings.h>

#include "daemon/profile/pattern.h"
#include "include/record.h"

struct sum {
	const struct query *query;
	struct pattern *name;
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
	sum->name = query->name ? pattern_new(query->name) : NULL;
	sum->period_ns = period_ns;
	return sum;
}

void sum_free(struct sum *sum)
{
	if (sum->name)
		pattern_free(sum->name);
	profile_free(sum->profile);
	free(sum);
}

static bool is_unit(const char *unit, const char *wanted)
{
	return text_starts_with(unit, wanted) &&
	       (!unit[strlen(wanted)] || strcmp(unit + strlen(wanted), ".service") == 0);
}

static bool is_container(const char *id, const char *wanted)
{
	/* Kubernetes shows an id as containerd://ID. */
	const char *start = strstr(wanted, "://") ? strstr(wanted, "://") + 3 : wanted;

	return *id && strncasecmp(id, start, strlen(start)) == 0;
}

static bool passes(const struct sum *sum, const struct profile_origin *origin)
{
	const struct query *query = sum->query;
	bool has_pid = !query->pid_count;

	for (size_t i = 0; i < query->pid_count; i++)
		has_pid |= query->pids[i] == origin->pid;
	/* The kernel keeps only the start of a long name. */
	return origin->process && has_pid &&
	       (!query->comm || strncmp(origin->process, query->comm, COMM_BYTES - 1) == 0) &&
	       (!query->unit || is_unit(origin->unit ?: "", query->unit)) &&
	       (!query->container || is_container(origin->container ?: "", query->container)) &&
	       (!sum->name || pattern_matches(sum->name, origin->process) ||
		(origin->main_class && pattern_matches(sum->name, origin->main_class)));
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

	if (query_has_filter(sum->query)) {
		if (memcmp(&sum->judged, &sample->origin, sizeof(sum->judged)) != 0)
			sum->judged_passes = passes(sum, &sample->origin);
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
		if (!query_has_filter(sum->query))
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

static void describe_filters(const struct query *query, char *out, size_t size)
{
	const char *const filters[][2] = { { "process", query->comm },
					   { "name", query->name },
					   { "unit", query->unit },
					   { "container", query->container } };
	SCOPED(file) FILE *text = fmemopen(out, size, "w");

	for (size_t i = 0; i < query->pid_count; i++)
		fprintf(text, "%s%u", i ? ", " : "pid ", query->pids[i]);
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		if (filters[i][1])
			fprintf(text, "%s%s %.100s", ftell(text) ? ", " : "", filters[i][0],
				filters[i][1]);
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
	if (query_has_filter(sum->query) && sum->lost_value)
		profile_add_note(sum->profile, lost);
	if (query_has_filter(sum->query) && info->event != EVENT_LEAKS) {
		describe_filters(sum->query, info->target, sizeof(info->target));
		text_make_printable(info->target);
	}
	return MOVE(sum->profile);
}
