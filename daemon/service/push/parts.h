/*
 * Divides a window into profiles that each hold one service and that the server's default limits
 * let through. Every sample is in exactly one. A window always divides in the same way, whatever
 * the configuration, so a count of parts says what has been sent.
 */
#pragma once

#include "daemon/profile/profile.h"

#define PART_MAX_SAMPLES 16000
#define PART_MAX_DEPTH 1000
/* The server allows 4 MiB, but its rate limiter never admits more than its burst of 2 MiB. */
#define PART_MAX_BYTES (1 << 20)
/* Each takes a request, and series on the server. */
#define PARTS_MAX_SERVICES 50

struct parts;

/* @window must outlive it. */
struct parts *parts_new(const struct profile *window);
void parts_free(struct parts *parts);
DEFINE_SCOPED(parts, struct parts *, parts_free)

size_t parts_count(const struct parts *parts);
const char *parts_service(const struct parts *parts, size_t index);
/* Its samples have no origin. The root of each stack is its process's name. The caller frees it. */
struct profile *parts_profile(const struct parts *parts, size_t index);
