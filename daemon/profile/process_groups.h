/*
 * Tells the processes of a result apart: by service, and within one by program and pid. A host runs
 * thousands of short processes, so the light ones of a program make one group. A diff leaves out
 * whatever a restart or a release changes, so that the same work is in the same group on each side.
 */
#pragma once

#include "daemon/profile/profile.h"

struct process_group {
	char *service;
	char *program; /* the main class or jar, or else the process's name */
	char *name; /* as "[app.Main pid=42]"; NULL in a diff if the service's name says it all */
	u32 pid;    /* 0 if it has several processes, and in a diff */
	u32 process_count;  /* 0 in a diff */
	u64 weight, before; /* for the caller to add up */
};

/* A process with one name and one set of labels. */
struct process_member {
	struct profile_origin origin;	/* of its first sample */
	const struct label_set *labels; /* the fullest that its process had under this name */
	char *service, *program;
	u64 value;
	u32 group;
	u8 sides; /* a bit for each profile that has it */
};

struct process_groups {
	VEC(struct process_group) list; /* by service, and then by program */
	VEC(struct process_member) members;
	struct id_table member_table;
};

/* @before is NULL unless it is a diff. The profiles must outlive @groups, which starts zeroed. */
void process_groups_fill(struct process_groups *groups, const struct profile *before,
			 const struct profile *after);
void process_groups_clear(struct process_groups *groups);

/* The group of @origin, which is one profile's own, or NULL if no sample has that process. */
struct process_group *process_groups_find(const struct process_groups *groups,
					  const struct profile_origin *origin);
