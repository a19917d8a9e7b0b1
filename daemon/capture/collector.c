#include "daemon/capture/collector.h"

#include <stdarg.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/lock.h"
#include "common/log.h"

#define MAX_WARNINGS 50
/* What a profile takes for each frame or stack beside its text or ids, roughly. */
#define ENTRY_BYTES 200
/* In a capture of many windows, the log has each warning at most so often. */
#define WARNING_PERIOD_NS (3600 * NS_PER_S)

struct leak_stack {
	u64 key;
	struct profile_origin origin;
	u32 depth;
	UT_hash_handle hh;
	u32 frames[];
};

struct collector {
	pthread_mutex_t lock;
	bool per_thread;
	u64 share_bytes;
	size_t frame_count, sample_count; /* in the profile, as far as they are charged */
	struct profile *profile;	  /* NULL once it is handed over */
	u64 window;
	struct leak_stack *leak_stacks;
	u64 warned[MAX_WARNINGS], warned_count, warned_since_ns;
};

struct collector *collector_new(enum profile_event event, bool per_thread, u64 share_bytes)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	pthread_mutex_init(&collector->lock, NULL);
	collector->per_thread = per_thread;
	collector->share_bytes = share_bytes;
	collector->profile = profile_new(event);
	return collector;
}

static struct profile_origin origin_of(const struct collector *collector,
				       const struct stack_record *record,
				       const struct labels *labels)
{
	return (struct profile_origin){
		.process = record->process,
		.pid = record->header.pid,
		.thread = collector->per_thread ? record->thread : "",
		.tid = collector->per_thread ? record->header.tid : 0,
		.unit = labels->unit,
		.container = labels->container,
		.main_class = labels->main_class,
	};
}

static void keep_leak_stack(struct collector *collector, u64 key, struct profile_origin origin,
			    const u32 *frames, u32 depth)
{
	struct leak_stack *stack = xcalloc(1, sizeof(*stack) + depth * sizeof(*frames)), *replaced;

	*stack = (struct leak_stack){ .key = key,
				      .origin = profile_add_origin(collector->profile, origin),
				      .depth = depth };
	memcpy(stack->frames, frames, depth * sizeof(*frames));
	HASH_REPLACE(hh, collector->leak_stacks, key, sizeof(stack->key), stack, replaced);
	free(replaced);
}

static u32 own_id(struct collector *collector, struct frame_source *source, u32 id)
{
	while (source->ids.count <= id)
		vec_push(&source->ids, 0);

	u32 *known = &source->ids.items[id];

	*known = *known
			 ?: 1 + profile_add_frame(collector->profile,
						  profile_frame(source->frames, id));
	return *known - 1;
}

size_t frame_bytes(const struct named_frame *frame)
{
	return ENTRY_BYTES + strnlen(frame->name, PROFILE_MAX_NAME_BYTES) +
	       strnlen(frame->file, PROFILE_MAX_NAME_BYTES);
}

/* A frame or a stack is charged to the first process that brings it. */
static void charge(struct collector *collector, struct frame_source *source)
{
	const struct profile_sample *sample;
	const struct named_frame *frame;

	for (; (frame = profile_frame(collector->profile, collector->frame_count));
	     collector->frame_count++)
		source->used_bytes += frame_bytes(frame);
	for (; (sample = profile_sample(collector->profile, collector->sample_count));
	     collector->sample_count++)
		source->used_bytes += ENTRY_BYTES + sample->depth * sizeof(*sample->frames);
}

void collector_stack(struct collector *collector, const struct stack_record *record,
		     const struct labels *labels, struct frame_source *source, u32 *frames,
		     u32 depth, u64 count)
{
	LOCKED(&collector->lock);
	struct profile_origin origin = origin_of(collector, record, labels);

	if (!collector->profile)
		return;
	if (source->window != collector->window)
		source->ids.count = source->used_bytes = 0;
	source->window = collector->window;
	if (source->used_bytes >= collector->share_bytes) {
		profile_add_loss(collector->profile, SHARE_LOSS, record->value, count);
		return;
	}
	for (u32 i = 0; i < depth; i++)
		frames[i] = own_id(collector, source, frames[i]);
	if (record->header.type == RECORD_LEAK_STACK)
		keep_leak_stack(collector, record->key, origin, frames, depth);
	else
		profile_add_sample(collector->profile,
				   &(struct profile_sample){ origin, frames, depth, record->value,
							     count, NULL });
	if (record->header.type == RECORD_LEAK_STACK)
		source->used_bytes += ENTRY_BYTES + depth * sizeof(*frames);
	charge(collector, source);
}

void collector_loss(struct collector *collector, const char *reason, u64 value, u64 count)
{
	LOCKED(&collector->lock);

	if (collector->profile)
		profile_add_loss(collector->profile, reason, value, count);
}

static bool is_news(struct collector *collector, const char *text)
{
	u64 hash = hash_bytes(text, strlen(text));

	if (collector->window && now_ns() - collector->warned_since_ns > WARNING_PERIOD_NS)
		collector->warned_count = 0;
	if (!collector->warned_count)
		collector->warned_since_ns = now_ns();
	for (size_t i = 0; i < collector->warned_count; i++)
		if (collector->warned[i] == hash)
			return false;
	if (collector->warned_count == MAX_WARNINGS)
		return false;
	collector->warned[collector->warned_count++] = hash;
	return true;
}

void collector_warn(struct collector *collector, const char *format, ...)
{
	LOCKED(&collector->lock);
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!collector->profile || profile_note(collector->profile, MAX_WARNINGS - 1))
		return;
	profile_add_note(collector->profile, text);
	if (is_news(collector, text))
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

struct profile *collector_copy(struct collector *collector)
{
	LOCKED(&collector->lock);
	struct profile *copy = profile_new(profile_info(collector->profile)->event);

	profile_merge(copy, collector->profile);
	return copy;
}

struct profile *collector_take(struct collector *collector)
{
	LOCKED(&collector->lock);
	struct profile *taken = collector->profile;

	collector->profile = profile_new(profile_info(taken)->event);
	collector->window++;
	collector->frame_count = collector->sample_count = 0;
	return taken;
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
	sample.origin = stack->origin;
	profile_add_sample(profile, &sample);
	return true;
}

struct profile_totals collector_totals(struct collector *collector)
{
	LOCKED(&collector->lock);
	return collector->profile ? profile_totals(collector->profile)
				  : (struct profile_totals){ 0 };
}

struct profile *collector_finish(struct collector *collector)
{
	LOCKED(&collector->lock);
	return MOVE(collector->profile);
}
