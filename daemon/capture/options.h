/* What to capture. */
#pragma once

#include "common/vec.h"
#include "daemon/capture/selector.h"
#include "daemon/profile/profile.h"
#include "symbolizer/allocator.h"

/* Any faster, and the host would do little but take samples. */
#define MIN_INTERVAL_NS (100 * NS_PER_US)
#define MAX_INTERVAL_NS (60 * NS_PER_S)
#define DEFAULT_SAMPLE_BYTES (64 << 10)
/* A safepoint is rarely held up for long, and a tick outside one costs next to nothing. */
#define SAFEPOINT_INTERVAL_NS NS_PER_MS
#define DEFAULT_WAIT_BUDGET 0.005
#define DEFAULT_JVM_PROBE_BUDGET 0.02

struct capture_options {
	enum profile_event event;
	u64 duration_ns; /* 0: until stopped */
	u64 interval_ns;
	u64 sample_bytes;
	u64 older_ns;
	u64 min_wait_ns;
	double budget; /* a share of one core; 0 for no limit */
	VEC(struct pair) pairs;
	bool no_return_probes;
	bool per_thread;
	bool allow_unsafe_kernel;

	VEC(u32) pids;
	VEC(struct selection) selections; /* a process need match only one */
	bool writes_no_file;		  /* so it needs no privilege for that */
	bool awaits_targets;		  /* so it is no error if none matches yet */
	char **command;			  /* ends with NULL; or NULL itself */
	const char *user;
};

static inline bool event_uses_timers(enum profile_event event)
{
	return event == EVENT_CPU || event == EVENT_WALL || event == EVENT_TTSP;
}

static inline bool event_uses_waits(enum profile_event event)
{
	return event == EVENT_OFFCPU || event == EVENT_WALL || event == EVENT_LOCK;
}

static inline bool event_uses_jvm_probes(enum profile_event event)
{
	return event == EVENT_ALLOC || event == EVENT_TTSP;
}

static inline double event_default_budget(enum profile_event event)
{
	return event_uses_waits(event) ? DEFAULT_WAIT_BUDGET : DEFAULT_JVM_PROBE_BUDGET;
}

static inline bool capture_options_have_target(const struct capture_options *options)
{
	return options->pids.count || options->selections.count || options->command;
}

static inline bool capture_options_select_all(const struct capture_options *options)
{
	return options->selections.count && options->selections.items[0].kind == SELECT_ALL;
}

/* Whether BPF samples processes that nobody has named to it. */
static inline bool capture_options_sample_all(const struct capture_options *options)
{
	return capture_options_select_all(options) && options->event == EVENT_CPU;
}

/* The target in words, such as "java (pid 4242)". */
void capture_options_describe(const struct capture_options *options, u32 command_pid, char *out,
			      size_t size);
