/* The memory that glibc's malloc has mapped, told by the headers that it writes there. */
#pragma once

#include "symbolizer/memory/pages.h"

struct arena_search {
	const struct target *target;
	struct pagemap *pagemap;
	range_visitor *visit;
	void *context;
	/* Pages that may yet be looked at in vain. At 0, only the likeliest places still are. */
	u64 patience;
};

/* Visits each arena's heap, and each block with a mapping of its own, that begins in the range. */
void arenas_find(struct arena_search *search, u64 begin, u64 end);
