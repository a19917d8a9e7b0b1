/* The command lines of `record` and `leaks`. */
#pragma once

#include "daemon/capture/options.h"
#include "daemon/commands/result_flags.h"

struct capture_request {
	struct capture_options capture;
	struct result_request result;
	u64 interim_ns; /* 0: never */
	bool wants_help;
};

/* Fails with -EINVAL. */
int capture_flags_parse(enum profile_event event, int argc, char **argv,
			struct capture_request *request, struct error *err);
void capture_flags_print_help(enum profile_event event);
