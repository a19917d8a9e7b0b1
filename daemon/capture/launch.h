/* Runs the command that is to be profiled, and holds it until the capture is ready. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "include/types.h"

struct launch {
	pid_t pid; /* 0 if there is no command */
	const char *program;
	int go_fd, failure_fd;
	bool is_held_at_entry;
};

/* Forks, which must be before there are threads. @user NULL is sudo's caller, or else ourselves. */
int launch_prepare(struct launch *launch, char **command, const char *user, struct error *err);
/*
 * Lets it exec. With @hold_at_entry it stops again once its libraries are loaded, before its own
 * first instruction, until launch_resume().
 */
int launch_exec(struct launch *launch, bool hold_at_entry, struct error *err);
void launch_resume(struct launch *launch);
/* Ends a command that has not begun to run. */
void launch_abort(struct launch *launch);
