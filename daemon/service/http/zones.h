/* The host's time zone, in which results and messages give their times. */
#pragma once

#include <jansson.h>

#include "include/types.h"

/* A new list of each offset from UTC that is in force within a month of the range. */
json_t *zones_describe(u64 since_unix_ns, u64 until_unix_ns);
