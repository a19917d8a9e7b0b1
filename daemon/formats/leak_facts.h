/* The sentences that sum up leak tracing, for reports and for the closing summary. */
#pragma once

#include "daemon/profile/profile.h"

/* Each gives text to be freed, or NULL if there is nothing to say. */

/* The allocation rate, and the cost of the probes. */
char *leak_fact_cost(const struct leak_info *leaks, u64 duration_ns);
/* What the budget left out. */
char *leak_fact_pauses(const struct leak_info *leaks, u64 duration_ns);
char *leak_fact_mappings(const struct leak_info *leaks);
/* Accounts for the growth of resident memory. */
char *leak_fact_resident(const struct leak_info *leaks);

/* Why finding no leak would prove nothing, or NULL. This one is not to be freed. */
const char *leak_fact_blind_spot(const struct profile *profile);
