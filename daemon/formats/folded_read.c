#include "daemon/formats/folded_read.h"

#include "common/arena.h"
#include "common/hash.h"
#include "common/vec.h"
#include "daemon/formats/fractions.h"
#include "daemon/formats/input_limits.h"
#include "daemon/profile/frame_name.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_COUNT_BYTES 64
#define QUOTED_BYTES 60

struct span {
	const char *start, *end;
};

/* A frame as the file spells it, so that each spelling is cleaned and classified only once. */
struct spelling {
	UT_hash_handle hh;
	struct spelling *last_callee; /* likely to be the next one too, which saves a search */
	u32 frame, length;
	char text[];
};

struct parser {
	struct profile *profile;
	u64 scale;
	u64 line_number;
	u64 total; /* with each fraction counted as 1 */
	bool has_stacks;
	bool has_plain_line; /* one that does not end in two numbers */
	struct spelling *spellings, *last_root;
	struct arena arena; /* of the spellings */
	struct fractions fractions;
	VEC(u32) frames;
};

static size_t length_of(struct span span)
{
	return span.end - span.start;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static struct span trim(struct span span)
{
	while (span.start < span.end && is_blank(*span.start))
		span.start++;
	while (span.start < span.end && is_blank(span.end[-1]))
		span.end--;
	return span;
}

static struct span last_word(struct span span)
{
	struct span word = { span.end, span.end };

	while (word.start > span.start && !is_blank(word.start[-1]))
		word.start--;
	return word;
}

/* A long double holds any u64 exactly. False for what is no plain decimal number. */
static bool parse_count(struct span word, long double *count)
{
	char text[MAX_COUNT_BYTES + 1], *end;
	size_t length = length_of(word);

	if (!length || length > MAX_COUNT_BYTES)
		return false;
	*(char *)mempcpy(text, word.start, length) = '\0';
	if (!text[strspn(text, "0123456789")]) {
		*count = strtoull(text, NULL, 10);
		return true;
	}
	if (text[strspn(text, "0123456789.eE+-")])
		return false;
	*count = strtold(text, &end);
	return !*end;
}

static bool ends_in_number(struct span stack)
{
	struct span word = last_word(stack);
	long double ignored;

	return word.start > stack.start && parse_count(word, &ignored);
}

static struct spelling *add_spelling(struct parser *parser, struct span name)
{
	size_t length = length_of(name);
	struct spelling *spelling = arena_take(&parser->arena, sizeof(*spelling) + length + 1);

	memcpy(spelling->text, name.start, length);
	spelling->length = length;
	HASH_ADD_KEYPTR(hh, parser->spellings, spelling->text, length, spelling);

	SCOPED(free) char *bare = xstrdup(spelling->text);
	struct named_frame frame = { .name = bare, .kind = frame_name_take_kind(bare) };

	spelling->frame = profile_add_frame(parser->profile, &frame);
	profile_info(parser->profile)->is_annotated |=
		frame.kind != FRAME_KERNEL && *frame_kind_suffix(frame.kind);
	return spelling;
}

static struct spelling *spelling_of(struct parser *parser, struct span name, struct spelling *guess)
{
	size_t length = length_of(name);
	struct spelling *known;

	if (guess && guess->length == length && memcmp(guess->text, name.start, length) == 0)
		return guess;
	HASH_FIND(hh, parser->spellings, name.start, length, known);
	return known ?: add_spelling(parser, name);
}

static int read_frames(struct parser *parser, struct span stack, struct error *err)
{
	struct spelling **next = &parser->last_root;

	parser->frames.count = 0;
	for (const char *at = stack.start; at < stack.end;) {
		const char *end = memchr(at, ';', stack.end - at) ?: stack.end;

		if (parser->frames.count == MAX_STACK_DEPTH)
			return input_refuse_depth(err);
		*next = spelling_of(parser, (struct span){ at, end }, *next);
		vec_push(&parser->frames, (*next)->frame);
		next = &(*next)->last_callee;
		at = end + 1;
	}
	return HASH_COUNT(parser->spellings) > MAX_DISTINCT_FRAMES ? input_refuse_names(err) : 0;
}

static int add_stack(struct parser *parser, struct span stack, long double count, struct error *err)
{
	if (count > MAX_TOTAL - parser->total)
		return input_refuse_total(err);
	if (read_frames(parser, stack, err) < 0)
		return err->code;

	struct profile_sample sample = { .frames = parser->frames.items,
					 .depth = parser->frames.count,
					 .value = (u64)count };
	double fraction = (double)(count - sample.value);

	profile_add_sample(parser->profile, &sample);
	if (fraction)
		fractions_add(&parser->fractions, sample.frames, sample.depth, fraction);
	parser->total += sample.value + (fraction != 0);
	return 0;
}

static int refuse_count(struct span word, const char *fault, struct error *err)
{
	size_t length = MIN(length_of(word), QUOTED_BYTES);

	return error_set(err, -EBADMSG,
			 "it ends in '%s%.*s', which is %s (a line is `root;...;leaf COUNT`, with "
			 "a count such as 1200 or 1.5)",
			 length < length_of(word) ? "..." : "", (int)length, word.end - length,
			 fault);
}

static int parse_line(struct parser *parser, struct span line, struct error *err)
{
	size_t mark_bytes = strlen(BYTE_ORDER_MARK);
	long double count;

	/* On any line, since files get joined with cat. */
	if (length_of(line) >= mark_bytes && memcmp(line.start, BYTE_ORDER_MARK, mark_bytes) == 0)
		line.start += mark_bytes;

	struct span text = trim(line), word = last_word(text);
	if (!length_of(text))
		return 0;

	bool has_count = parse_count(word, &count);
	if (*text.start == '#' && (!has_count || !memchr(text.start, ';', length_of(text))))
		return 0;
	if (!has_count)
		return refuse_count(word, "no count", err);
	if (count < 0)
		return refuse_count(word, "negative", err);
	/* With a space before it, it is how some tools write a sample with no frames. */
	if (word.start == line.start)
		return refuse_count(word, "a count with no stack", err);

	struct span stack = trim((struct span){ text.start, word.start });

	parser->has_stacks = true;
	parser->has_plain_line = parser->has_plain_line || !ends_in_number(stack);
	return add_stack(parser, stack, count * parser->scale, err);
}

/* Parses the whole lines of @window. Returns how many bytes they take. */
static ssize_t parse_window(struct parser *parser, struct source_window window, struct error *err)
{
	const char *at = window.bytes, *end = at + window.size;
	const char *zero = memchr(at, '\0', window.size);

	for (; at < end; parser->line_number++) {
		const char *newline = memchr(at, '\n', end - at);
		struct span line = { at, newline ?: end };

		if (parser->line_number > MAX_LINES)
			return error_set(err, -E2BIG, "there are more than the limit of %s lines",
					 text_count(MAX_LINES).text);
		if (zero && zero < line.end)
			return error_set(err, -EBADMSG,
					 "it has a zero byte, so this is neither folded nor pprof");
		if (length_of(line) > MAX_LINE_BYTES)
			return error_set(err, -E2BIG, "it is longer than the limit of %s",
					 text_bytes(MAX_LINE_BYTES).text);
		if (!newline && !window.is_last)
			break;
		/* A carriage return alone ends no line, and would hide the counts before it. */
		if (!newline && memchr(at, '\r', length_of(trim(line))))
			return error_set(err, -EBADMSG,
					 "lines end in CR alone (mend that with `tr '\\r' '\\n'`)");
		if (parse_line(parser, line, err) < 0)
			return err->code;
		at = newline ? newline + 1 : end;
	}
	return at - window.bytes;
}

static int parse_source(struct parser *parser, struct source *source, struct error *err)
{
	struct source_window window = { 0 };

	for (size_t left = 0; !window.is_last;) {
		/* Doubling keeps a long line from being searched over and over. */
		if (source_fill(source, 2 * left + 1, MAX_FOLDED_BYTES, &window, err) < 0)
			return err->code;

		ssize_t used = parse_window(parser, window, err);
		if (used < 0)
			return error_wrap(err, "line %llu", parser->line_number);
		source_drop(source, used);
		left = window.size - used;
	}
	if (fractions_settle(&parser->fractions, parser->profile))
		profile_add_note(parser->profile, "fractional counts were rounded, keeping their "
						  "total (--scale 1000 keeps three decimals)");
	if (parser->has_stacks && !parser->has_plain_line)
		profile_add_note(parser->profile,
				 "every line ends in two numbers, as a diff's do; the first was "
				 "read as part of a name");
	return 0;
}

int folded_read(struct source *source, u64 scale, struct profile *profile, struct error *err)
{
	struct parser parser = { .profile = profile, .scale = scale, .line_number = 1 };

	/* So that even a stack with no frames has an address. */
	vec_push(&parser.frames, 0);

	int code = parse_source(&parser, source, err);

	HASH_CLEAR(hh, parser.spellings);
	arena_free(&parser.arena);
	fractions_free(&parser.fractions);
	vec_free(&parser.frames);
	return code;
}
