/* The kernel's link for many uprobes, which Debian 12's libbpf and headers predate. */
#pragma once

#include "include/types.h"

#define MULTI_LINK_ATTACH_TYPE 48

struct multi_link_request {
	int program_fd;
	const char *path;
	const u64 *offsets, *cookies;
	u32 count, pid;
	bool uses_return_probes;
};

/* Returns a descriptor or -errno. */
int multi_link_create(const struct multi_link_request *request);
/* Whether the kernel has it, with a pid filter that takes in all of a process's threads. */
bool multi_link_works(void);
