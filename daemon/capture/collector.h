/* Where workers put named stacks: a profile behind a lock. */
#pragma once

#include "daemon/profile/profile.h"
#include "include/record.h"

struct collector;

struct collector *collector_new(enum profile_event event, bool per_thread);

u32 collector_frame(struct collector *collector, const struct named_frame *frame);
/* @frames are ids, the root first. A sample counts at once; a leak's stack is kept by its key. */
void collector_stack(struct collector *collector, const struct stack_record *record,
		     const u32 *frames, u32 depth);
void collector_loss(struct collector *collector, const char *reason, u64 value, u64 count);
/* Tells the user, once, and keeps the text with the result. */
void collector_warn(struct collector *collector, const char *format, ...) PRINTF_LIKE(2);

/* Gives weight to the leak stack with this key. False if it never arrived. */
bool collector_leak(struct collector *collector, u64 key, u64 bytes, u64 blocks);

struct profile_totals collector_totals(struct collector *collector);
/* Hands over the profile. Whatever a straggling worker adds afterwards goes nowhere. */
struct profile *collector_finish(struct collector *collector);
