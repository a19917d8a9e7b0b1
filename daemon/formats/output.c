#include "daemon/formats/output.h"

#include <strings.h>

#include "common/log.h"
#include "common/text.h"
#include "daemon/formats/compression.h"
#include "daemon/formats/destination.h"
#include "daemon/formats/jfr/jfr.h"
#include "daemon/formats/pprof/pprof.h"
#include "daemon/formats/writers.h"

#define MAX_EXTENSIONS 4
#define PLAIN_TEXT "text/plain; charset=utf-8"

enum {
	SHOWS_DIFF = 1,
	IS_READ_BACK = 2, /* so it keeps the suffixes that its input had */
	HOLDS_TIMES = 4,
	IS_BINARY = 8,
	NAMES_THREADS = 16,    /* whatever the flags say, so a capture has to keep them */
	NAMES_SIGNATURES = 32, /* likewise */
	SHOWS_SERVICES = 64,   /* it is for people, so no script relies on its roots */
};

struct format {
	const char *name;
	const char *alias;			    /* async-profiler's name for it, or NULL */
	const char *extensions[MAX_EXTENSIONS + 1]; /* the usual one first, then NULL at the end */
	const char *media_type;
	unsigned int traits;
	enum compression compression;
	void (*write)(FILE *out, const struct view *view);

	/* The rest may be NULL. */
	void (*write_several)(FILE *out, const struct view *const *views, size_t count);
	/* These fail with -EINVAL for what it can't hold. */
	int (*check_event)(enum profile_event event, struct error *err);
	int (*check_view)(const struct view *view, struct error *err);
	const char *fallback; /* a format that holds what check_view() refuses */
};

static const struct format formats[] = {
	{
		.name = "folded",
		.alias = "collapsed",
		.extensions = { ".folded", ".collapsed" },
		.media_type = PLAIN_TEXT,
		.traits = SHOWS_DIFF | IS_READ_BACK,
		.write = folded_write,
	},
	{
		.name = "folded.zst",
		.alias = "collapsed.zst",
		.extensions = { ".folded.zst", ".collapsed.zst" },
		.media_type = "application/zstd",
		.traits = SHOWS_DIFF | IS_READ_BACK | IS_BINARY,
		.compression = COMPRESSION_ZSTD,
		.write = folded_write,
	},
	{
		.name = "html",
		.alias = "flamegraph",
		.extensions = { ".html", ".htm" },
		.media_type = "text/html; charset=utf-8",
		.traits = SHOWS_DIFF | HOLDS_TIMES | SHOWS_SERVICES,
		.write = html_write,
		.write_several = html_write_several,
	},
	{
		.name = "svg",
		.extensions = { ".svg" },
		.media_type = "image/svg+xml",
		.traits = SHOWS_DIFF | SHOWS_SERVICES,
		.write = svg_write,
	},
	{
		.name = "pprof",
		.extensions = { ".pb.gz", ".pprof" },
		.media_type = "application/gzip",
		.traits = IS_READ_BACK | HOLDS_TIMES | IS_BINARY,
		.compression = COMPRESSION_GZIP,
		.write = pprof_write,
		.write_several = pprof_write_several,
	},
	{
		.name = "jfr",
		.extensions = { ".jfr" },
		.media_type = "application/octet-stream",
		.traits = HOLDS_TIMES | IS_BINARY | NAMES_THREADS | NAMES_SIGNATURES,
		.write = jfr_write,
		.write_several = jfr_write_several,
		.check_event = jfr_check_event,
		.check_view = jfr_check,
		.fallback = "pprof",
	},
	{
		.name = "speedscope",
		.extensions = { ".speedscope.json" },
		.media_type = "application/json",
		.traits = SHOWS_SERVICES,
		.write = speedscope_write,
	},
	{
		.name = "json",
		.extensions = { ".json" },
		.media_type = "application/json",
		.traits = SHOWS_DIFF,
		.write = json_write,
		.write_several = json_write_several,
	},
	{
		.name = "text",
		.alias = "traces",
		.extensions = { ".txt" },
		.media_type = PLAIN_TEXT,
		.traits = SHOWS_DIFF | SHOWS_SERVICES,
		.write = text_write,
		.write_several = text_write_several,
	},
};

struct output {
	const struct format *format;
	struct destination *destination;
};

struct job {
	const struct format *format;
	const struct view *const *views;
	size_t count;
	bool is_several; /* though only one event may be left of them */
};

struct word_list {
	char text[256];
};

static const struct format *format_named(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(formats); i++) {
		if (!strcasecmp(name, formats[i].name) ||
		    !strcasecmp(name, formats[i].alias ?: formats[i].name))
			return &formats[i];
	}
	return NULL;
}

/* The first match wins, so in the table an extension goes before any that is its own ending. */
static const struct format *format_of_path(const char *path)
{
	for (size_t i = 0; path && i < ARRAY_SIZE(formats); i++) {
		for (const char *const *extension = formats[i].extensions; *extension;
		     extension++) {
			size_t length = strlen(path), tail = strlen(*extension);

			if (length >= tail && strcasecmp(path + length - tail, *extension) == 0)
				return &formats[i];
		}
	}
	return NULL;
}

static void add_word(struct word_list *list, const char *word)
{
	size_t used = strlen(list->text);

	snprintf(list->text + used, sizeof(list->text) - used, "%s%s", used ? ", " : "", word);
}

static struct word_list list_names(void)
{
	struct word_list list = { "" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		add_word(&list, formats[i].name);
	return list;
}

static struct word_list list_extensions(void)
{
	struct word_list list = { "" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		for (const char *const *extension = formats[i].extensions; *extension; extension++)
			add_word(&list, *extension);
	}
	return list;
}

int output_open(const char *path, const char *format, struct output **out, struct error *err)
{
	SCOPED(output) struct output *output = xcalloc(1, sizeof(*output));

	if (path && !*path)
		return error_set(err, -EINVAL, "the output path is empty (give -f a file name)");
	output->format = format ? format_named(format) : format_of_path(path);
	if (format && !output->format)
		return error_set(err, -EINVAL, "unknown format '%.100s' (-o takes one of %s)",
				 format, list_names().text);
	if (destination_open(path, &output->destination, err) < 0)
		return err->code;

	if (!output->format && !destination_is_stream(output->destination))
		return error_set(err, -EINVAL,
				 "no format has the extension of %.400s (end it in one of %s, or "
				 "give -o one of %s)",
				 path, list_extensions().text, list_names().text);
	if (!output->format)
		output->format = format_named(
			destination_is_terminal(output->destination) ? "text" : "folded");
	/* As in `-o folded -f stacks.zst`. */
	if (output->format->write == folded_write && path && text_ends_with(path, ".zst"))
		output->format = format_named("folded.zst");
	if (output->format->traits & IS_BINARY && destination_is_terminal(output->destination))
		return error_set(err, -EINVAL,
				 "%s is not for a terminal (give -f a file, or pipe it)",
				 output->format->name);
	*out = MOVE(output);
	return 0;
}

const char *output_extension(const char *format)
{
	const struct format *found = format_named(format);

	return found ? found->extensions[0] : NULL;
}

const char *output_media_type(const char *format)
{
	const struct format *found = format_named(format);

	return found ? found->media_type : NULL;
}

bool output_holds_times(const char *format)
{
	return format_named(format)->traits & HOLDS_TIMES;
}

const char *output_format(const struct output *output)
{
	return output->format->name;
}

const char *output_spare_format(const struct output *output)
{
	return output->format->fallback ?: output->format->name;
}

int output_prepare_capture(const struct output *output, enum profile_event event,
			   struct output_needs *needs, struct error *err)
{
	const struct format *format = output->format;

	*needs = (struct output_needs){ .times = format->traits & HOLDS_TIMES &&
						 event != EVENT_LEAKS,
					.threads = format->traits & NAMES_THREADS,
					.signatures = format->traits & NAMES_SIGNATURES };
	return format->check_event ? format->check_event(event, err) : 0;
}

int output_check_view(const char *format, const struct view *view, struct error *err)
{
	const struct format *found = format_named(format);

	if (view_check(view, err) < 0)
		return err->code;
	return found->check_view ? found->check_view(view, err) : 0;
}

bool output_is_file(const struct output *output)
{
	return !destination_is_stream(output->destination);
}

static void run_job(FILE *out, void *context)
{
	const struct job *job = context;
	enum compression compression = job->format->compression;
	SCOPED(file) FILE *compressed = compression ? compression_open(out, compression) : NULL;

	if (job->is_several)
		job->format->write_several(compressed ?: out, job->views, job->count);
	else
		job->format->write(compressed ?: out, job->views[0]);
}

void output_render(FILE *out, const char *format, const struct view *view)
{
	run_job(out, &(struct job){ format_named(format), &view, .count = 1 });
}

static int write_job(struct output *output, struct job job, struct error *err)
{
	bool lacks_signatures = false;

	for (size_t i = 0; i < job.count; i++) {
		const struct view *view = job.views[i];

		if (output_check_view(job.format->name, view, err) < 0)
			return err->code;
		if (!view->stack_count && (view->filtered_weight || view->filtered_before))
			log_warning("no stack%s%s is left by %s", job.is_several ? " of " : "",
				    job.is_several ? view->event.name : "", view->filter_flags);
		lacks_signatures |= view->lacks_signatures;
	}
	if (lacks_signatures)
		log_warning("parameter types were not recorded (record with --signatures, or give "
			    "the daemon signatures = yes)");
	return destination_write(output->destination, run_job, &job, err);
}

struct view *output_view_new(const char *format, const struct profile *before,
			     const struct profile *profile, struct view_options options)
{
	unsigned int traits = format_named(format)->traits;

	options.annotate |= !before && traits & IS_READ_BACK && profile_info(profile)->is_annotated;
	options.by_service = traits & SHOWS_SERVICES;
	return view_new_diff(before, profile, &options);
}

int output_write_diff(struct output *output, const struct profile *before,
		      const struct profile *after, const struct view_options *options,
		      struct error *err)
{
	SCOPED(view)
	struct view *view = output_view_new(output->format->name, before, after, *options);

	return write_job(output,
			 (struct job){ output->format, (const struct view **)&view, .count = 1 },
			 err);
}

int output_write(struct output *output, const struct profile *profile,
		 const struct view_options *options, struct error *err)
{
	return output_write_diff(output, NULL, profile, options, err);
}

int output_write_several(struct output *output, const profile_list *profiles,
			 const struct view_options *options, struct error *err)
{
	SCOPED(free) struct view **views = xcalloc(profiles->count, sizeof(*views));

	for (size_t i = 0; i < profiles->count; i++)
		views[i] =
			output_view_new(output->format->name, NULL, profiles->items[i], *options);

	struct job job = { output->format, (const struct view **)views, profiles->count, true };
	int result = write_job(output, job, err);

	for (size_t i = 0; i < profiles->count; i++)
		view_free(views[i]);
	return result;
}

int output_check_several(const struct output *output, struct error *err)
{
	struct word_list list = { "" };

	if (output->format->write_several)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i].write_several)
			add_word(&list, formats[i].name);
	return error_set(err, -EINVAL,
			 "%s holds only one event (for several, give -f or -o one of %s)",
			 output->format->name, list.text);
}

int output_check_diff(const struct output *output, struct error *err)
{
	struct word_list list = { "" };

	if (output->format->traits & SHOWS_DIFF)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i].traits & SHOWS_DIFF)
			add_word(&list, formats[i].name);
	return error_set(err, -EINVAL, "%s can't show a diff (use one of %s)", output->format->name,
			 list.text);
}

int output_check_format(const char *format, bool is_diff, struct error *err)
{
	const struct output output = { .format = format_named(format) };

	if (!output.format)
		return error_set(err, -EINVAL, "unknown format '%.100s' (use one of %s)", format,
				 list_names().text);
	return is_diff ? output_check_diff(&output, err) : 0;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	destination_free(output->destination);
	free(output);
}
