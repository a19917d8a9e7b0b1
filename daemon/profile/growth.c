#include "daemon/profile/growth.h"

#include <string.h>

#define PARTS 3
#define PART_STEPS (GROWTH_STEPS / PARTS)
/* Each part must bring at least this fraction of the threshold. */
#define PART_DIVISOR 8

void growth_add(struct growth *growth, u64 bytes)
{
	if (growth->count == ARRAY_SIZE(growth->bytes))
		memmove(growth->bytes, growth->bytes + 1, --growth->count * sizeof(bytes));
	growth->bytes[growth->count++] = bytes;
}

/* The least from @step on. What was given back later does not count as growth. */
static u64 floor_from(const struct growth *growth, u32 step)
{
	u64 least = growth->bytes[step];

	while (++step < growth->count)
		least = MIN(least, growth->bytes[step]);
	return least;
}

u64 growth_judge(const struct growth *growth, u64 threshold_bytes)
{
	if (growth->count < ARRAY_SIZE(growth->bytes))
		return 0;
	for (u32 step = 0; step < GROWTH_STEPS; step += PART_STEPS)
		if (floor_from(growth, step + PART_STEPS) <
		    floor_from(growth, step) + threshold_bytes / PART_DIVISOR)
			return 0;

	u64 first = growth->bytes[0], last = growth->bytes[GROWTH_STEPS];

	return last >= first + threshold_bytes ? last - first : 0;
}
