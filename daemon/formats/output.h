/* Where a result goes, and in which format. */
#pragma once

#include "common/error.h"
#include "daemon/profile/profile_list.h"
#include "daemon/profile/view.h"

struct output;

/*
 * Chooses the format and proves that the result can be written, before a capture starts.
 * @path NULL or "-" is stdout. @format NULL goes by the extension, or for stdout by whether it is
 * a terminal. Fails with -EINVAL for wrong usage, such as an unknown format or extension.
 */
int output_open(const char *path, const char *format, struct output **out, struct error *err);
/* The usual extension of @format, with its dot, or NULL if there is no such format. */
const char *output_extension(const char *format);

/* Whether @format, which exists, has a use for the times of samples. */
bool output_holds_times(const char *format);

const char *output_format(const struct output *output);
/* The same, unless another is surer to hold a result that could not be written. */
const char *output_spare_format(const struct output *output);
bool output_is_file(const struct output *output);

/* What a capture has to keep for the format. */
struct output_needs {
	bool times, threads, signatures;
};

/* Fails with -EINVAL if the format can't hold @event. */
int output_prepare_capture(const struct output *output, enum profile_event event,
			   struct output_needs *needs, struct error *err);

/* A file appears whole or not at all. May be called again, to replace the file. */
int output_write(struct output *output, const struct profile *profile,
		 const struct view_options *options, struct error *err);
/* The same for a comparison with @before, unless that is NULL. */
int output_write_diff(struct output *output, const struct profile *before,
		      const struct profile *after, const struct view_options *options,
		      struct error *err);
/* The same for one or more events of one recording, after output_check_several(). */
int output_write_several(struct output *output, const profile_list *profiles,
			 const struct view_options *options, struct error *err);
/* Fails with -EINVAL if the format can't hold several events. */
int output_check_several(const struct output *output, struct error *err);
/* Fails with -EINVAL if the format can't show a diff. */
int output_check_diff(const struct output *output, struct error *err);
/* Leaves nothing behind if nothing was written. */
void output_free(struct output *output);
DEFINE_SCOPED(output, struct output *, output_free)

/* For a result that goes to a stream of the caller's. Fails with -EINVAL. */
int output_check_format(const char *format, bool is_diff, struct error *err);
const char *output_media_type(const char *format);
/* The view that @format, which exists, is written from. @before is NULL unless it is a diff. */
struct view *output_view_new(const char *format, const struct profile *before,
			     const struct profile *profile, struct view_options options);
/* Fails with -EINVAL if @view must not be shown, or @format can't hold it. */
int output_check_view(const char *format, const struct view *view, struct error *err);
/* @format and @view have been checked. A failed write is left in @out. */
void output_render(FILE *out, const char *format, const struct view *view);
