#include "daemon/formats/input.h"

#include <ctype.h>

#include "daemon/formats/folded_read.h"
#include "daemon/formats/input_limits.h"
#include "daemon/formats/pprof/pprof.h"

#define HEAD_BYTES 4096
#define UTF16_ADVICE "UTF-16 text (make it UTF-8 with `iconv -f UTF-16 -t UTF-8`)"

/* Files that people are likely to try. */
static const struct {
	const char *start;
	const char *what;
} unreadable[] = {
	{ "BZh91AY", "compressed with bzip2 (pipe it through bzcat)" },
	{ "\xfd"
	  "7zXZ",
	  "compressed with xz (pipe it through xzcat)" },
	{ "\xff\xfe", UTF16_ADVICE },
	{ "\xfe\xff", UTF16_ADVICE },
	{ "PERFILE2", "perf.data (fold it with `perf script report stackcollapse`)" },
	{ "<!DOCTYPE", "a page, and only folded and pprof can be read" },
	{ "<!doctype", "a page, and only folded and pprof can be read" },
	{ "<?xml", "SVG or other XML, and only folded and pprof can be read" },
	{ "{\"", "JSON, and only folded and pprof can be read" },
	{ "PK\3\4", "a zip archive (unpack it first)" },
	{ "\x1f\x8b", "compressed twice (decompress it once first)" },
};

const char *input_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "stdin" : path;
}

static const char *why_unreadable(struct source_window head)
{
	const char *bytes = head.bytes;

	for (size_t i = 0; i < ARRAY_SIZE(unreadable); i++) {
		size_t length = strlen(unreadable[i].start);

		if (head.size >= length && memcmp(bytes, unreadable[i].start, length) == 0)
			return unreadable[i].what;
	}
	if (head.size >= 4 && memcmp(bytes, "FLR", 4) == 0)
		return "a JFR recording (fold it with async-profiler's jfrconv)";
	/* With no mark, every other byte is still zero. */
	if (head.size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] &&
	    !bytes[1] == !bytes[3])
		return UTF16_ADVICE;
	return NULL;
}

static bool starts_with_folded_line(const u8 *bytes, size_t size)
{
	const u8 *end = memchr(bytes, '\n', size) ?: bytes + size, *digits;

	end -= end > bytes && end[-1] == '\r';
	for (digits = end; digits > bytes && isdigit(digits[-1]);)
		digits--;
	return digits < end && digits > bytes && digits[-1] == ' ' &&
	       !memchr(bytes, 0, end - bytes);
}

static int read_folded(struct source *source, const struct input_options *options,
		       struct profile **out, struct error *err)
{
	enum profile_event event = EVENT_OTHER;

	if (options->event && !event_named(options->event, &event))
		return error_set(err, -EINVAL, "-e: there is no event '%.100s' (see --help)",
				 options->event);

	SCOPED(profile) struct profile *profile = profile_new(event);

	profile_info(profile)->has_stacks_only = true;
	if (folded_read(source, options->scale ?: 1, profile, err) < 0)
		return err->code;
	*out = MOVE(profile);
	return 0;
}

static int read_pprof(struct source *source, const struct input_options *options,
		      struct profile **out, struct error *err)
{
	struct source_window all;

	if (source_fill(source, SIZE_MAX, MAX_PPROF_BYTES, &all, err) < 0)
		return err->code;
	return pprof_decode((const u8 *)all.bytes, all.size, options->sample_type, out, err);
}

static int read_path(const char *path, const struct input_options *options, struct profile **out,
		     struct error *err)
{
	SCOPED(source) struct source *source = NULL;
	struct source_window head;

	if (source_open(path, &source, err) < 0 ||
	    source_fill(source, HEAD_BYTES, MAX_FOLDED_BYTES, &head, err) < 0)
		return err->code;
	/* A frame may have any name, even one that other files begin with. */
	if (starts_with_folded_line((const u8 *)head.bytes, head.size))
		return read_folded(source, options, out, err);
	if (why_unreadable(head))
		return error_set(err, -EBADMSG, "it is %s", why_unreadable(head));
	if (pprof_recognize((const u8 *)head.bytes, head.size))
		return read_pprof(source, options, out, err);
	return read_folded(source, options, out, err);
}

int input_read(const char *path, const struct input_options *options, struct profile **out,
	       struct error *err)
{
	return read_path(path, options, out, err) < 0
		       ? error_wrap(err, "read %.500s", input_name(path))
		       : 0;
}
