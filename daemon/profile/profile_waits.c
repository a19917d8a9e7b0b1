/* Keeps the frames and names of a profile's long waits among its own. */
#include "daemon/profile/profile_state.h"

#include "common/hash.h"

void profile_add_long_wait(struct profile *profile, const struct long_wait *wait)
{
	struct long_wait hashed = *wait;
	u64 hash = 0;

	/* Each name is stored once. */
	for (u32 i = 0; i < wait->waiter.depth; i++)
		hash = hash_mix(hash, (u64)profile_frame(profile, wait->waiter.frames[i])->name);
	hashed.stack_hash = hash >> 32;

	struct long_wait *kept = long_waits_add(profile->long_waits, &hashed);

	if (!kept)
		return;
	kept->waiter.origin = profile_add_origin(profile, kept->waiter.origin);
	kept->holder.origin = profile_add_origin(profile, kept->holder.origin);
}

/* Gives @sample, of @from, frames of @profile. The caller frees those. @trim may be NULL. */
static u32 *adopt_frames(struct profile *profile, const struct profile *from,
			 struct profile_sample *sample, stack_trimmer *trim, void *context)
{
	SCOPED(free) bool *is_dropped = xcalloc(sample->depth + 1, sizeof(bool));
	u32 *frames = xcalloc(sample->depth + 1, sizeof(*frames)), depth = 0;

	if (trim)
		trim(sample, is_dropped, context);
	for (u32 i = 0; i < sample->depth; i++)
		if (!is_dropped[i])
			frames[depth++] =
				profile_add_frame(profile, profile_frame(from, sample->frames[i]));
	sample->frames = frames;
	sample->depth = depth;
	return frames;
}

void profile_merge_long_wait(struct profile *profile, const struct profile *from,
			     struct long_wait wait, stack_trimmer *trim, void *context)
{
	u32 *waiter = adopt_frames(profile, from, &wait.waiter, trim, context);
	u32 *holder = adopt_frames(profile, from, &wait.holder, trim, context);

	profile_add_long_wait(profile, &wait);
	free(waiter);
	free(holder);
}

void profile_copy_long_wait(struct profile *profile, const struct profile *from,
			    const struct long_wait *wait)
{
	profile_merge_long_wait(profile, from, *wait, NULL, NULL);
}

const struct long_wait *profile_long_wait(const struct profile *profile, size_t index)
{
	const struct long_waits *list = profile->long_waits;

	return index < list->waits.count ? &list->waits.items[index] : NULL;
}

struct long_waits *profile_long_waits(const struct profile *profile)
{
	return profile->long_waits;
}
