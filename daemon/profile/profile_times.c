/* Adds samples and losses to a profile, and their times to its log if it has one. */
#include "daemon/profile/profile_state.h"

static void log_entry(struct profile *profile, u32 index, struct timed_sample entry)
{
	entry.sample = index;
	if (profile->log && index != ID_NONE)
		sample_log_add(profile->log, entry);
}

static void log_weight(struct profile *profile, u32 index, u64 value, u64 count, u64 unix_ns)
{
	log_entry(profile, index, (struct timed_sample){ unix_ns, value, .count = count });
}

void profile_start_log(struct profile *profile, size_t limit, u64 resolution_ns)
{
	const struct profile_sample *sample;

	if (profile->log)
		return;
	profile->log = sample_log_new(limit);
	sample_log_coarsen(profile->log, resolution_ns);
	for (u32 i = 0; (sample = profile_sample(profile, i)); i++)
		log_weight(profile, i, sample->value, sample->count, SAMPLE_TIME_UNKNOWN);
}

void profile_coarsen_log(struct profile *profile, u64 resolution_ns)
{
	sample_log_coarsen(profile->log, resolution_ns);
}

void profile_replace_log(struct profile *profile, struct sample_log *log)
{
	sample_log_free(profile->log);
	profile->log = log;
}

const struct sample_log *profile_log(const struct profile *profile)
{
	return profile->log;
}

void profile_add_sample_at(struct profile *profile, const struct profile_sample *sample,
			   u64 unix_ns)
{
	log_weight(profile, profile_store_sample(profile, sample), sample->value, sample->count,
		   unix_ns);
}

void profile_add_sample_over(struct profile *profile, const struct profile_sample *sample,
			     const struct timed_sample *times, size_t count)
{
	u32 index = profile_store_sample(profile, sample);
	u64 untimed_value = sample->value, untimed_count = sample->count;

	for (size_t i = 0; i < count; i++) {
		log_entry(profile, index, times[i]);
		untimed_value -= times[i].value;
		untimed_count -= times[i].count;
	}
	if (untimed_value || untimed_count)
		log_weight(profile, index, untimed_value, untimed_count, SAMPLE_TIME_UNKNOWN);
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	profile_add_sample_at(profile, sample, SAMPLE_TIME_UNKNOWN);
}

void profile_add_loss_at(struct profile *profile, const char *reason, u64 value, u64 count,
			 u64 unix_ns)
{
	log_weight(profile, profile_store_loss(profile, reason, value, count), value, count,
		   unix_ns);
}

void profile_add_loss_over(struct profile *profile, const char *reason, struct timed_sample time)
{
	log_entry(profile, profile_store_loss(profile, reason, time.value, time.count), time);
}

void profile_add_loss(struct profile *profile, const char *reason, u64 value, u64 count)
{
	profile_add_loss_at(profile, reason, value, count, SAMPLE_TIME_UNKNOWN);
}

void profile_merge_log(struct profile *profile, const struct sample_log *log, const u32 *indexes)
{
	sample_log_coarsen(profile->log, log->resolution_ns);
	vec_for_each(entry, &log->entries)
		log_entry(profile, indexes[entry->sample], *entry);
}
