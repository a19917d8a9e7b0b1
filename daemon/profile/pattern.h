/*
 * A pattern for frames' names. With a star that no regular expression would have, as in `*park*`,
 * it is a glob for the whole name. Otherwise it is looked for anywhere in the name, both as it
 * stands and as an extended regular expression, since names are full of brackets and dollars.
 */
#pragma once

#include <stdbool.h>

struct pattern;

bool pattern_is_glob(const char *text);

/* @text must outlive it. */
struct pattern *pattern_new(const char *text);
void pattern_free(struct pattern *pattern);
bool pattern_matches(const struct pattern *pattern, const char *name);
