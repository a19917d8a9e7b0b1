/* Bytes to a message, within a limit on memory, or else to the place where they are wrong. */
#pragma once

#include "common/arena.h"
#include "pprof.pb-c.h"

/* The message lives in @arena. NULL on an error. */
Pprof__Profile *pprof_unpack(struct arena *arena, const u8 *bytes, size_t size, struct error *err);
