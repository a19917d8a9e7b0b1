#include "daemon/capture/leaks/climb.h"

/* Pages come and go at the limit, so a rise must be this part of the growth so far. */
#define RISE_DIVISOR 64
/* A process that was level for longer had stopped growing by itself. */
#define MAX_STALL_NS (120 * NS_PER_S)

void climb_add_reading(struct climb *climb, u64 time_ns, u64 resident_bytes)
{
	if (!climb->first_bytes)
		climb->first_bytes = climb->top_bytes = resident_bytes;
	if (resident_bytes <=
	    climb->top_bytes + (climb->top_bytes - climb->first_bytes) / RISE_DIVISOR)
		return;
	climb->top_bytes = resident_bytes;
	climb->top_ns = time_ns;
}

u64 climb_stall_ns(const struct climb *climb, u64 end_ns)
{
	u64 stall_ns = end_ns - MIN(climb->top_ns, end_ns);

	return climb->top_ns && stall_ns <= MAX_STALL_NS ? stall_ns : 0;
}
