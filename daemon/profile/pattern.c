#include "daemon/profile/pattern.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "common/alloc.h"

struct pattern {
	const char *text;
	char *glob; /* NULL if it is none */
	bool is_regex;
	regex_t regex;
};

bool pattern_is_glob(const char *text)
{
	for (const char *star = text; (star = strchr(star, '*')); star++)
		if (star == text || !strchr(".])\\", star[-1]))
			return !strpbrk(text, "^|");
	return false;
}

/* As in [lost], [main tid=1] and vfs_read_[k], which as sets of letters would match far more. */
static bool has_our_brackets(const char *text)
{
	const char *open = strrchr(text, '[');

	return open && strchr(open, ']') && !strchr(open, ']')[1] &&
	       (open == text || (open[-1] == '_' && strlen(open) == strlen("[k]"))) &&
	       !strpbrk(text, "^|\\");
}

/* Names are full of brackets, so in a glob they mean themselves. */
static char *escape_brackets(const char *text)
{
	char *glob = xcalloc(2 * strlen(text) + 1, 1);

	for (char *to = glob; *text; *to++ = *text++)
		if (*text == '[' && (to == glob || to[-1] != '\\'))
			*to++ = '\\';
	return glob;
}

struct pattern *pattern_new(const char *text)
{
	struct pattern *pattern = xcalloc(1, sizeof(*pattern));

	pattern->text = text;
	pattern->glob = pattern_is_glob(text) ? escape_brackets(text) : NULL;
	pattern->is_regex = !pattern->glob && !has_our_brackets(text) &&
			    regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
	return pattern;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern->is_regex)
		regfree(&pattern->regex);
	free(pattern->glob);
	free(pattern);
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
	return strstr(name, pattern->text) ||
	       (pattern->glob && fnmatch(pattern->glob, name, 0) == 0) ||
	       (pattern->is_regex && regexec(&pattern->regex, name, 0, NULL, 0) == 0);
}
