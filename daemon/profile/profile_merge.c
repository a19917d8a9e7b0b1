/* Adds one profile to another. */
#include "daemon/profile/profile_state.h"

void profile_merge_trimmed(struct profile *profile, const struct profile *part, stack_trimmer *trim,
			   void *context)
{
	/* One more than the id here, so that 0 is a frame that has not come up yet. */
	SCOPED(free) u32 *ids = xcalloc(part->names.frames.count, sizeof(*ids));
	SCOPED(free) u32 *indexes = part->log ? xcalloc(part->samples.count, sizeof(u32)) : NULL;
	VEC(u32) frames = { 0 };

	if (indexes)
		profile_start_log(profile, part->log->limit, part->log->resolution_ns);
	for (size_t i = 0; i < part->samples.count; i++) {
		struct profile_sample copy = part->samples.items[i]->sample;
		SCOPED(free) bool *is_dropped = trim ? xcalloc(copy.depth, sizeof(bool)) : NULL;

		if (trim)
			trim(&copy, is_dropped, context);
		frames.count = 0;
		for (const u32 *id = copy.frames; id < copy.frames + copy.depth; id++) {
			if (trim && is_dropped[id - copy.frames])
				continue;
			ids[*id] = ids[*id]
					   ?: 1 + profile_add_frame(profile,
								    part->names.frames.items[*id]);
			vec_push(&frames, ids[*id] - 1);
		}
		copy.frames = frames.items;
		copy.depth = frames.count;
		if (indexes)
			indexes[i] = profile_store_sample(profile, &copy);
		else
			profile_add_sample(profile, &copy);
	}
	if (indexes)
		profile_merge_log(profile, part->log, indexes);
	vec_for_each(wait, &part->long_waits->waits)
		profile_merge_long_wait(profile, part, *wait, trim, context);
	profile->long_waits->dropped_ns =
		MAX(profile->long_waits->dropped_ns, part->long_waits->dropped_ns);
	vec_for_each(loss, &part->losses)
		profile_explain_loss(profile, (*loss)->reason, (*loss)->value);
	for (int shortfall = 0; shortfall < SHORTFALL_COUNT; shortfall++)
		profile_add_shortfall(profile, shortfall, part->shortfalls[shortfall]);
	profile_merge_notes(profile, part);
	pauses_merge(profile->pauses, part->pauses, NULL, NULL);
	vec_free(&frames);
}

void profile_merge(struct profile *profile, const struct profile *part)
{
	profile_merge_trimmed(profile, part, NULL, NULL);
}
