/*
 * Keeps a client from sending a pattern that glibc would take exponential time or memory over. On
 * the command line, that hurts only whoever typed it.
 */
#pragma once

#include "common/error.h"

/* Fails with -EINVAL, and names the parameter @key. */
int pattern_limits_check(const char *key, const char *text, struct error *err);
