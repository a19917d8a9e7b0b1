/*
 * Estimates which inlined method holds a pc that has no debug record. The compilers record only
 * calls and polls, and the next record by address often belongs to an unrelated branch. So this
 * follows the code's likely path instead, and looks down each branch to a failed check's call.
 */
#pragma once

#include "symbolizer/hotspot/nearby.h"

enum estimate {
	ESTIMATE_FOUND,
	ESTIMATE_RETURNS, /* nothing lies between the pc and the method's end */
	ESTIMATE_UNKNOWN,
};

/* Addresses count from @begin. Only the code on the path is read. */
struct recorded_code {
	struct nearby *memory;
	u64 begin, size;
	bool (*has_record)(const void *context, u64 address);
	const void *context;
};

/* Sets *@address, which is the pc, to that of the record that describes it best. */
enum estimate estimate_position(const struct recorded_code *code, u64 *address);
