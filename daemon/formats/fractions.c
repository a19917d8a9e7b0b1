#include "daemon/formats/fractions.h"

#include <math.h>

#include "common/hash.h"
#include "common/vec.h"

/* Ten times 0.1 is not quite 1. */
#define SLACK 1e-6

struct fraction {
	UT_hash_handle hh;
	double sum;
	u32 depth;
	u32 frames[];
};

void fractions_add(struct fractions *fractions, const u32 *frames, u32 depth, double amount)
{
	size_t size = depth * sizeof(*frames);
	struct fraction *entry;

	HASH_FIND(hh, fractions->table, frames, size, entry);
	if (!entry) {
		if (HASH_COUNT(fractions->table) >= PROFILE_MAX_SAMPLES)
			return;
		entry = xcalloc(1, sizeof(*entry) + size);
		entry->depth = depth;
		memcpy(entry->frames, frames, size);
		HASH_ADD_KEYPTR(hh, fractions->table, entry->frames, size, entry);
	}
	entry->sum += amount;
}

static double remainder_of(const struct fraction *entry)
{
	return entry->sum - floor(entry->sum);
}

static int compare_remainders(const struct fraction *a, const struct fraction *b)
{
	return COMPARE(remainder_of(b), remainder_of(a));
}

bool fractions_settle(struct fractions *fractions, struct profile *profile)
{
	bool is_rounded = false;
	double left = 0;

	HASH_SORT(fractions->table, compare_remainders);
	for (struct fraction *entry = fractions->table; entry; entry = entry->hh.next)
		left += remainder_of(entry);
	for (struct fraction *entry = fractions->table; entry; entry = entry->hh.next) {
		u64 value = (u64)entry->sum + (left-- >= 0.5);
		struct profile_sample sample = { .frames = entry->frames,
						 .depth = entry->depth,
						 .value = value };

		profile_add_sample(profile, &sample);
		is_rounded |= fabs((double)value - entry->sum) > SLACK;
	}
	return is_rounded;
}

void fractions_free(struct fractions *fractions)
{
	hash_free(fractions->table, free);
}
