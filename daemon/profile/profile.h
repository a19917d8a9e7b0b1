/*
 * The one in-memory profile: every capture fills one, and every format is written from one.
 * Strings, frames and stacks are each stored once and known by a small id. Not thread-safe.
 */
#pragma once

#include "common/alloc.h"
#include "daemon/profile/event.h"
#include "daemon/profile/trend.h"
#include "include/frame_kind.h"
#include "include/types.h"

/* Past this many distinct samples, or frames in all stacks, new weight goes to a stack [lost]. */
#define PROFILE_MAX_SAMPLES 2000000
#define PROFILE_MAX_STACK_FRAMES 100000000
#define PROFILE_MAX_NAME_BYTES 4096 /* a longer one is cut */
#define PROFILE_LOST_NAME "[lost]"

/* Whose sample it is. A tid of 0 means that threads are not told apart, a pid of 0 no process. */
struct profile_origin {
	const char *process;
	const char *thread;
	const char *unit, *container, *main_class; /* each may be empty, or NULL when it is added */
	u32 pid;
	u32 tid;
};

struct profile_sample {
	struct profile_origin origin;
	const u32 *frames; /* ids, the root first */
	u32 depth;
	u64 value;
	u64 count;
	const struct trend *trend; /* of a leak; may be NULL */
};

/* Weight that could not be given a stack. It is also in the profile, as the stack [lost]. */
struct profile_loss {
	const char *reason;
	u64 value;
};

/* What leak tracing saw beside the stacks. All of it counts blocks of any age. */
struct leak_info {
	char allocators[128]; /* those that were called, as in "jemalloc, glibc" */
	u64 calls, allocated_bytes;
	u64 probe_ns;
	u64 tracking_probe_ns; /* of that, while new blocks were tracked */
	double budget;
	u64 paused_ns; /* in which new blocks were not tracked */
	u64 blind_ns;  /* in which frees were not watched either */

	u64 traced_bytes; /* live blocks, and what is resident of mappings */
	u64 unproven_bytes;
	u64 vanished_bytes; /* were unproven, and are left out since they changed or were freed */
	u64 mapped_bytes, mapped_resident_bytes;
	u64 first_resident_bytes, last_resident_bytes; /* 0 if they were never read */
	s64 heap_growth_bytes;

	struct trend_scale scale;
	u64 live_bytes[TREND_POINTS], resident_bytes[TREND_POINTS];
};

#define WORST_SAFEPOINTS 3

/* How long the JVM took to stop its threads. */
struct safepoint_info {
	u64 count, total_ns;
	u64 worst_ns[WORST_SAFEPOINTS]; /* the longest first */
};

void safepoints_add(struct safepoint_info *sum, const struct safepoint_info *part);

/* What the capture says about itself. The owner of the profile fills it in. */
struct profile_info {
	enum profile_event event;
	char target[256]; /* "java (pid 4242)" */
	u64 start_unix_ns;
	u64 duration_ns;
	u64 period_ns;	  /* cpu: the CPU time that one sample stands for */
	u64 sample_bytes; /* leaks: 0 if every block was tracked; otherwise values are estimates */
	u64 older_ns;	  /* leaks: younger blocks were left out */
	u64 min_wait_ns;  /* shorter waits were left out */
	u64 paused_ns;	  /* alloc, ttsp: for so long the probes were off, for the budget */
	struct leak_info leaks;
	struct safepoint_info safepoints;

	/* Of a profile that was read from a file. */
	char value_type[64], value_unit[32]; /* for EVENT_OTHER; printable, and may be empty */
	bool has_stacks_only; /* nothing is known of losses, trends or how it was captured */
	bool is_annotated;    /* its Java frames had suffixes, which a conversion keeps */
};

/* Sums of value. A stack is whole if it has no FRAME_MARKER frame. */
struct profile_totals {
	u64 value; /* lost weight included */
	u64 count;
	u64 whole;
	u64 lost;
	u32 processes; /* distinct pids */
};

struct profile;

struct profile *profile_new(enum profile_event event);
void profile_free(struct profile *profile);
DEFINE_SCOPED(profile, struct profile *, profile_free)

struct profile_info *profile_info(const struct profile *profile);
/* Its event's row of the table, with what is particular to this profile filled in. */
struct event_type profile_event_type(const struct profile *profile);

/* The id of @frame. Its strings are copied, as printable UTF-8 with no semicolon. */
u32 profile_add_frame(struct profile *profile, const struct named_frame *frame);
/* The same origin, with strings that last as long as the profile. */
struct profile_origin profile_add_origin(struct profile *profile, struct profile_origin origin);
/* Adds to the sample with the same origin and stack. Strings are cleaned and copied. */
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);
/* Does nothing if @value is 0. Losses with the same @reason add up. */
void profile_add_loss(struct profile *profile, const char *reason, u64 value, u64 count);
/* The same for weight that is in the stack [lost] already. */
void profile_explain_loss(struct profile *profile, const char *reason, u64 value);
/* A sentence for the reader of the result, such as what is missing. Repeats are dropped. */
void profile_add_note(struct profile *profile, const char *note);

/* Adds the samples, losses and notes of @part. */
void profile_merge(struct profile *profile, const struct profile *part);
void profile_merge_notes(struct profile *profile, const struct profile *part);

/* Each of these gives NULL past the last one. Pointers last as long as the profile. */
const struct named_frame *profile_frame(const struct profile *profile, size_t id);
const struct profile_sample *profile_sample(const struct profile *profile, size_t index);
const struct profile_loss *profile_loss(const struct profile *profile, size_t index);
const char *profile_note(const struct profile *profile, size_t index);

/* Faster than profile_frame(), for an @id that exists. */
enum frame_kind profile_frame_kind(const struct profile *profile, u32 id);

/* Takes constant time. */
struct profile_totals profile_totals(const struct profile *profile);
