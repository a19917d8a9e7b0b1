/* What a process is part of, as of each of its samples. */
#pragma once

#include "include/record.h"
#include "symbolizer/target.h"

/* Zero it to start. A text is NULL if there is none. */
struct labels {
	char *unit, *container, *main_class;
	u64 cgroup_id, read_at_ns;
	bool knows_main_class;
};

/* What was last seen of each cgroup, for processes that are gone before they are looked at. */
struct label_cache;

struct label_cache *label_cache_new(void);

/* Brings @labels up to the time of @record. @target may be NULL, and with @is_jvm it may block. */
void labels_update(struct labels *labels, struct label_cache *cache, struct target *target,
		   bool is_jvm, const struct stack_record *record);
void labels_clear(struct labels *labels);
