#include "daemon/profile/java_stacks.h"

#include "common/vec.h"
#include "daemon/profile/frame_owner.h"

enum role {
	ROLE_OTHER,
	ROLE_JAVA,
	ROLE_JVM,
	ROLE_THREAD_START,
	ROLE_NO_FILE, /* native, and taken to be the JVM's if the JVM has called it */
};

static enum role role_of(const struct named_frame *frame)
{
	if (frame_kind_is_java(frame->kind))
		return ROLE_JAVA;
	if (frame_is_jvms(frame))
		return ROLE_JVM;
	if (frame_starts_thread(frame))
		return ROLE_THREAD_START;
	return frame->kind == FRAME_NATIVE && !*frame->file ? ROLE_NO_FILE : ROLE_OTHER;
}

static void mark_jvm_frames(const struct profile_sample *sample, bool *is_dropped, void *context)
{
	const u8 *roles = context;
	u32 end = sample->depth;
	bool is_in_jvm = false, has_started = false;

	while (end && roles[sample->frames[end - 1]] != ROLE_JAVA)
		end--;
	for (u32 level = 0; level < end; level++) {
		enum role role = roles[sample->frames[level]];

		is_in_jvm = role == ROLE_JVM || (is_in_jvm && role == ROLE_NO_FILE);
		has_started |= role == ROLE_JAVA || role == ROLE_JVM;
		is_dropped[level] = is_in_jvm || (role == ROLE_THREAD_START && !has_started);
	}
}

struct profile *java_stacks_of(const struct profile *profile)
{
	struct profile *copy = profile_new(profile_info(profile)->event);
	const struct named_frame *frame;
	VEC(u8) roles = { 0 };

	for (size_t id = 0; (frame = profile_frame(profile, id)); id++)
		vec_push(&roles, role_of(frame));
	*profile_info(copy) = *profile_info(profile);
	profile_long_waits(copy)->keeps_alike = true;
	profile_merge_trimmed(copy, profile, mark_jvm_frames, roles.items);
	vec_free(&roles);
	return copy;
}
