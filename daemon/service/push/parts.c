#include "daemon/service/push/parts.h"

#include "common/hash.h"
#include "common/vec.h"
#include "daemon/profile/frame_name.h"
#include "daemon/profile/service_name.h"

#define TRUNCATED_NAME "[truncated]"
#define ADDED_FRAMES 2 /* the process, and the marker of a cut */

/* Upper bounds on what pprof spends. */
#define HEADER_BYTES 4096
#define SAMPLE_BYTES 40
#define REFERENCE_BYTES 3 /* of a stack to a frame */
#define FRAME_BYTES 80	  /* besides its texts */

struct service {
	UT_hash_handle hh;
	char *name;
	u64 value;
	VEC(const struct profile_sample *) samples;
};

struct part {
	const struct service *service;
	size_t start, end; /* in its samples */
};

struct parts {
	const struct profile *window;
	size_t frame_count;
	struct service *services;
	VEC(struct part) list;
};

static void service_free(struct service *service)
{
	vec_free(&service->samples);
	free(service->name);
	free(service);
}

static void add_to_service(struct parts *parts, const char *name,
			   const struct profile_sample *sample)
{
	struct service *service;

	HASH_FIND_STR(parts->services, name, service);
	if (!service) {
		service = xcalloc(1, sizeof(*service));
		service->name = xstrdup(name);
		HASH_ADD_KEYPTR(hh, parts->services, service->name, strlen(name), service);
	}
	service->value += sample->value;
	vec_push(&service->samples, sample);
}

static int compare_busiest_first(const struct service *a, const struct service *b)
{
	return COMPARE(b->value, a->value) ?: strcmp(a->name, b->name);
}

static void gather_services(struct parts *parts)
{
	const struct profile_sample *sample;

	for (size_t i = 0; (sample = profile_sample(parts->window, i)); i++) {
		SCOPED(free) char *name = service_name_of(&sample->origin);

		if (sample->value)
			add_to_service(parts, name, sample);
	}
	HASH_SORT(parts->services, compare_busiest_first);

	size_t rank = 0;

	for (struct service *service = parts->services; service; service = service->hh.next) {
		if (strcmp(service->name, SERVICE_OTHER) == 0 || ++rank <= PARTS_MAX_SERVICES)
			continue;
		vec_for_each(moved, &service->samples)
			add_to_service(parts, SERVICE_OTHER, *moved);
		vec_free(&service->samples);
	}
}

static size_t frame_bytes(const struct parts *parts, u32 id)
{
	const struct named_frame *frame = profile_frame(parts->window, id);

	return FRAME_BYTES + strlen(frame->name) + strlen(frame->file) +
	       strlen(frame->signature ?: "");
}

/* What @sample takes besides its own frames. */
static size_t sample_bytes(const struct profile_sample *sample)
{
	return SAMPLE_BYTES + ADDED_FRAMES * REFERENCE_BYTES + FRAME_BYTES +
	       strlen(sample->origin.process);
}

/* How many outer frames must go. The server would cut the inner ones, and leave no sign of it. */
static u32 cut_depth(const struct parts *parts, const struct profile_sample *sample)
{
	u32 limit = sample->depth < PART_MAX_DEPTH ? sample->depth : PART_MAX_DEPTH - ADDED_FRAMES;
	size_t bytes = HEADER_BYTES + sample_bytes(sample);
	u32 kept = 0;

	for (; kept < limit; kept++) {
		bytes += REFERENCE_BYTES +
			 frame_bytes(parts, sample->frames[sample->depth - 1 - kept]);
		if (bytes > PART_MAX_BYTES)
			break;
	}
	return sample->depth - kept;
}

/* What @sample adds to the part that is being filled. @seen_in has each frame's latest part. */
static size_t added_bytes(const struct parts *parts, const struct profile_sample *sample,
			  size_t *seen_in)
{
	size_t bytes = sample_bytes(sample), number = parts->list.count + 1;

	for (u32 level = cut_depth(parts, sample); level < sample->depth; level++) {
		u32 id = sample->frames[level];

		bytes += REFERENCE_BYTES + (seen_in[id] == number ? 0 : frame_bytes(parts, id));
		seen_in[id] = number;
	}
	return bytes;
}

static void divide_service(struct parts *parts, const struct service *service, size_t *seen_in)
{
	for (size_t start = 0, end = 0; start < service->samples.count; start = end) {
		size_t limit = MIN(service->samples.count, start + PART_MAX_SAMPLES);

		/* The first sample always fits, having been cut. */
		for (size_t bytes = HEADER_BYTES; end < limit; end++) {
			bytes += added_bytes(parts, service->samples.items[end], seen_in);
			if (bytes > PART_MAX_BYTES)
				break;
		}
		vec_push(&parts->list, (struct part){ service, start, end });
	}
}

struct parts *parts_new(const struct profile *window)
{
	struct parts *parts = xcalloc(1, sizeof(*parts));

	parts->window = window;
	while (profile_frame(window, parts->frame_count))
		parts->frame_count++;
	gather_services(parts);

	SCOPED(free) size_t *seen_in = xcalloc(parts->frame_count, sizeof(*seen_in));

	for (const struct service *service = parts->services; service; service = service->hh.next)
		divide_service(parts, service, seen_in);
	return parts;
}

void parts_free(struct parts *parts)
{
	if (!parts)
		return;
	hash_free(parts->services, service_free);
	vec_free(&parts->list);
	free(parts);
}

size_t parts_count(const struct parts *parts)
{
	return parts->list.count;
}

const char *parts_service(const struct parts *parts, size_t index)
{
	return parts->list.items[index].service->name;
}

static u32 add_root(struct profile *profile, const char *name, enum frame_kind kind)
{
	return profile_add_frame(profile, &(struct named_frame){ .name = name, .kind = kind });
}

/* Grafana shows only a frame's name, so that has to say what is the kernel's. */
static u32 copy_frame(struct profile *profile, struct named_frame frame)
{
	SCOPED(free)
	char *name = xasprintf("%s%s", frame.name,
			       frame.kind == FRAME_KERNEL ? frame_kind_suffix(frame.kind) : "");

	frame.name = name;
	return profile_add_frame(profile, &frame);
}

/* @copies has one more than each frame's id in @profile, or 0. */
static void copy_sample(const struct parts *parts, const struct profile_sample *sample, u32 *copies,
			struct profile *profile)
{
	u32 frames[PART_MAX_DEPTH], cut = cut_depth(parts, sample);
	struct profile_sample copy = { .frames = frames,
				       .value = sample->value,
				       .count = sample->count };

	if (sample->origin.pid)
		frames[copy.depth++] = add_root(profile, sample->origin.process, FRAME_LABEL);
	if (cut)
		frames[copy.depth++] = add_root(profile, TRUNCATED_NAME, FRAME_MARKER);
	for (u32 level = cut; level < sample->depth; level++) {
		u32 id = sample->frames[level];

		if (!copies[id])
			copies[id] = 1 + copy_frame(profile, *profile_frame(parts->window, id));
		frames[copy.depth++] = copies[id] - 1;
	}
	profile_add_sample(profile, &copy);
}

struct profile *parts_profile(const struct parts *parts, size_t index)
{
	const struct part *part = &parts->list.items[index];
	const struct profile_info *whole = profile_info(parts->window);
	struct profile *profile = profile_new(whole->event);
	struct profile_info *info = profile_info(profile);
	SCOPED(free) u32 *copies = xcalloc(parts->frame_count, sizeof(*copies));

	/* Of a series' profiles that begin in the same millisecond, the server keeps only one. */
	info->start_unix_ns = whole->start_unix_ns + index * NS_PER_MS;
	info->duration_ns = whole->duration_ns;
	info->period_ns = whole->period_ns;
	info->sample_bytes = whole->sample_bytes;
	for (size_t i = part->start; i < part->end; i++)
		copy_sample(parts, part->service->samples.items[i], copies, profile);
	return profile;
}
