/* The stacks that the C library made for a process's threads, whether they run Java or not. */
#pragma once

#include "symbolizer/memory/pages.h"

struct stack_counts {
	u32 threads;
	u32 missed; /* the threads whose stack was not found */
};

/* Leaves out the stack that the kernel made, which has a name among the mappings. */
struct stack_counts stacks_each(struct target *target, range_visitor *visit, void *context);
