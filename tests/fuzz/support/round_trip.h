/* What holds of any profile that was read from a file. */
#pragma once

#include "daemon/formats/input.h"

/* NULL if the file is refused. */
struct profile *round_trip_read(const void *bytes, size_t size, struct input_options options);
/* Writes @profile and reads it back. The bits of @choice pick a view, and one more format. */
void round_trip_check(const struct profile *profile, size_t choice);
