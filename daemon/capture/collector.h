/* Where workers put named stacks: a profile behind a lock. */
#pragma once

#include "common/vec.h"
#include "daemon/capture/labels.h"
#include "daemon/profile/profile.h"
#include "include/record.h"

/* The memory that one process's stacks and names may take of a profile; more if it has no rival. */
#define PROFILE_SHARE_BYTES (256ULL << 20)
#define PROFILE_SOLE_SHARE_BYTES (2ULL << 30)
#define SHARE_LOSS "a process was past its share"

struct collector;

struct collector *collector_new(enum profile_event event, bool per_thread, u64 share_bytes);

/* One worker's frames, which go when their process does. Zero it to start. */
struct frame_source {
	struct profile *frames;
	VEC(u32) ids;	/* in the collector's profile, plus 1; or 0 */
	u64 used_bytes; /* of that profile */
	u64 window;	/* for which those two hold */
};

/* About the memory that a profile takes for @frame. */
size_t frame_bytes(const struct named_frame *frame);

/*
 * @frames are ids in @source, the root first, and are overwritten. A sample counts at once; a
 * leak's stack is kept by its key.
 */
void collector_stack(struct collector *collector, const struct stack_record *record,
		     const struct labels *labels, struct frame_source *source, u32 *frames,
		     u32 depth, u64 count);
void collector_loss(struct collector *collector, const char *reason, u64 value, u64 count);
/* Tells the user, once, and keeps the text with the result. */
void collector_warn(struct collector *collector, const char *format, ...) PRINTF_LIKE(2);

/* The samples, losses and warnings so far. After the second, they start over. */
struct profile *collector_copy(struct collector *collector);
struct profile *collector_take(struct collector *collector);
/* These two return false if the leak stack with this key has not arrived. */
bool collector_add_leak(struct collector *collector, struct profile *profile, u64 key,
			struct profile_sample sample);
bool collector_search_callers(struct collector *collector, u64 key,
			      bool (*is_wanted)(const struct named_frame *, void *), void *context,
			      bool *is_found);

struct profile_totals collector_totals(struct collector *collector);
/* Hands over the profile of samples. Whatever a straggling worker adds afterwards goes nowhere. */
struct profile *collector_finish(struct collector *collector);
