#include "daemon/service/http/zones.h"

#include <time.h>

#define DAY_S (24 * 3600L)
#define MARGIN_S (31 * DAY_S)
/* No zone changes its offset, and changes it back, within this. */
#define STRIDE_S (7 * DAY_S)

static struct tm local_time(time_t unix_s)
{
	struct tm local = { .tm_zone = "UTC" };

	localtime_r(&unix_s, &local);
	return local;
}

static json_t *describe_zone(time_t since_s)
{
	struct tm local = local_time(since_s);

	return json_pack("{sI sI ss}", "since_ms", (json_int_t)since_s * 1000, "offset_ms",
			 (json_int_t)local.tm_gmtoff * 1000, "name", local.tm_zone);
}

/* The first second after @before_s that has another offset. @after_s has one. */
static time_t find_change(time_t before_s, time_t after_s)
{
	long offset_s = local_time(before_s).tm_gmtoff;

	while (after_s - before_s > 1) {
		time_t middle_s = before_s + (after_s - before_s) / 2;

		*(local_time(middle_s).tm_gmtoff == offset_s ? &before_s : &after_s) = middle_s;
	}
	return after_s;
}

json_t *zones_describe(u64 since_unix_ns, u64 until_unix_ns)
{
	time_t at_s = (time_t)(since_unix_ns / NS_PER_S) - MARGIN_S;
	json_t *zones = json_pack("[o]", describe_zone(at_s));

	for (; at_s < (time_t)(until_unix_ns / NS_PER_S) + MARGIN_S; at_s += STRIDE_S)
		if (local_time(at_s).tm_gmtoff != local_time(at_s + STRIDE_S).tm_gmtoff)
			json_array_append_new(zones,
					      describe_zone(find_change(at_s, at_s + STRIDE_S)));
	return zones;
}
