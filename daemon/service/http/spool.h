/*
 * An answer that waits for its client. The profile behind it can go at once, however slow the
 * client is, and each piece is freed as it is sent.
 */
#pragma once

#include "daemon/profile/view.h"
#include "daemon/service/http/request.h"

struct spool;

struct spool *spool_new(struct site *site);
void spool_free(struct spool *spool);
DEFINE_SCOPED(spool, struct spool *, spool_free)

/* Adds @view and then @ending. Fails with -EMSGSIZE or -EBUSY at the limits of memory. */
int spool_add_view(struct spool *spool, const struct view *view, const char *format,
		   const char *ending, struct error *err);
u64 spool_bytes(const struct spool *spool);
/* Moves up to @size bytes to @out, and returns how many. */
size_t spool_take(struct spool *spool, char *out, size_t size);
