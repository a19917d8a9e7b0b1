/*
 * The one in-memory profile: every capture fills one, and every format is written from one.
 * Each string, frame, stack and label set is stored once. Not thread-safe.
 */
#pragma once

#include "common/alloc.h"
#include "daemon/profile/event.h"
#include "daemon/profile/label_set.h"
#include "daemon/profile/long_waits.h"
#include "daemon/profile/name_table.h"
#include "daemon/profile/pauses.h"
#include "daemon/profile/pool_evidence.h"
#include "daemon/profile/safepoints.h"
#include "daemon/profile/sample.h"
#include "daemon/profile/sample_log.h"
#include "daemon/profile/trend.h"
#include "include/frame_kind.h"
#include "include/shortfall.h"
#include "include/types.h"

/* Past this many distinct samples, or frames in all stacks, new weight goes to a stack [lost]. */
#define PROFILE_MAX_SAMPLES 2000000
#define PROFILE_MAX_STACK_FRAMES 100000000
#define PROFILE_LOST_NAME "[lost]"
#define PROFILE_INTERIM_NOTE "this is an interim report: the capture had not ended"
/* The leaf of a wait for a CPU. */
#define PROFILE_RUN_QUEUE_NAME "[runqueue]"
/*
 * The root of growth that the censuses measured, and that no caught stack explains. Above it stand
 * the holder, the Java owner and the type, as far as each is known, and last the blocks' size.
 */
#define PROFILE_UNCAUGHT_NAME "[uncaught]"
#define PROFILE_HOLDER_PREFIX "held by "
#define PROFILE_OWNER_PREFIX "owner "

/* Weight that could not be given a stack. It is also in the profile, as the stack [lost]. */
struct profile_loss {
	const char *reason;
	u64 value;
};

/* Of the JIT compilations that were seen at work, the one whose arenas held the most. */
struct largest_compilation {
	char method[256]; /* as in "app/Rules.evaluate"; empty if none held much */
	u64 bytes;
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

	/* If not 0, tracing went in bursts, and sizes and rates are estimates of the whole. */
	u64 bursts;
	bool calls_are_at_least; /* the probes held the target back, so its true rate is higher */
	u64 longest_stall_ns;	 /* the most that one thread spent in probes in any 100 ms */
	u64 censuses;
	/* What is resident in blocks, and free in malloc. It takes two censuses that counted that.
	 */
	s64 in_use_growth_bytes, retained_growth_bytes;
	bool lacks_heap_growth;
	/* A steady leak of so many bytes a second would have shown. 0 if that can't be said. */
	double smallest_rate;
	struct pool_evidence pools;
	struct largest_compilation compilation;

	struct trend_scale scale;
	u64 live_bytes[TREND_POINTS], resident_bytes[TREND_POINTS];
};

static inline bool leak_info_has_heap_growth(const struct leak_info *leaks)
{
	return leaks->censuses >= 2 && !leaks->lacks_heap_growth;
}

/* What the capture says about itself. The owner of the profile fills it in. */
struct profile_info {
	enum profile_event event;
	char target[256]; /* "java (pid 4242)" */
	u64 start_unix_ns;
	u64 duration_ns;
	u64 gap_ns; /* of a sum of windows: the time between them, which is not in the duration */
	u64 period_ns;	  /* cpu: the CPU time that one sample stands for */
	u64 sample_bytes; /* leaks: 0 if every block was tracked; otherwise values are estimates */
	u64 older_ns;	  /* leaks: younger blocks were left out */
	u64 min_wait_ns;  /* shorter waits were left out */
	u64 paused_ns;	  /* alloc, ttsp: for so long the probes were off, for the budget */
	u64 stopped_ns;	  /* for so long the probes were out, as mixstack was stopped or stuck */
	struct leak_info leaks;
	struct safepoint_info safepoints;

	/* Of a profile that was read from a file. */
	char file[256]; /* its path, or the end of a longer one; a diff names its sides by it */
	char value_type[64], value_unit[32]; /* for EVENT_OTHER; printable, and may be empty */
	bool has_stacks_only; /* nothing is known of losses, trends or how it was captured */
	bool is_annotated;    /* its Java frames had suffixes, which a conversion keeps */
};

/* From its start to its end. */
static inline u64 profile_span_ns(const struct profile_info *info)
{
	return info->duration_ns + info->gap_ns;
}

static inline u64 profile_running_ns(const struct profile_info *info)
{
	return info->duration_ns - MIN(info->stopped_ns, info->duration_ns);
}

static inline bool profile_has_estimates(const struct profile_info *info)
{
	return info->sample_bytes || info->leaks.bursts;
}

/* Sums of value. A stack is whole if it has no FRAME_MARKER frame, or is uncaught. */
struct profile_totals {
	u64 value; /* lost weight included */
	u64 count;
	u64 whole;
	u64 lost, lost_count;
	u32 processes; /* distinct pids */
};

struct profile;

struct profile *profile_new(enum profile_event event);
void profile_free(struct profile *profile);
DEFINE_SCOPED(profile, struct profile *, profile_free)

struct profile_info *profile_info(const struct profile *profile);
struct pauses *profile_pauses(const struct profile *profile);
/* Its event's row of the table, with what is particular to this profile filled in. */
struct event_type profile_event_type(const struct profile *profile);

/* The id of @frame. Its strings are copied, as printable UTF-8 with no semicolon. */
u32 profile_add_frame(struct profile *profile, const struct named_frame *frame);
/* The same origin, with strings and a label set that last as long as the profile. */
struct profile_origin profile_add_origin(struct profile *profile, struct profile_origin origin);
/* Adds to the sample with the same origin and stack. Strings are cleaned and copied. */
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);
/* Does nothing if @value is 0. Losses with the same @reason add up. */
void profile_add_loss(struct profile *profile, const char *reason, u64 value, u64 count);
/* The part of [lost] that has no reason, as in a folded file. Its value is 0 if there is none. */
struct profile_loss profile_unexplained_loss(const struct profile *profile);
/* The same as profile_add_loss() for weight that is in the stack [lost] already. */
void profile_explain_loss(struct profile *profile, const char *reason, u64 value);
/* Counts weight, which is in the profile too, whose stacks may lack inlined frames. */
void profile_add_shortfall(struct profile *profile, enum shortfall shortfall, u64 value);
u64 profile_shortfall(const struct profile *profile, enum shortfall shortfall);
/* A sentence for the reader of the result, such as what is missing. Repeats are dropped. */
void profile_add_note(struct profile *profile, const char *note);
bool profile_has_note(const struct profile *profile, const char *text);

/*
 * Makes the profile keep a log of when its samples were taken, unless it has one. The log always
 * adds up to the samples: weight that is there already, or is added with no time, has
 * SAMPLE_TIME_UNKNOWN. See sample_log.h for @limit and @resolution_ns.
 */
void profile_start_log(struct profile *profile, size_t limit, u64 resolution_ns);
/* As sample_log_coarsen(), for a log that was started. */
void profile_coarsen_log(struct profile *profile, u64 resolution_ns);
/* Frees the log, and takes over @log, which adds up to the same samples or is NULL. */
void profile_replace_log(struct profile *profile, struct sample_log *log);
/* NULL unless it was started. */
const struct sample_log *profile_log(const struct profile *profile);
/* As profile_add_sample() and profile_add_loss(), with a time for the log if there is one. */
void profile_add_sample_at(struct profile *profile, const struct profile_sample *sample,
			   u64 unix_ns);
/* The same for several @times, whose values and counts add up to the sample's or less. */
void profile_add_sample_over(struct profile *profile, const struct profile_sample *sample,
			     const struct timed_sample *times, size_t count);
void profile_add_loss_at(struct profile *profile, const char *reason, u64 value, u64 count,
			 u64 unix_ns);

/* The same for weight that lies over the span of @time. */
void profile_add_loss_over(struct profile *profile, const char *reason, struct timed_sample time);

/* Lists a single wait, whose time is in the samples too. Its frames and strings are copied. */
void profile_add_long_wait(struct profile *profile, const struct long_wait *wait);
/* The same for a wait whose frames are those of the profile @from. */
void profile_copy_long_wait(struct profile *profile, const struct profile *from,
			    const struct long_wait *wait);
/* NULL past the last one. It lasts until the next is added. */
const struct long_wait *profile_long_wait(const struct profile *profile, size_t index);
struct long_waits *profile_long_waits(const struct profile *profile);

/* Adds the samples, losses, shortfalls and notes of @part. If @part has a log, so will @profile. */
void profile_merge(struct profile *profile, const struct profile *part);
/* Sets @is_dropped, which starts as false, for each level of @sample that is to be left out. */
typedef void stack_trimmer(const struct profile_sample *sample, bool *is_dropped, void *context);
void profile_merge_trimmed(struct profile *profile, const struct profile *part, stack_trimmer *trim,
			   void *context);
void profile_merge_notes(struct profile *profile, const struct profile *part);

size_t profile_frame_count(const struct profile *profile);
size_t profile_sample_count(const struct profile *profile);

/* Each of these gives NULL past the last one. Pointers last as long as the profile. */
const struct named_frame *profile_frame(const struct profile *profile, size_t id);
const struct profile_sample *profile_sample(const struct profile *profile, size_t index);
const struct profile_loss *profile_loss(const struct profile *profile, size_t index);
const char *profile_note(const struct profile *profile, size_t index);

/* Faster than profile_frame(), for an @id that exists. */
enum frame_kind profile_frame_kind(const struct profile *profile, u32 id);

/* Whether the root of @sample is PROFILE_UNCAUGHT_NAME. */
bool profile_is_uncaught(const struct profile *profile, const struct profile_sample *sample);

/* Takes constant time. */
struct profile_totals profile_totals(const struct profile *profile);
