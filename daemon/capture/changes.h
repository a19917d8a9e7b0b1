/* The kernel's records of forks, execs and new code mappings, from all CPUs, in order of time. */
#pragma once

#include "common/error.h"
#include "symbolizer/target.h"

enum change_kind {
	CHANGE_FORK,
	CHANGE_EXEC, /* the new program's mappings follow */
	CHANGE_MAPPING,
	CHANGE_LOST, /* some changes are unknown */
};

struct change {
	enum change_kind kind;
	u64 time_ns;
	u32 pid, parent_pid;
	struct mapped_file mapping;
};

struct changes;

/* @epoll_fd is told of each new record if @is_eager, and otherwise only of a backlog. */
int changes_open(int epoll_fd, bool is_eager, struct changes **out, struct error *err);
void changes_free(struct changes *changes);

/* Hands on each change that happened up to @time_ns. */
void changes_apply(struct changes *changes, u64 time_ns,
		   void (*apply)(const struct change *, void *), void *context);
