/* The frames that a pprof message's locations stand for, and its strings. Nothing in it is trusted.
 */
#pragma once

#include "common/vec.h"
#include "daemon/profile/profile.h"
#include "pprof.pb-c.h"

struct locations;
typedef VEC(u32) frame_list;

/* NULL if the message has no such string. */
static inline const char *pprof_string(const Pprof__Profile *message, s64 index)
{
	return (u64)index < message->n_strings ? message->strings[index] : NULL;
}

/* Sorts the tables of @message by id. Frames are added to @profile as they are asked for. */
struct locations *locations_new(Pprof__Profile *message, struct profile *profile);
void locations_free(struct locations *locations);
DEFINE_SCOPED(locations, struct locations *, locations_free)

/* Appends the frames of location @id to @stack, the caller first. */
int locations_expand(struct locations *locations, u64 id, frame_list *stack, struct error *err);
