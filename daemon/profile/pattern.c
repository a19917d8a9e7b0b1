#include "daemon/profile/pattern.h"

#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "common/alloc.h"

struct pattern {
	const char *text;
	bool is_glob, is_regex;
	regex_t regex;
};

static bool is_glob(const char *text)
{
	for (const char *star = text; (star = strchr(star, '*')); star++)
		if (star == text || !strchr(".])\\", star[-1]))
			return !strpbrk(text, "^|");
	return false;
}

struct pattern *pattern_new(const char *text)
{
	struct pattern *pattern = xcalloc(1, sizeof(*pattern));

	pattern->text = text;
	pattern->is_glob = is_glob(text);
	pattern->is_regex =
		!pattern->is_glob && regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
	return pattern;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern->is_regex)
		regfree(&pattern->regex);
	free(pattern);
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
	return strstr(name, pattern->text) ||
	       (pattern->is_glob && fnmatch(pattern->text, name, 0) == 0) ||
	       (pattern->is_regex && regexec(&pattern->regex, name, 0, NULL, 0) == 0);
}
