/* How long to wait before the next try. */
#pragma once

#include "include/types.h"

#define BACKOFF_FIRST_NS (500 * NS_PER_MS)
#define BACKOFF_MAX_NS (30 * NS_PER_S)
#define BACKOFF_MAX_ASKED_NS (300 * NS_PER_S)

/* After @failures in a row, which is at least 1. @asked_ns is the server's wish, or 0. */
u64 backoff_ns(u64 failures, u64 asked_ns);
