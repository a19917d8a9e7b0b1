/*
 * A capture of several events. Each has a child process with an ordinary session, so one that fails
 * or crashes costs the others nothing. They start together, and send their profiles as pprof.
 */
#pragma once

#include "daemon/cli/capture_flags.h"
#include "daemon/cli/summary.h"
#include "daemon/profile/profile_list.h"

struct capture_group;

/*
 * As session_start(), and before there are threads. It fails only if no event can be recorded, and
 * has then logged why.
 */
bool capture_group_start(const struct capture_request *request, struct capture_group **out);
/*
 * Captures until the end, and gives the profiles of the events that could be recorded. Each has a
 * note on those that could not. If there is none, it has logged why.
 */
profile_list capture_group_run(struct capture_group *group);
/* Tells the user how it went. @profiles are those that capture_group_run() gave. */
void capture_group_print_end(const struct capture_group *group, const profile_list *profiles,
			     const struct view_options *options);
/* As session_close(), and frees it. */
int capture_group_close(struct capture_group *group);
