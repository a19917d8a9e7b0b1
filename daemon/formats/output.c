#include "daemon/formats/output.h"

#include <strings.h>

#include "common/text.h"
#include "daemon/formats/destination.h"
#include "daemon/formats/writers.h"

#define MAX_EXTENSIONS 4

struct format {
	const char *name;
	const char *alias;			    /* async-profiler's name for it */
	const char *extensions[MAX_EXTENSIONS + 1]; /* the usual one first, then NULL at the end */
	void (*write)(FILE *out, const struct view *view);
};

static const struct format formats[] = {
	{ "folded", "collapsed", { ".folded", ".collapsed" }, folded_write },
	{ "html", "flamegraph", { ".html", ".htm" }, html_write },
	{ "text", "traces", { ".txt" }, text_write },
};

struct output {
	const struct format *format;
	struct destination *destination;
};

struct job {
	const struct format *format;
	const struct view *view;
};

struct word_list {
	char text[256];
};

static const struct format *format_named(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(formats); i++) {
		if (!strcasecmp(name, formats[i].name) || !strcasecmp(name, formats[i].alias))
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
	*out = MOVE(output);
	return 0;
}

const char *output_extension(const char *format)
{
	const struct format *found = format_named(format);

	return found ? found->extensions[0] : NULL;
}

const char *output_format(const struct output *output)
{
	return output->format->name;
}

bool output_is_file(const struct output *output)
{
	return !destination_is_stream(output->destination);
}

static void run_job(FILE *out, void *context)
{
	const struct job *job = context;

	job->format->write(out, job->view);
}

int output_write(struct output *output, const struct profile *profile,
		 const struct view_options *options, struct error *err)
{
	SCOPED(view) struct view *view = view_new(profile, options);
	struct job job = { .format = output->format, .view = view };

	return destination_write(output->destination, run_job, &job, err);
}

void output_free(struct output *output)
{
	if (!output)
		return;
	destination_free(output->destination);
	free(output);
}
