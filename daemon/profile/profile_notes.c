/* What a profile says is missing: the reasons for its losses, its shortfalls and its notes. */
#include "daemon/profile/profile_state.h"

#define MAX_MERGED_NOTES 50

static struct profile_loss *intern_loss(struct profile *profile, const char *reason)
{
	SCOPED(free) char *clean = name_printable_copy(reason);

	vec_for_each(known, &profile->losses) {
		if (strcmp((*known)->reason, clean) == 0)
			return *known;
	}

	struct profile_loss *loss = xcalloc(1, sizeof(*loss));
	loss->reason = MOVE(clean);
	vec_push(&profile->losses, loss);
	return loss;
}

void profile_explain_loss(struct profile *profile, const char *reason, u64 value)
{
	intern_loss(profile, reason)->value += value;
}

struct profile_loss profile_unexplained_loss(const struct profile *profile)
{
	u64 value = profile->info->has_stacks_only ? profile->totals.lost : 0;

	vec_for_each(loss, &profile->losses)
		value -= MIN((*loss)->value, value);
	return (struct profile_loss){ "the file does not say why", value };
}

const struct profile_loss *profile_loss(const struct profile *profile, size_t index)
{
	return index < profile->losses.count ? profile->losses.items[index] : NULL;
}

void profile_add_shortfall(struct profile *profile, enum shortfall shortfall, u64 value)
{
	if (shortfall != SHORTFALL_NONE)
		profile->shortfalls[shortfall] += value;
}

u64 profile_shortfall(const struct profile *profile, enum shortfall shortfall)
{
	return profile->shortfalls[shortfall];
}

bool profile_has_note(const struct profile *profile, const char *text)
{
	const char *note;

	for (size_t i = 0; (note = profile_note(profile, i)); i++)
		if (strcmp(note, text) == 0)
			return true;
	return false;
}

void profile_add_note(struct profile *profile, const char *note)
{
	SCOPED(free) char *clean = name_printable_copy(note);

	vec_for_each(known, &profile->notes) {
		if (strcmp(*known, clean) == 0)
			return;
	}
	vec_push(&profile->notes, MOVE(clean));
}

void profile_merge_notes(struct profile *profile, const struct profile *part)
{
	vec_for_each(note, &part->notes)
		if (profile->notes.count < MAX_MERGED_NOTES)
			profile_add_note(profile, *note);
}

const char *profile_note(const struct profile *profile, size_t index)
{
	return index < profile->notes.count ? profile->notes.items[index] : NULL;
}
