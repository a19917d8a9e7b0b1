/* Each frame is a location with one line. A profile has no addresses, so mappings only name files.
 */
#include "daemon/formats/pprof/pprof.h"

#include "common/hash.h"
#include "daemon/formats/heading.h"
#include "daemon/formats/pprof/extras.h"
#include "daemon/formats/writers.h"
#include "daemon/profile/frame_name.h"

#define MAX_VALUES 2
#define MAX_LABELS 7

struct string_entry {
	UT_hash_handle hh;
	s64 index;
	u64 mapping_id; /* 0 until it names one */
	char text[];
};

struct function_entry {
	UT_hash_handle hh;
	s64 key[2]; /* the name and the file */
	u64 id;
};

struct encoder {
	const struct view *view;
	const struct profile_info *info;
	struct arena *arena;
	u64 ns_per_sample; /* if it is not 0, CPU time is a second value */
	struct string_entry *string_table;
	struct function_entry *function_table;
	u64 *location_of_frame; /* 0 until the frame is used */

	VEC(char *) strings;
	VEC(Pprof__ValueType *) types;
	VEC(Pprof__Sample *) samples;
	VEC(Pprof__Mapping *) mappings;
	VEC(Pprof__Location *) locations;
	VEC(Pprof__Function *) functions;
	VEC(int64_t) comments;
};

static struct string_entry *intern(struct encoder *encoder, const char *text)
{
	size_t length = strlen(text);
	struct string_entry *entry;

	HASH_FIND(hh, encoder->string_table, text, length, entry);
	if (entry)
		return entry;
	entry = arena_take(encoder->arena, sizeof(*entry) + length + 1);
	entry->index = encoder->strings.count;
	memcpy(entry->text, text, length);
	HASH_ADD_KEYPTR(hh, encoder->string_table, entry->text, length, entry);
	vec_push(&encoder->strings, entry->text);
	return entry;
}

static s64 string_index(struct encoder *encoder, const char *text)
{
	return intern(encoder, text)->index;
}

static u64 mapping_id(struct encoder *encoder, const char *file)
{
	struct string_entry *name = intern(encoder, file);

	if (name->mapping_id)
		return name->mapping_id;

	Pprof__Mapping *mapping =
		arena_message(encoder->arena, Pprof__Mapping, PPROF__MAPPING__INIT);

	mapping->id = name->mapping_id = encoder->mappings.count + 1;
	mapping->file = name->index;
	/* Or else pprof goes looking for the file, to name the frames again. */
	mapping->has_functions = mapping->has_files = true;
	mapping->has_lines = mapping->has_inlined_frames = true;
	vec_push(&encoder->mappings, mapping);
	return mapping->id;
}

static u64 function_id(struct encoder *encoder, const char *name, const char *file)
{
	s64 key[] = { string_index(encoder, name), 0 };
	struct function_entry *entry;

	key[1] = string_index(encoder, file);
	HASH_FIND(hh, encoder->function_table, key, sizeof(key), entry);
	if (entry)
		return entry->id;

	Pprof__Function *function =
		arena_message(encoder->arena, Pprof__Function, PPROF__FUNCTION__INIT);

	entry = arena_array(encoder->arena, struct function_entry, 1);
	entry->id = function->id = encoder->functions.count + 1;
	/* With no mangled name, pprof doesn't cut `<init>` as if it were a C++ template. */
	entry->key[0] = function->name = key[0];
	entry->key[1] = function->file = key[1];
	HASH_ADD(hh, encoder->function_table, key, sizeof(key), entry);
	vec_push(&encoder->functions, function);
	return entry->id;
}

/* A file that has lines is source code. */
static bool names_binary(const struct named_frame *frame)
{
	return frame->kind == FRAME_NATIVE && *frame->file && !frame->line;
}

/* pprof takes the first mapping for the program. */
static void add_program(struct encoder *encoder)
{
	const struct named_frame *frame;

	for (size_t id = 0; (frame = profile_frame(encoder->view->profile, id)); id++) {
		if (names_binary(frame) && *frame->file == '/' && !strstr(frame->file, ".so")) {
			mapping_id(encoder, frame->file);
			return;
		}
	}
}

static u64 add_location(struct encoder *encoder, const struct named_frame *frame)
{
	struct arena *arena = encoder->arena;
	Pprof__Location *location = arena_message(arena, Pprof__Location, PPROF__LOCATION__INIT);
	Pprof__Line *line = arena_message(arena, Pprof__Line, PPROF__LINE__INIT);
	bool is_in_binary = names_binary(frame);
	const char *mapping = frame->kind == FRAME_KERNEL	? KERNEL_MAPPING
			      : is_in_binary			? frame->file
			      : frame_kind_is_java(frame->kind) ? JAVA_MAPPING
								: UNKNOWN_MAPPING;

	line->function_id = function_id(encoder, frame->name, is_in_binary ? "" : frame->file);
	line->number = frame->line;
	location->id = encoder->locations.count + 1;
	location->mapping_id = mapping_id(encoder, mapping);
	location->kind = string_index(encoder, frame_kind_name(frame->kind));
	location->lines = arena_array(arena, Pprof__Line *, 1);
	location->lines[location->n_lines++] = line;
	vec_push(&encoder->locations, location);
	return location->id;
}

static Pprof__Label *add_label(struct encoder *encoder, Pprof__Sample *sample, const char *key)
{
	Pprof__Label *label = arena_message(encoder->arena, Pprof__Label, PPROF__LABEL__INIT);

	label->key = string_index(encoder, key);
	sample->labels[sample->n_labels++] = label;
	return label;
}

static void add_text_label(struct encoder *encoder, Pprof__Sample *sample, const char *key,
			   const char *text)
{
	s64 index = string_index(encoder, text);

	if (*text)
		add_label(encoder, sample, key)->text = index;
}

static void add_origin(struct encoder *encoder, Pprof__Sample *sample,
		       const struct profile_origin *origin)
{
	sample->labels = arena_array(encoder->arena, Pprof__Label *, MAX_LABELS);
	add_text_label(encoder, sample, LABEL_PROCESS, origin->process);
	if (origin->pid)
		add_label(encoder, sample, LABEL_PID)->number = origin->pid;
	add_text_label(encoder, sample, LABEL_THREAD, origin->thread);
	if (origin->tid)
		add_label(encoder, sample, LABEL_TID)->number = origin->tid;
	add_text_label(encoder, sample, LABEL_UNIT, origin->unit);
	add_text_label(encoder, sample, LABEL_CONTAINER, origin->container);
	add_text_label(encoder, sample, LABEL_MAIN_CLASS, origin->main_class);
}

static void add_sample(struct encoder *encoder, const struct profile_sample *from)
{
	struct arena *arena = encoder->arena;
	Pprof__Sample *sample = arena_message(arena, Pprof__Sample, PPROF__SAMPLE__INIT);

	sample->location_ids = arena_array(arena, uint64_t, from->depth);
	for (u32 level = from->depth; level-- > 0;) {
		u32 frame = from->frames[level];
		u64 *id = &encoder->location_of_frame[frame];

		*id = *id ?: add_location(encoder, profile_frame(encoder->view->profile, frame));
		sample->location_ids[sample->n_location_ids++] = *id;
	}

	sample->values = arena_array(arena, int64_t, MAX_VALUES);
	if (encoder->view->event.count.type)
		sample->values[sample->n_values++] = (s64)from->count;
	sample->values[sample->n_values++] = (s64)from->value;
	if (encoder->ns_per_sample)
		sample->values[sample->n_values++] = (s64)(from->value * encoder->ns_per_sample);

	add_origin(encoder, sample, &from->origin);
	if (from->trend)
		sample->trend = extras_encode_trend(arena, from->trend, encoder->info->leaks.scale);
	vec_push(&encoder->samples, sample);
}

static Pprof__ValueType *value_type(struct encoder *encoder, const char *name, const char *unit)
{
	Pprof__ValueType *type =
		arena_message(encoder->arena, Pprof__ValueType, PPROF__VALUE_TYPE__INIT);

	type->type = string_index(encoder, name);
	type->unit = string_index(encoder, *unit ? unit : "count");
	return type;
}

/* By pprof's custom, a number of events goes first. */
static void describe_values(struct encoder *encoder, Pprof__Profile *message)
{
	const struct view *view = encoder->view;
	const struct profile_info *info = encoder->info;
	const struct event_type *event = &view->event;
	bool is_cpu = info->event == EVENT_CPU;

	if (event->count.type)
		vec_push(&encoder->types,
			 value_type(encoder, event->count.type, event->count.unit));
	vec_push(&encoder->types, value_type(encoder, event->value.type, event->value.unit));
	message->default_sample_type = string_index(encoder, view->measure.type);

	if (info->sample_bytes) {
		message->period_type = value_type(encoder, "space", "bytes");
		message->period = (s64)info->sample_bytes;
	} else if (info->period_ns && info->event != EVENT_LEAKS) {
		message->period_type = value_type(encoder, event->name, "nanoseconds");
		message->period = (s64)info->period_ns;
		if (is_cpu && view->value <= INT64_MAX / info->period_ns) {
			encoder->ns_per_sample = info->period_ns;
			vec_push(&encoder->types, message->period_type);
		}
	}
}

/* For the users of other tools, which don't read the capture's own fields. */
static void add_comments(struct encoder *encoder)
{
	SCOPED(heading) struct heading *heading = heading_new(encoder->view);

	vec_for_each(fact, &heading->facts) {
		SCOPED(free) char *comment = xasprintf("%s: %s", fact->label, fact->text);

		if (fact->is_warning)
			vec_push(&encoder->comments, string_index(encoder, comment));
	}
}

/* Moves the items of a vector into the arena, as a repeated field. */
#define HAND_OVER(message, field, vec)                                               \
	do {                                                                         \
		(message)->n_##field = (vec)->count;                                 \
		(message)->field = arena_array(&arena, *(vec)->items, (vec)->count); \
		for (size_t i = 0; i < (vec)->count; i++)                            \
			(message)->field[i] = (vec)->items[i];                       \
		vec_free(vec);                                                       \
	} while (0)

u8 *pprof_encode(const struct view *view, size_t *size)
{
	SCOPED(arena) struct arena arena = { 0 };
	struct encoder encoder = { .view = view,
				   .info = profile_info(view->profile),
				   .arena = &arena };
	Pprof__Profile message = PPROF__PROFILE__INIT;
	size_t frame_count = 0;

	while (profile_frame(view->profile, frame_count))
		frame_count++;
	encoder.location_of_frame = arena_array(&arena, u64, frame_count);
	intern(&encoder, "");
	describe_values(&encoder, &message);
	add_program(&encoder);
	for (size_t i = 0; i < view->stack_count; i++)
		for (const struct view_source *from = view->stacks[i].sources; from;
		     from = from->next)
			add_sample(&encoder, from->sample);
	add_comments(&encoder);
	HASH_CLEAR(hh, encoder.string_table);
	HASH_CLEAR(hh, encoder.function_table);

	message.start_unix_ns = (s64)encoder.info->start_unix_ns;
	message.duration_ns = (s64)encoder.info->duration_ns;
	message.capture = extras_encode_capture(&arena, view->profile);
	HAND_OVER(&message, sample_types, &encoder.types);
	HAND_OVER(&message, samples, &encoder.samples);
	HAND_OVER(&message, mappings, &encoder.mappings);
	HAND_OVER(&message, locations, &encoder.locations);
	HAND_OVER(&message, functions, &encoder.functions);
	HAND_OVER(&message, strings, &encoder.strings);
	HAND_OVER(&message, comments, &encoder.comments);

	u8 *bytes = xcalloc(pprof__profile__get_packed_size(&message), 1);
	*size = pprof__profile__pack(&message, bytes);
	return bytes;
}

void pprof_write(FILE *out, const struct view *view)
{
	size_t size;
	SCOPED(free) u8 *bytes = pprof_encode(view, &size);

	fwrite(bytes, 1, size, out);
}
