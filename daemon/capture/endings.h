/* What ends a capture before its time: a signal to us, or the death of every target. */
#pragma once

#include <sys/types.h>

#include "common/vec.h"
#include "include/types.h"

struct endings {
	VEC(int) process_fds;
	size_t dead_count, signal_count;
	bool is_from_terminal; /* the last signal */
	pid_t command;
	int signal_fd, epoll_fd;
};

int endings_add_process(struct endings *endings, u32 pid, struct error *err);
int endings_add_command(struct endings *endings, pid_t pid, struct error *err);

/* Blocks the signals, before there are threads. @epoll_fd gets events whose pointer is @endings. */
int endings_arm(struct endings *endings, int epoll_fd, struct error *err);
bool endings_have_come(struct endings *endings);

/* Its exit status; 0 if there is none, or if a signal ended the capture. It is never signalled. */
int endings_await_command(struct endings *endings);
