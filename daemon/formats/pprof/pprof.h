/* The pprof format, as plain bytes in memory. Compression and files are the caller's. */
#pragma once

#include "daemon/profile/view.h"

/*
 * The samples that are in @view, with their origins as labels and their frames' own names, whatever
 * the view shows. The caller frees it.
 */
u8 *pprof_encode(const struct view *view, size_t *size);

/*
 * Gives back all that was encoded, or what another tool's file has. @sample_type is the name or the
 * index of the value to take, or NULL for the file's default. Fails with -EINVAL if there is no
 * such value. Any other error names the place.
 */
int pprof_decode(const u8 *bytes, size_t size, const char *sample_type, struct profile **out,
		 struct error *err);

/* Where samples go instead of into a profile of their own, which halves the work of a sum. */
struct pprof_sink {
	/* Is told all but the samples, and their total. Gives the profile for them, or NULL to
	 * fail. */
	struct profile *(*begin)(const struct profile *heading, u64 total, void *context,
				 struct error *err);
	/* Sees each sample before it has frames, and may change its value. Labels may be NULL. */
	bool (*keep)(struct profile_sample *sample, void *context);
	void *context;
};

int pprof_decode_into(const u8 *bytes, size_t size, const struct pprof_sink *sink,
		      struct error *err);

/* Whether a file that starts so is pprof, even a damaged one. Rare text passes too. */
bool pprof_recognize(const u8 *bytes, size_t size);
