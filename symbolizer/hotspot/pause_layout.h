/* Where a JVM keeps its own record of its safepoints, and the names for what that holds. */
#pragma once

#include "common/vec.h"
#include "include/pause_reading.h"
#include "symbolizer/hotspot/jvm.h"

/* What the lengths of pauses come from, the best first. */
enum pause_clock {
	PAUSE_CLOCK_STAMPS,   /* takes libjvm's symbols */
	PAUSE_CLOCK_COUNTERS, /* takes -XX:+UsePerfData, which is the default */
	PAUSE_CLOCK_FLAG,     /* only whether a collection has the JVM stopped */
	PAUSE_CLOCK_NONE,
};

struct pause_traits {
	enum pause_clock clock;
	bool total_leaves_out_reach;
	bool operation_outlasts_pause;
	/* Collections are counted only in pauses, and each sets the last cause. */
	bool last_cause_is_sound;
};

/* The names for the values of one word. Zero it to start. */
typedef VEC(struct word_name {
	u64 value;
	char text[PAUSE_CAUSE_BYTES];
}) word_names;

struct jvm_pauses {
	struct pause_layout layout;
	struct pause_traits traits;
	word_names operations, causes;
	bool causes_are_proven; /* the cause's word was seen to say that there is no collection */
};

#define PAUSE_NO_CAUSE "No GC"

void jvm_pauses_init(struct jvm_pauses *pauses, const struct jvm *jvm);
void jvm_pauses_clear(struct jvm_pauses *pauses);

/* The VM thread's id here, or 0 if it can't be told. It may wait for a JVM that is starting. */
u32 jvm_find_vm_thread(const struct jvm *jvm);
/* Reads what BPF would. False if that fails. */
bool jvm_pauses_read(const struct jvm_pauses *pauses, const struct jvm *jvm,
		     struct pause_record *record);

/* These give "" for what is not known. The text lasts until the next call of the same function. */
const char *jvm_pauses_operation(struct jvm_pauses *pauses, const struct jvm *jvm,
				 const struct pause_record *record);
const char *jvm_pauses_cause(struct jvm_pauses *pauses, const struct pause_record *record);

/*
 * In the CPU's folder. The function at @address is a switch that returns a constant text for each
 * number from 0 on. Fills @texts with the addresses of up to @room of them, or 0 for one that is
 * not clear. Returns how many.
 */
size_t switch_read_texts(const struct target *target, u64 address, u64 *texts, size_t room);
