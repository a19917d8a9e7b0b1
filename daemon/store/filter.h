/* Tells which processes pass a query's filters. It is for one thread. */
#pragma once

#include "daemon/store/query.h"

struct filter;

/* Borrows @query. */
struct filter *filter_new(const struct query *query);
void filter_free(struct filter *filter);
DEFINE_SCOPED(filter, struct filter *, filter_free)

bool filter_passes(struct filter *filter, const struct profile_origin *origin);
/* Fails with -EINVAL if a pattern has hit its limit, which makes the answers so far worthless. */
int filter_check(const struct filter *filter, struct error *err);

/* "pid 7, unit shop or cart". */
void filter_describe(const struct filter *filter, char *out, size_t size);
/* For a result with no sample: names some of what did not pass. The caller frees it. */
char *filter_explain_nothing(const struct filter *filter);
