/* Which probes a file gets, and where. Any thread may use this. */
#pragma once

#include "daemon/capture/collector.h"
#include "daemon/capture/files.h"
#include "daemon/capture/leaks/uprobes.h"

/* In the order in which they are attached. */
enum probe_group {
	GROUP_FREES, /* the entries of all functions that can release something */
	GROUP_RETURN_PROBES,
	GROUP_RET_INSTRUCTIONS,
	GROUP_ALLOCATIONS, /* the other entries */
	GROUP_COUNT,
};

/* Immutable, and never freed. */
struct plan {
	struct uprobe_group groups[GROUP_COUNT];
	const char *allocator; /* the first that the file has; NULL if it has only pairs */
};

struct plans;

struct plans *plans_new(const struct capture_options *options, struct collector *collector);
/* For a loaded @file; NULL if it needs no probes. @keep_returns rules out return probes. */
const struct plan *plans_get(struct plans *plans, const struct file *file, bool keep_returns);

const char *plans_site_name(const struct plans *plans, u32 site);
/* Whether a frame is an allocator's own, so that what it maps is counted as blocks. */
bool plans_frame_is_allocators(struct plans *plans, const struct named_frame *frame);
/* Names the allocators that @site_hits shows in use, as in "jemalloc, glibc"; "" for none. */
void plans_name_used(struct plans *plans, const u32 *site_hits, char *out, size_t size);
/* The first of the options' pairs that no file has had, or NULL. */
const struct pair *plans_missing_pair(struct plans *plans);
