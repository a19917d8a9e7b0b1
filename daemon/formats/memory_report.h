/* What `memory` has found, as a table or as JSON. docs/memory.md describes both. */
#pragma once

#include "symbolizer/memory/cgroup.h"
#include "symbolizer/resident.h"

struct memory_report {
	u32 pid;
	char name[COMM_BYTES];
	char jvm_version[64];	  /* empty if no JVM was read */
	struct error jvm_failure; /* its code is 0 unless there is a JVM that can't be read */
	struct resident resident;
	bool has_direct_buffers, has_cgroup;
	struct direct_buffers direct_buffers;
	struct cgroup_memory cgroup;
};

/* The report's texts must be printable. */
void memory_report_write_text(const struct memory_report *report, FILE *out);
void memory_report_write_json(const struct memory_report *report, FILE *out);
