/* The inside of a profile, for the files that implement profile.h. */
#pragma once

#include "daemon/profile/profile.h"

struct sample_entry {
	struct profile_sample sample; /* its origin and frames are the key */
	struct trend trend[];	      /* one, in a profile of leaks */
};

struct profile {
	struct profile_info *info;
	struct pauses *pauses;
	struct profile_totals totals;
	size_t stack_frames;

	struct name_table names;
	struct arena stack_arena, sample_arena;
	/* Most stacks have one origin. The first sample of each is found by its frames alone. */
	struct id_table first_sample_table, other_sample_table;
	struct process_entry *process_table;

	VEC(struct sample_entry *) samples;
	VEC(u8) stack_traits; /* by sample */
	VEC(struct profile_loss *) losses;
	VEC(char *) notes;
	u64 shortfalls[SHORTFALL_COUNT];
	struct long_waits *long_waits;
	struct sample_log *log; /* NULL unless it was started */
};

/* profile.c. These two leave the log alone. */
/* Returns the index of the sample that took the weight, which is [lost] if there is no room. */
u32 profile_store_sample(struct profile *profile, const struct profile_sample *sample);
/* Returns the index of the sample [lost], or ID_NONE if there is no @value to add. */
u32 profile_store_loss(struct profile *profile, const char *reason, u64 value, u64 count);

/* profile_times.c. @indexes maps each sample of the log's own profile to one of @profile. */
void profile_merge_log(struct profile *profile, const struct sample_log *log, const u32 *indexes);

/* profile_waits.c. The frames of @wait are those of @from. @trim may be NULL. */
void profile_merge_long_wait(struct profile *profile, const struct profile *from,
			     struct long_wait wait, stack_trimmer *trim, void *context);
