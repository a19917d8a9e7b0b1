/* A file as `mixstack convert` takes it: its format is detected, and it may be compressed. */
#include "tests/fuzz/support/property.h"
#include "tests/fuzz/support/round_trip.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct input_options options = { .scale = size % 7 ? 1 : 1000 };

	if (size % 3 == 0)
		options.event = event_type(size / 3 % EVENT_OTHER)->name;

	SCOPED(profile) struct profile *profile = round_trip_read(bytes, size, options);

	if (profile)
		round_trip_check(profile, size);
	return 0;
}
