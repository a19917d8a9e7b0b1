/* Profiles for tests, written as folded stacks. */
#pragma once

#include <string.h>

#include "common/vec.h"
#include "daemon/profile/view.h"

static inline struct profile_origin fixture_origin(const char *process, const char *thread, u32 pid,
						   u32 tid)
{
	return (struct profile_origin){
		.process = process, .thread = thread, .pid = pid, .tid = tid
	};
}

/* @text is NAME[#LINE][@KIND], where KIND is a letter for an enum frame_kind; native by default. */
static inline u32 fixture_frame(struct profile *profile, char *text)
{
	static const char kinds[] = "nk01jisJm";
	char *kind = strchr(text, '@'), *line = strchr(text, '#');
	struct named_frame frame = {
		.name = text,
		.line = line ? strtoul(line + 1, NULL, 10) : 0,
		.kind = kind ? strchr(kinds, kind[1]) - kinds : FRAME_NATIVE,
	};

	text[strcspn(text, "#@")] = '\0';
	return profile_add_frame(profile, &frame);
}

static inline void fixture_add_from(struct profile *profile, struct profile_origin origin,
				    const char *stack, u64 value, u64 count)
{
	SCOPED(free) char *copy = xstrdup(stack);
	VEC(u32) frames = { 0 };

	for (char *rest = copy; rest;)
		vec_push(&frames, fixture_frame(profile, strsep(&rest, ";")));
	profile_add_sample(profile, &(struct profile_sample){ origin, frames.items, frames.count,
							      value, count, NULL });
	vec_free(&frames);
}

static inline void fixture_add(struct profile *profile, const char *stack, u64 value, u64 count)
{
	fixture_add_from(profile, fixture_origin("java", "main", 10, 11), stack, value, count);
}

/* What @write prints for @profile. The caller frees it. */
static inline char *fixture_render(const struct profile *profile, struct view_options options,
				   void (*write)(FILE *out, const struct view *view))
{
	SCOPED(view) struct view *view = view_new(profile, &options);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	write(out, view);
	fclose(out);
	return text;
}

#define assert_contains(text, part)                                \
	do {                                                       \
		if (!strstr(text, part))                           \
			fail_msg("no \"%s\" in:\n%s", part, text); \
	} while (0)
