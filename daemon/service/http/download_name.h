/* What a browser calls a result that it saves. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * "shop_cpu_20260301-140509-CET_12s.html": the one service in it, or else the host. Nothing in it
 * means anything to a header or a shell. @before is NULL but for a diff. The caller frees it.
 */
char *download_name(const struct profile *before, const struct profile *profile,
		    const char *format);
