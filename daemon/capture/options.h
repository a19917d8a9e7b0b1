/* What to capture. */
#pragma once

#include "common/vec.h"
#include "daemon/capture/selector.h"
#include "daemon/profile/profile.h"
#include "symbolizer/allocator.h"

struct capture_options {
	enum profile_event event;
	u64 duration_ns; /* 0: until stopped */
	u64 interval_ns;
	u64 sample_bytes;
	u64 older_ns;
	double budget; /* a share of one core; 0 for no limit */
	VEC(struct pair) pairs;
	bool no_return_probes;
	bool per_thread;
	bool allow_unsafe_kernel;

	VEC(u32) pids;
	enum selector_kind selector_kind;
	const char *selector_text;
	char **command; /* ends with NULL; or NULL itself */
	const char *user;
};

/* Whether BPF samples processes that nobody has named to it. */
static inline bool capture_options_sample_all(const struct capture_options *options)
{
	return options->selector_kind == SELECT_ALL && options->event == EVENT_CPU;
}

/* The target in words, such as "java (pid 4242)". */
void capture_options_describe(const struct capture_options *options, u32 command_pid, char *out,
			      size_t size);
