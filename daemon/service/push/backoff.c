#include "daemon/service/push/backoff.h"

#include <sys/random.h>

u64 backoff_ns(u64 failures, u64 asked_ns)
{
	u64 span_ns = BACKOFF_FIRST_NS, chance = 0;

	for (; failures > 1 && span_ns < BACKOFF_MAX_NS; failures--)
		span_ns = MIN(2 * span_ns, BACKOFF_MAX_NS);
	/* The hosts of a fleet fail together, and must not all come back together. */
	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
		chance = 0;
	return MAX(span_ns / 2, MIN(asked_ns, BACKOFF_MAX_ASKED_NS)) + chance % (span_ns / 2);
}
