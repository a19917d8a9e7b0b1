/* What a file may hold. docs/formats.md states these. */
#pragma once

#include <stdint.h>

#include "include/types.h"

/* Sizes are after decompression. */
#define MAX_FOLDED_BYTES (2ULL << 30)
#define MAX_PPROF_BYTES (256ULL << 20)
#define MAX_PPROF_UNPACKED_BYTES (1ULL << 30)
#define MAX_LINE_BYTES (16ULL << 20)
#define MAX_STACK_DEPTH 65536
#define MAX_DISTINCT_FRAMES 4000000
/* pprof's values are signed. */
#define MAX_TOTAL ((u64)INT64_MAX)
