/* A profile's life, and its table of samples. */
#include "daemon/profile/profile_state.h"

#include <assert.h>

#include "common/hash.h"

/* What is known of a sample's stack. */
enum {
	STACK_IS_WHOLE = 1,
	STACK_IS_LOST = 2,
};

struct process_entry {
	UT_hash_handle hh;
	u32 pid;
};

/* Strings, label sets and stacks are stored once, so a key holds only their addresses. */
#define SAMPLE_KEY_BYTES offsetof(struct profile_sample, depth)
static_assert(SAMPLE_KEY_BYTES == 4 * sizeof(void *) + 2 * sizeof(u32), "a key has no padding");

static const char no_name[] = "";

struct profile *profile_new(enum profile_event event)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->info = xcalloc(1, sizeof(*profile->info));
	profile->info->event = event;
	profile->pauses = xcalloc(1, sizeof(*profile->pauses));
	profile->long_waits = xcalloc(1, sizeof(*profile->long_waits));
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	name_table_clear(&profile->names);
	id_table_free(&profile->first_sample_table);
	id_table_free(&profile->other_sample_table);
	arena_free(&profile->stack_arena);
	arena_free(&profile->sample_arena);
	hash_free(profile->process_table, free);
	vec_for_each(loss, &profile->losses) {
		free((char *)(*loss)->reason);
		free(*loss);
	}
	vec_free(&profile->samples);
	vec_free(&profile->losses);
	vec_free(&profile->stack_traits);
	vec_for_each(note, &profile->notes)
		free(*note);
	vec_free(&profile->notes);
	sample_log_free(profile->log);
	long_waits_clear(profile->long_waits);
	free(profile->long_waits);
	pauses_clear(profile->pauses);
	free(profile->pauses);
	free(profile->info);
	free(profile);
}

struct profile_info *profile_info(const struct profile *profile)
{
	return profile->info;
}

struct pauses *profile_pauses(const struct profile *profile)
{
	return profile->pauses;
}

struct event_type profile_event_type(const struct profile *profile)
{
	const struct profile_info *info = profile->info;
	struct event_type type = *event_type(info->event);

	if (info->event == EVENT_OTHER && *info->value_type)
		type.value = (struct measure){ info->value_type, info->value_unit, NULL };
	if (info->has_stacks_only) {
		type.count = (struct measure){ 0 };
		type.if_empty = event_type(EVENT_OTHER)->if_empty;
	}
	return type;
}

u32 profile_add_frame(struct profile *profile, const struct named_frame *frame)
{
	return name_table_add_frame(&profile->names, frame);
}

static u32 add_marker(struct profile *profile, const char *name)
{
	struct named_frame marker = { .name = name, .kind = FRAME_MARKER };

	return profile_add_frame(profile, &marker);
}

bool profile_is_uncaught(const struct profile *profile, const struct profile_sample *sample)
{
	return profile_frame_kind(profile, sample->frames[0]) == FRAME_MARKER &&
	       strcmp(profile_frame(profile, sample->frames[0])->name, PROFILE_UNCAUGHT_NAME) == 0;
}

static u8 traits_of_stack(const struct profile *profile, const struct profile_sample *sample)
{
	const u32 *frames = sample->frames, depth = sample->depth;
	bool is_whole = true;

	for (u32 i = 0; i < depth; i++) {
		assert(frames[i] < profile->names.frames.count);
		is_whole &= profile_frame_kind(profile, frames[i]) != FRAME_MARKER;
	}
	if (is_whole || profile_is_uncaught(profile, sample))
		return STACK_IS_WHOLE;
	return depth == 1 && strcmp(profile_frame(profile, frames[0])->name, PROFILE_LOST_NAME) == 0
		       ? STACK_IS_LOST
		       : 0;
}

struct profile_origin profile_add_origin(struct profile *profile, struct profile_origin origin)
{
	origin.labels = name_table_add_labels(&profile->names, origin.labels);
	origin.process =
		origin.pid ? name_table_add_text(&profile->names, origin.process, "?") : no_name;
	origin.thread =
		origin.tid ? name_table_add_text(&profile->names, origin.thread, "?") : no_name;
	return origin;
}

static void count_process(struct profile *profile, u32 pid)
{
	struct process_entry *entry;

	HASH_FIND(hh, profile->process_table, &pid, sizeof(pid), entry);
	if (entry || !pid)
		return;
	entry = xcalloc(1, sizeof(*entry));
	entry->pid = pid;
	HASH_ADD(hh, profile->process_table, pid, sizeof(pid), entry);
	profile->totals.processes++;
}

static bool is_same_text(const char *stored, const char *text)
{
	return strcmp(stored, text ?: "") == 0;
}

static bool is_same_origin(const struct profile_origin *stored, const struct profile_origin *origin)
{
	return stored->pid == origin->pid && stored->tid == origin->tid &&
	       is_same_text(stored->process, origin->process) &&
	       is_same_text(stored->thread, origin->thread) &&
	       label_set_equals(stored->labels, origin->labels);
}

/* Returns its index. @key's origin and frames are the profile's own. */
static u32 add_sample(struct profile *profile, const struct profile_sample *key, u8 traits)
{
	bool has_trend = profile->info->event == EVENT_LEAKS && !profile->info->has_stacks_only;
	struct sample_entry *entry = arena_take(&profile->sample_arena,
						sizeof(*entry) + has_trend * sizeof(struct trend));

	entry->sample = *key;
	entry->sample.trend = has_trend ? entry->trend : NULL;
	vec_push(&profile->samples, entry);
	vec_push(&profile->stack_traits, traits);
	count_process(profile, key->origin.pid);
	return profile->samples.count - 1;
}

/* For a stack that is new. There is always room for [lost], which belongs to nobody. */
static u32 add_first_sample(struct profile *profile, const struct profile_sample *sample, u32 hash)
{
	u8 traits = traits_of_stack(profile, sample);
	size_t size = sample->depth * sizeof(u32);
	bool is_lost = traits & STACK_IS_LOST;

	if (!is_lost && (profile->samples.count >= PROFILE_MAX_SAMPLES ||
			 profile->stack_frames + sample->depth > PROFILE_MAX_STACK_FRAMES))
		return ID_NONE;

	struct profile_origin nobody = { 0 };
	struct profile_sample key = {
		.origin = profile_add_origin(profile, is_lost ? nobody : sample->origin),
		.frames = memcpy(arena_take(&profile->stack_arena, size), sample->frames, size),
		.depth = sample->depth,
	};

	profile->stack_frames += sample->depth;
	id_table_add(&profile->first_sample_table, hash, profile->samples.count);
	return add_sample(profile, &key, traits);
}

/* For the stack of the sample at @first, with another origin. */
static u32 intern_other_sample(struct profile *profile, u32 first, struct profile_origin origin)
{
	const struct profile_sample *model = profile_sample(profile, first);
	struct profile_sample key = { .origin = profile_add_origin(profile, origin),
				      .frames = model->frames,
				      .depth = model->depth };

	/* Cleaning may have made it the same origin. */
	if (memcmp(model, &key, SAMPLE_KEY_BYTES) == 0)
		return first;

	u32 hash = id_hash(&key, SAMPLE_KEY_BYTES);
	u32 found = id_table_find(&profile->other_sample_table, hash, id,
				  memcmp(profile->samples.items[id], &key, SAMPLE_KEY_BYTES) == 0);

	if (found != ID_NONE || profile->samples.count >= PROFILE_MAX_SAMPLES)
		return found;
	id_table_add(&profile->other_sample_table, hash, profile->samples.count);
	return add_sample(profile, &key, profile->stack_traits.items[first]);
}

static bool is_same_stack(const struct profile_sample *a, const struct profile_sample *b)
{
	return a->depth == b->depth && memcmp(a->frames, b->frames, a->depth * sizeof(u32)) == 0;
}

/* ID_NONE if the sample is new and the profile has no room for it. */
static u32 intern_sample(struct profile *profile, const struct profile_sample *sample)
{
	assert(sample->frames);

	u32 hash = id_hash(sample->frames, sample->depth * sizeof(u32));
	u32 first = id_table_find(&profile->first_sample_table, hash, id,
				  is_same_stack(&profile->samples.items[id]->sample, sample));

	if (first == ID_NONE)
		return add_first_sample(profile, sample, hash);
	if ((profile->stack_traits.items[first] & STACK_IS_LOST) ||
	    is_same_origin(&profile->samples.items[first]->sample.origin, &sample->origin))
		return first;
	return intern_other_sample(profile, first, sample->origin);
}

/* Returns the index of the sample that took the weight, or ID_NONE if the profile has no room. */
static u32 store_sample(struct profile *profile, const struct profile_sample *sample)
{
	u32 index = intern_sample(profile, sample);
	if (index == ID_NONE)
		return ID_NONE;

	struct sample_entry *entry = profile->samples.items[index];
	u8 traits = profile->stack_traits.items[index];

	entry->sample.value += sample->value;
	entry->sample.count += sample->count;
	if (entry->sample.trend && sample->trend)
		trend_add(entry->trend, sample->trend);
	profile->totals.value += sample->value;
	profile->totals.count += sample->count;
	profile->totals.whole += traits & STACK_IS_WHOLE ? sample->value : 0;
	profile->totals.lost += traits & STACK_IS_LOST ? sample->value : 0;
	profile->totals.lost_count += traits & STACK_IS_LOST ? sample->count : 0;
	return index;
}

u32 profile_store_loss(struct profile *profile, const char *reason, u64 value, u64 count)
{
	if (!value)
		return ID_NONE;

	u32 marker = add_marker(profile, PROFILE_LOST_NAME);
	struct profile_sample lost = {
		.frames = &marker, .depth = 1, .value = value, .count = count
	};

	profile_explain_loss(profile, reason, value);
	return store_sample(profile, &lost);
}

u32 profile_store_sample(struct profile *profile, const struct profile_sample *sample)
{
	struct profile_sample framed = *sample;
	u32 marker;

	/* No format can write a stack without a frame. */
	if (!framed.depth) {
		marker = add_marker(profile, "[broken:empty]");
		framed.frames = &marker;
		framed.depth = 1;
	}

	u32 index = store_sample(profile, &framed);

	if (index != ID_NONE)
		return index;
	return profile_store_loss(profile, "too many distinct stacks", sample->value,
				  sample->count);
}

size_t profile_frame_count(const struct profile *profile)
{
	return profile->names.frames.count;
}

size_t profile_sample_count(const struct profile *profile)
{
	return profile->samples.count;
}

const struct named_frame *profile_frame(const struct profile *profile, size_t id)
{
	return id < profile->names.frames.count ? profile->names.frames.items[id] : NULL;
}

enum frame_kind profile_frame_kind(const struct profile *profile, u32 id)
{
	return profile->names.kinds.items[id];
}

const struct profile_sample *profile_sample(const struct profile *profile, size_t index)
{
	return index < profile->samples.count ? &profile->samples.items[index]->sample : NULL;
}

struct profile_totals profile_totals(const struct profile *profile)
{
	return profile->totals;
}
