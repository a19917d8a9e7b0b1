#include "daemon/capture/collector.h"

#include <stdarg.h>

#include "common/hash.h"
#include "common/lock.h"
#include "common/log.h"

#define MAX_WARNINGS 50

struct leak_stack {
	u64 key;
	struct stack_record record;
	u32 depth;
	UT_hash_handle hh;
	u32 frames[];
};

struct collector {
	pthread_mutex_t lock;
	bool per_thread;
	struct profile *profile; /* NULL once it is handed over */
	struct leak_stack *leak_stacks;
};

struct collector *collector_new(enum profile_event event, bool per_thread)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	pthread_mutex_init(&collector->lock, NULL);
	collector->per_thread = per_thread;
	collector->profile = profile_new(event);
	return collector;
}

u32 collector_frame(struct collector *collector, const struct named_frame *frame)
{
	LOCKED(&collector->lock);
	return collector->profile ? profile_add_frame(collector->profile, frame) : 0;
}

static void add_sample(const struct collector *collector, struct profile *profile,
		       const struct stack_record *record, struct profile_sample sample)
{
	sample.origin = (struct profile_origin){
		.process = record->process,
		.pid = record->header.pid,
		.thread = collector->per_thread ? record->thread : "",
		.tid = collector->per_thread ? record->header.tid : 0,
	};
	profile_add_sample(profile, &sample);
}

static void keep_leak_stack(struct collector *collector, const struct stack_record *record,
			    const u32 *frames, u32 depth)
{
	struct leak_stack *stack = xcalloc(1, sizeof(*stack) + depth * sizeof(*frames)), *replaced;

	*stack = (struct leak_stack){ .key = record->key, .record = *record, .depth = depth };
	memcpy(stack->frames, frames, depth * sizeof(*frames));
	HASH_REPLACE(hh, collector->leak_stacks, key, sizeof(stack->key), stack, replaced);
	free(replaced);
}

void collector_stack(struct collector *collector, const struct stack_record *record,
		     const u32 *frames, u32 depth)
{
	LOCKED(&collector->lock);

	if (!collector->profile)
		return;
	if (record->header.type == RECORD_LEAK_STACK)
		keep_leak_stack(collector, record, frames, depth);
	else
		add_sample(collector, collector->profile, record,
			   (struct profile_sample){
				   .frames = frames, .depth = depth, .value = 1, .count = 1 });
}

void collector_loss(struct collector *collector, const char *reason, u64 value, u64 count)
{
	LOCKED(&collector->lock);

	if (collector->profile)
		profile_add_loss(collector->profile, reason, value, count);
}

void collector_warn(struct collector *collector, const char *format, ...)
{
	LOCKED(&collector->lock);
	char text[1024];
	size_t count = 0;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!collector->profile || profile_note(collector->profile, MAX_WARNINGS - 1))
		return;
	while (profile_note(collector->profile, count))
		count++;
	profile_add_note(collector->profile, text);
	if (profile_note(collector->profile, count))
		log_warning("%s", text);
}

static const struct leak_stack *find_leak_stack(const struct collector *collector, u64 key)
{
	struct leak_stack *stack;

	HASH_FIND(hh, collector->leak_stacks, &key, sizeof(key), stack);
	return stack;
}

bool collector_search_callers(struct collector *collector, u64 key,
			      bool (*is_wanted)(const struct named_frame *, void *), void *context,
			      bool *is_found)
{
	LOCKED(&collector->lock);
	const struct leak_stack *stack = find_leak_stack(collector, key);

	*is_found = false;
	for (u32 i = 0; stack && i + 1 < stack->depth && !*is_found; i++)
		*is_found = is_wanted(profile_frame(collector->profile, stack->frames[i]), context);
	return stack != NULL;
}

struct profile *collector_copy(struct collector *collector, bool take)
{
	LOCKED(&collector->lock);
	struct profile *copy = profile_new(profile_info(collector->profile)->event);

	profile_merge(copy, collector->profile);
	if (take)
		profile_clear_samples(collector->profile);
	return copy;
}

bool collector_add_leak(struct collector *collector, struct profile *profile, u64 key,
			struct profile_sample sample)
{
	LOCKED(&collector->lock);
	const struct leak_stack *stack = find_leak_stack(collector, key);

	if (!stack)
		return false;

	SCOPED(free) u32 *frames = xcalloc(stack->depth, sizeof(*frames));

	for (u32 i = 0; i < stack->depth; i++)
		frames[i] = profile_add_frame(profile,
					      profile_frame(collector->profile, stack->frames[i]));
	sample.frames = frames;
	sample.depth = stack->depth;
	add_sample(collector, profile, &stack->record, sample);
	return true;
}

struct profile_totals collector_totals(struct collector *collector)
{
	LOCKED(&collector->lock);
	return profile_totals(collector->profile);
}

struct profile *collector_finish(struct collector *collector)
{
	LOCKED(&collector->lock);
	return MOVE(collector->profile);
}
