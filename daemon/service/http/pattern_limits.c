#include "daemon/service/http/pattern_limits.h"

#include <ctype.h>
#include <string.h>

#include "daemon/profile/pattern.h"
#include "daemon/service/http/client_limits.h"
#include "include/types.h"

/* glibc copies what can follow an anchor without a character between, other anchors included. */
#define MAX_ANCHORS_IN_A_ROW 3
/* It copies what a plus repeats, too. */
#define MAX_NESTED_PLUSES 3

/* What is known of a part of a pattern. Anchors count if no character need come between. */
struct part {
	bool may_be_empty;
	u32 first_anchors, last_anchors;
	u32 nested_pluses;
};

struct scan {
	const char *at;
	bool is_too_dear;
};

static const struct part character = { 0 }, nothing = { true, 0, 0, 0 }, anchor = { true, 1, 1, 0 };

/* A count copies what it repeats, and its comma may be escaped. */
static bool multiplies(const char *text)
{
	int pluses = 0;

	for (const char *at = text; *at; at++) {
		bool has_digit_next = isdigit((u8)at[1]);

		pluses += *at == '+';
		if ((*at == '{' && (has_digit_next || at[1] == ',' || at[1] == '\\')) ||
		    (*at == '\\' && has_digit_next))
			return true;
	}
	return pluses > HTTP_MAX_PATTERN_PLUSES;
}

/* @at is after the opening bracket. */
static const char *skip_set(const char *at)
{
	at += *at == '^';
	at += *at == ']';
	for (; *at && *at != ']'; at++) {
		const char *end = *at == '[' && at[1] && strchr(":.=", at[1])
					  ? strstr(at + 2, (char[]){ at[1], ']', 0 })
					  : NULL;

		at = end ? end + 1 : at;
	}
	return at + (*at != 0);
}

static struct part scan_choice(struct scan *scan, bool is_in_group);

static struct part scan_atom(struct scan *scan)
{
	char first = *scan->at++;

	if (first == '(')
		return scan_choice(scan, true);
	if (first == '[')
		scan->at = skip_set(scan->at);
	if (first == '\\' && *scan->at)
		return strchr("bB<>`'", *scan->at++) ? anchor : character;
	return first == '^' || first == '$' ? anchor : character;
}

static struct part join(struct scan *scan, struct part a, struct part b)
{
	scan->is_too_dear |= a.last_anchors && b.first_anchors &&
			     a.last_anchors + b.first_anchors > MAX_ANCHORS_IN_A_ROW;
	return (struct part){ a.may_be_empty && b.may_be_empty,
			      a.first_anchors + (a.may_be_empty ? b.first_anchors : 0),
			      b.last_anchors + (b.may_be_empty ? a.last_anchors : 0),
			      MAX(a.nested_pluses, b.nested_pluses) };
}

static struct part scan_repeated(struct scan *scan)
{
	struct part part = scan_atom(scan);

	for (; *scan->at && strchr("?*+", *scan->at); scan->at++) {
		if (*scan->at != '?') {
			part.nested_pluses += *scan->at == '+';
			scan->is_too_dear |=
				part.may_be_empty || part.nested_pluses > MAX_NESTED_PLUSES;
			join(scan, part, part);
		}
		part.may_be_empty |= *scan->at != '+';
	}
	return part;
}

static struct part scan_choice(struct scan *scan, bool is_in_group)
{
	struct part all = character;

	do {
		struct part one = nothing;

		while (*scan->at && *scan->at != '|' && !(is_in_group && *scan->at == ')'))
			one = join(scan, one, scan_repeated(scan));
		all.may_be_empty |= one.may_be_empty;
		all.first_anchors += one.first_anchors;
		all.last_anchors += one.last_anchors;
		all.nested_pluses = MAX(all.nested_pluses, one.nested_pluses);
	} while (*scan->at && *scan->at++ == '|');
	return all;
}

int pattern_limits_check(const char *key, const char *text, struct error *err)
{
	struct scan scan = { .at = text };

	if (!*text || strlen(text) > HTTP_MAX_PATTERN_BYTES)
		return error_set(err, -EINVAL, "%s: a pattern has 1 to %d bytes", key,
				 HTTP_MAX_PATTERN_BYTES);
	if (multiplies(text))
		return error_set(err, -EINVAL,
				 "%s: over HTTP, a pattern can have no count in braces, no "
				 "back-reference, and at most %d plus signs",
				 key, HTTP_MAX_PATTERN_PLUSES);
	if (!pattern_is_glob(text))
		scan_choice(&scan, false);
	if (scan.is_too_dear)
		return error_set(
			err, -EINVAL,
			"%s: over HTTP, a pattern can't repeat what may be empty, as (a*)* "
			"does, nest over %d plus signs, or have over %d anchors in a row",
			key, MAX_NESTED_PLUSES, MAX_ANCHORS_IN_A_ROW);
	return 0;
}
