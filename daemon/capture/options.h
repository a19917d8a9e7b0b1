/* What to capture. */
#pragma once

#include "common/vec.h"
#include "daemon/profile/profile.h"

struct capture_options {
	enum profile_event event;
	u64 duration_ns; /* 0: until stopped */
	u64 interval_ns;
	u64 sample_bytes;
	u64 older_ns;
	bool per_thread;
	bool allow_unsafe_kernel;

	VEC(u32) pids;
	char **command; /* ends with NULL; or NULL itself */
	const char *user;
};

/* The target in words, such as "java (pid 4242)". */
void capture_options_describe(const struct capture_options *options, u32 command_pid, char *out,
			      size_t size);
