/* Gives each window once, as it arrives in a store. A slow caller holds up nobody. */
#pragma once

#include "daemon/store/query.h"

struct follower;

/*
 * Begins with the next window, or if @query has a start, with those since then. @store and the
 * query's texts must outlive it.
 */
int follower_new(const struct store *store, const struct query *query, struct follower **out,
		 struct error *err);
void follower_free(struct follower *follower);
DEFINE_SCOPED(follower, struct follower *, follower_free)

/* Returns 1 with the window's samples that match, or 0 if none came within @wait_ms. */
int follower_next(struct follower *follower, int wait_ms, struct profile **out, struct error *err);
