#include "daemon/profile/profile.h"

#include <assert.h>

#include "common/arena.h"
#include "common/hash.h"
#include "common/text.h"
#include "common/vec.h"

#define MAX_MERGED_NOTES 50

struct string_entry {
	UT_hash_handle hh;
	char text[];
};

struct frame_entry {
	UT_hash_handle hh;
	struct named_frame frame; /* the key */
	u32 id;
};

struct stack_entry {
	UT_hash_handle hh;
	struct sample_entry *latest; /* most stacks have one origin, which saves a search */
	bool is_whole;
	bool is_lost;
	u32 frames[];
};

struct sample_entry {
	UT_hash_handle hh;
	struct profile_sample sample; /* its origin and frames are the key */
	struct trend trend[];	      /* one, in a profile of leaks */
};

struct process_entry {
	UT_hash_handle hh;
	u32 pid;
};

/* Strings and stacks are stored once, so keys hold their addresses and are compared as bytes. */
#define SAMPLE_KEY_BYTES offsetof(struct profile_sample, depth)
static_assert(SAMPLE_KEY_BYTES == 6 * sizeof(void *) + 2 * sizeof(u32), "a key has no padding");
static_assert(sizeof(struct named_frame) == 2 * sizeof(void *) + 2 * sizeof(u32),
	      "a key has no padding");

struct profile {
	struct profile_info *info;
	struct profile_totals totals;
	size_t stack_frames;

	struct arena stack_arena, sample_arena;
	struct string_entry *string_table;
	struct frame_entry *frame_table;
	struct stack_entry *stack_table;
	struct sample_entry *sample_table;
	struct process_entry *process_table;

	VEC(const struct named_frame *) frames;
	VEC(u8) kinds; /* of the frames again, close together, since whole stacks are checked */
	VEC(const struct profile_sample *) samples;
	VEC(struct profile_loss *) losses;
	VEC(char *) notes;
};

static const char no_name[] = "";

void safepoints_add(struct safepoint_info *sum, const struct safepoint_info *part)
{
	sum->count += part->count;
	sum->total_ns += part->total_ns;
	for (size_t i = 0; i < WORST_SAFEPOINTS; i++) {
		u64 rest_ns = part->worst_ns[i];

		for (u64 *worst = sum->worst_ns; worst < sum->worst_ns + WORST_SAFEPOINTS;
		     worst++) {
			u64 longer_ns = MAX(*worst, rest_ns);

			rest_ns = MIN(*worst, rest_ns);
			*worst = longer_ns;
		}
	}
}

struct profile *profile_new(enum profile_event event)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->info = xcalloc(1, sizeof(*profile->info));
	profile->info->event = event;
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	HASH_CLEAR(hh, profile->stack_table);
	HASH_CLEAR(hh, profile->sample_table);
	arena_free(&profile->stack_arena);
	arena_free(&profile->sample_arena);
	hash_free(profile->process_table, free);
	vec_for_each(loss, &profile->losses) {
		free((char *)(*loss)->reason);
		free(*loss);
	}
	vec_free(&profile->samples);
	vec_free(&profile->losses);
	hash_free(profile->string_table, free);
	hash_free(profile->frame_table, free);
	vec_for_each(note, &profile->notes)
		free(*note);
	vec_free(&profile->frames);
	vec_free(&profile->kinds);
	vec_free(&profile->notes);
	free(profile->info);
	free(profile);
}

struct profile_info *profile_info(const struct profile *profile)
{
	return profile->info;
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

/* A printable copy of @text, of PROFILE_MAX_NAME_BYTES at most. */
static char *printable_copy(const char *text)
{
	/* Three more bytes complete any character that lies across the cut. */
	size_t length = strnlen(text, PROFILE_MAX_NAME_BYTES + 3);
	char *copy = memcpy(xcalloc(length + 1, 1), text, length);

	text_make_printable(copy);
	length = MIN(length, PROFILE_MAX_NAME_BYTES);
	while ((copy[length] & 0xc0) == 0x80)
		length--;
	copy[length] = '\0';
	return copy;
}

/* The profile's clean copy of @text, or of @if_empty when there is no text. */
static const char *intern_name(struct profile *profile, const char *text, const char *if_empty)
{
	struct string_entry *entry;

	if (!text || !*text)
		text = if_empty;
	/* Only clean names are stored, so one that is found needs no cleaning. */
	size_t length = strnlen(text, PROFILE_MAX_NAME_BYTES + 1);
	HASH_FIND(hh, profile->string_table, text, length, entry);
	if (entry)
		return entry->text;

	SCOPED(free) char *clean = printable_copy(text);
	for (char *at = clean; (at = strchr(at, ';'));)
		*at = '_';
	length = strlen(clean);
	HASH_FIND(hh, profile->string_table, clean, length, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry) + length + 1);
		memcpy(entry->text, clean, length);
		HASH_ADD_KEYPTR(hh, profile->string_table, entry->text, length, entry);
	}
	return entry->text;
}

u32 profile_add_frame(struct profile *profile, const struct named_frame *frame)
{
	struct named_frame key = *frame;
	struct frame_entry *entry;

	assert(frame->kind < FRAME_KIND_COUNT);
	key.name = intern_name(profile, frame->name, "?");
	key.file = intern_name(profile, frame->file, "");
	HASH_FIND(hh, profile->frame_table, &key, sizeof(key), entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->frame = key;
		entry->id = profile->frames.count;
		HASH_ADD(hh, profile->frame_table, frame, sizeof(key), entry);
		vec_push(&profile->frames, &entry->frame);
		vec_push(&profile->kinds, key.kind);
	}
	return entry->id;
}

static u32 add_marker(struct profile *profile, const char *name)
{
	struct named_frame marker = { .name = name, .kind = FRAME_MARKER };

	return profile_add_frame(profile, &marker);
}

static bool is_lost_stack(const struct profile *profile, const u32 *frames, u32 depth)
{
	const struct named_frame *frame = profile_frame(profile, frames[0]);

	return depth == 1 && frame->kind == FRAME_MARKER &&
	       strcmp(frame->name, PROFILE_LOST_NAME) == 0;
}

/* NULL if the stack is new and the profile has no room for it. There is always room for [lost]. */
static struct stack_entry *intern_stack(struct profile *profile, const u32 *frames, u32 depth)
{
	size_t size = depth * sizeof(*frames);
	struct stack_entry *stack;

	HASH_FIND(hh, profile->stack_table, frames, size, stack);
	if (stack)
		return stack;

	bool is_lost = is_lost_stack(profile, frames, depth);
	if (!is_lost && (profile->samples.count >= PROFILE_MAX_SAMPLES ||
			 profile->stack_frames + depth > PROFILE_MAX_STACK_FRAMES))
		return NULL;

	stack = arena_take(&profile->stack_arena, sizeof(*stack) + size);
	stack->is_lost = is_lost;
	stack->is_whole = true;
	for (u32 i = 0; i < depth; i++) {
		assert(frames[i] < profile->frames.count);
		stack->frames[i] = frames[i];
		stack->is_whole &= profile_frame_kind(profile, frames[i]) != FRAME_MARKER;
	}
	HASH_ADD_KEYPTR(hh, profile->stack_table, stack->frames, size, stack);
	profile->stack_frames += depth;
	return stack;
}

static const char *intern_label(struct profile *profile, const char *text)
{
	return text && *text ? intern_name(profile, text, "") : no_name;
}

struct profile_origin profile_add_origin(struct profile *profile, struct profile_origin origin)
{
	origin.unit = intern_label(profile, origin.unit);
	origin.container = intern_label(profile, origin.container);
	origin.main_class = intern_label(profile, origin.main_class);
	origin.process = origin.pid ? intern_name(profile, origin.process, "?") : no_name;
	origin.thread = origin.tid ? intern_name(profile, origin.thread, "?") : no_name;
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
	       is_same_text(stored->unit, origin->unit) &&
	       is_same_text(stored->container, origin->container) &&
	       is_same_text(stored->main_class, origin->main_class);
}

/* NULL if the sample is new and the profile has no room for it. */
static struct sample_entry *intern_sample(struct profile *profile, const struct stack_entry *stack,
					  const struct profile_sample *sample)
{
	struct profile_origin nobody = { 0 };
	struct profile_sample key = {
		.origin = profile_add_origin(profile, stack->is_lost ? nobody : sample->origin),
		.frames = stack->frames,
		.depth = sample->depth,
	};
	bool has_trend = profile->info->event == EVENT_LEAKS && !profile->info->has_stacks_only;
	struct sample_entry *entry;

	HASH_FIND(hh, profile->sample_table, &key, SAMPLE_KEY_BYTES, entry);
	if (entry || (!stack->is_lost && profile->samples.count >= PROFILE_MAX_SAMPLES))
		return entry;
	entry = arena_take(&profile->sample_arena,
			   sizeof(*entry) + has_trend * sizeof(struct trend));
	entry->sample = key;
	entry->sample.trend = has_trend ? entry->trend : NULL;
	HASH_ADD(hh, profile->sample_table, sample, SAMPLE_KEY_BYTES, entry);
	vec_push(&profile->samples, &entry->sample);
	count_process(profile, key.origin.pid);
	return entry;
}

/* False if the profile has no room for @sample. */
static bool store_sample(struct profile *profile, const struct profile_sample *sample)
{
	struct stack_entry *stack = intern_stack(profile, sample->frames, sample->depth);
	if (!stack)
		return false;

	struct sample_entry *entry = stack->latest;

	if (!entry || !is_same_origin(&entry->sample.origin, &sample->origin))
		entry = stack->latest = intern_sample(profile, stack, sample);
	if (!entry)
		return false;
	entry->sample.value += sample->value;
	entry->sample.count += sample->count;
	if (entry->sample.trend && sample->trend)
		trend_add(entry->trend, sample->trend);
	profile->totals.value += sample->value;
	profile->totals.count += sample->count;
	profile->totals.whole += stack->is_whole ? sample->value : 0;
	profile->totals.lost += stack->is_lost ? sample->value : 0;
	return true;
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	struct profile_sample framed = *sample;
	u32 marker;

	/* No format can write a stack without a frame. */
	if (!framed.depth) {
		marker = add_marker(profile, "[broken:empty]");
		framed.frames = &marker;
		framed.depth = 1;
	}
	if (!store_sample(profile, &framed))
		profile_add_loss(profile, "too many distinct stacks", sample->value, sample->count);
}

static struct profile_loss *intern_loss(struct profile *profile, const char *reason)
{
	SCOPED(free) char *clean = printable_copy(reason);

	vec_for_each(known, &profile->losses) {
		if (strcmp((*known)->reason, clean) == 0)
			return *known;
	}

	struct profile_loss *loss = xcalloc(1, sizeof(*loss));
	loss->reason = MOVE(clean);
	vec_push(&profile->losses, loss);
	return loss;
}

void profile_add_loss(struct profile *profile, const char *reason, u64 value, u64 count)
{
	if (!value)
		return;

	u32 marker = add_marker(profile, PROFILE_LOST_NAME);
	struct profile_sample lost = {
		.frames = &marker, .depth = 1, .value = value, .count = count
	};

	store_sample(profile, &lost);
	profile_explain_loss(profile, reason, value);
}

void profile_explain_loss(struct profile *profile, const char *reason, u64 value)
{
	intern_loss(profile, reason)->value += value;
}

void profile_add_note(struct profile *profile, const char *note)
{
	SCOPED(free) char *clean = printable_copy(note);

	vec_for_each(known, &profile->notes) {
		if (strcmp(*known, clean) == 0)
			return;
	}
	vec_push(&profile->notes, MOVE(clean));
}

void profile_merge_notes(struct profile *profile, const struct profile *part)
{
	vec_for_each(note, &part->notes)
		if (profile->notes.count < MAX_MERGED_NOTES)
			profile_add_note(profile, *note);
}

void profile_merge(struct profile *profile, const struct profile *part)
{
	/* One more than the id here, so that 0 is a frame that has not come up yet. */
	SCOPED(free) u32 *ids = xcalloc(part->frames.count, sizeof(*ids));
	VEC(u32) frames = { 0 };

	vec_for_each(sample, &part->samples) {
		struct profile_sample copy = **sample;

		frames.count = 0;
		for (const u32 *id = copy.frames; id < copy.frames + copy.depth; id++) {
			ids[*id] =
				ids[*id] ?: 1 + profile_add_frame(profile, part->frames.items[*id]);
			vec_push(&frames, ids[*id] - 1);
		}
		copy.frames = frames.items;
		profile_add_sample(profile, &copy);
	}
	vec_for_each(loss, &part->losses)
		profile_explain_loss(profile, (*loss)->reason, (*loss)->value);
	profile_merge_notes(profile, part);
	vec_free(&frames);
}

const struct named_frame *profile_frame(const struct profile *profile, size_t id)
{
	return id < profile->frames.count ? profile->frames.items[id] : NULL;
}

enum frame_kind profile_frame_kind(const struct profile *profile, u32 id)
{
	return profile->kinds.items[id];
}

const struct profile_sample *profile_sample(const struct profile *profile, size_t index)
{
	return index < profile->samples.count ? profile->samples.items[index] : NULL;
}

const struct profile_loss *profile_loss(const struct profile *profile, size_t index)
{
	return index < profile->losses.count ? profile->losses.items[index] : NULL;
}

const char *profile_note(const struct profile *profile, size_t index)
{
	return index < profile->notes.count ? profile->notes.items[index] : NULL;
}

struct profile_totals profile_totals(const struct profile *profile)
{
	return profile->totals;
}
