#include "daemon/formats/memory_report.h"

#include <jansson.h>
#include <stdint.h>

#include "common/text.h"

static const struct {
	const char *key, *label;
} parts[RESIDENT_PART_COUNT] = {
	[RESIDENT_JAVA_HEAP] = { "java_heap", "Java heap" },
	[RESIDENT_METASPACE] = { "metaspace", "metaspace" },
	[RESIDENT_CODE_CACHE] = { "code_cache", "code cache" },
	[RESIDENT_THREAD_STACKS] = { "thread_stacks", "thread stacks" },
	[RESIDENT_MALLOC] = { "malloc", "malloc" },
	[RESIDENT_FILES] = { "files", "files" },
	[RESIDENT_OTHER] = { "other", "other" },
};

static bool is_shown(const struct memory_report *report, enum resident_part part)
{
	const struct resident *resident = &report->resident;

	if (part == RESIDENT_JAVA_HEAP && resident->lacks_heap)
		return false;
	if (part == RESIDENT_METASPACE && !resident->reserved_bytes[part])
		return false;
	return report->jvm_version[0] || part > RESIDENT_CODE_CACHE;
}

#define add_note(notes, ...) json_array_append_new(notes, json_sprintf(__VA_ARGS__))

/* What could not be proven, and what the figures would otherwise hide. */
static json_t *list_notes(const struct memory_report *report)
{
	const struct resident *resident = &report->resident;
	json_t *notes = json_array();

	if (report->jvm_failure.code)
		add_note(notes, "The Java parts are under other: %s.", report->jvm_failure.text);
	if (resident->lacks_heap)
		add_note(notes, "The Java heap was not found, and is under other.");
	if (resident->lacks_metaspace)
		add_note(notes, "Some or all of metaspace was not found, and is under other.");
	if (resident->missed_stacks)
		add_note(notes,
			 "The stacks of %u of %u threads were not found, and are under other.",
			 resident->missed_stacks, resident->threads);
	if (resident->other_allocator)
		add_note(notes,
			 "The memory that %s maps is under other: only glibc's is recognized.",
			 resident->other_allocator);
	if (resident->lacks_large_blocks)
		add_note(notes,
			 "Other is too large to search in full, and may hold malloc's blocks.");
	if (resident->repeated_bytes)
		add_note(notes,
			 "ZGC maps its heap up to three times, and the kernel counts each: %s of "
			 "the heap and of the total are the same pages again.",
			 text_bytes(resident->repeated_bytes).text);
	if (resident->hugetlb_bytes)
		add_note(notes,
			 "Another %s is in explicit huge pages, which never count as resident.",
			 text_bytes(resident->hugetlb_bytes).text);
	if (resident->swapped_bytes)
		add_note(notes, "Another %s is in swap.", text_bytes(resident->swapped_bytes).text);
	return notes;
}

static void write_row(FILE *out, const char *label, u64 bytes, u64 total, u64 reserved_bytes)
{
	fprintf(out, "%-14s %11s %6.1f%% %11s\n", label, text_bytes(bytes).text,
		100.0 * (double)bytes / (double)MAX(total, 1), text_bytes(reserved_bytes).text);
}

static void write_direct_buffers(const struct memory_report *report, FILE *out)
{
	const struct direct_buffers *buffers = &report->direct_buffers;

	if (!report->has_direct_buffers) {
		fputs("Direct buffers: could not be read\n", out);
		return;
	}
	fprintf(out, "Direct buffers: %s in %s", text_bytes(buffers->bytes).text,
		text_count(buffers->count).text);
	if (buffers->limit_bytes)
		fprintf(out, ", of at most %s", text_bytes(buffers->limit_bytes).text);
	fputs(buffers->count ? "; they come from malloc\n" : "\n", out);
}

static void write_cgroup(const struct memory_report *report, FILE *out)
{
	const struct cgroup_memory *cgroup = &report->cgroup;

	if (!report->has_cgroup) {
		fputs("Cgroup: none that accounts for memory can be seen from here\n", out);
		return;
	}
	fprintf(out, "Cgroup: %s uses %s, with page cache\n", cgroup->own.path,
		text_bytes(cgroup->own.used_bytes).text);
	fprintf(out, "Limit: %s",
		cgroup->has_limit ? text_bytes(cgroup->limit_bytes).text : "none");
	if (cgroup->limiter.path[0])
		fprintf(out, ", %.0f%% used, set on %s",
			100.0 * (double)cgroup->limiter.used_bytes /
				(double)MAX(cgroup->limit_bytes, 1),
			strcmp(cgroup->limiter.path, cgroup->own.path) ? cgroup->limiter.path
								       : "that cgroup");
	fputc('\n', out);
}

/* Files are passed over: the kernel can take most of their pages back. */
static void write_hint(const struct memory_report *report, FILE *out)
{
	const u64 *bytes = report->resident.bytes;
	u64 heap = bytes[RESIDENT_JAVA_HEAP] - report->resident.repeated_bytes;
	u64 native = bytes[RESIDENT_MALLOC] + bytes[RESIDENT_OTHER];
	u64 most = MAX(MAX(heap, native),
		       MAX(bytes[RESIDENT_METASPACE], bytes[RESIDENT_THREAD_STACKS]));
	u32 pid = report->pid;

	fputs("\nNext: ", out);
	if (most != native && most == heap)
		fprintf(out, "`jcmd %u GC.class_histogram` shows what fills the heap.\n      ",
			pid);
	else if (most != native && most == bytes[RESIDENT_METASPACE])
		fprintf(out, "`jmap -clstats %u` shows which loaders fill metaspace.\n      ", pid);
	else if (most != native)
		fprintf(out, "`ps -T -p %u` names its %u threads.\n      ", pid,
			report->resident.threads);
	fprintf(out, "`mixstack leaks -p %u -d 2m` shows where native memory still grows.\n", pid);
}

void memory_report_write_text(const struct memory_report *report, FILE *out)
{
	const struct resident *resident = &report->resident;
	json_t *notes = list_notes(report);
	u64 reserved_bytes = 0;

	fprintf(out, "pid %u, %s%s%s, %s thread%s\n\n", report->pid, report->name,
		report->jvm_version[0] ? ", HotSpot " : "", report->jvm_version,
		text_count(resident->threads).text, resident->threads == 1 ? "" : "s");
	fprintf(out, "%-14s %11s %7s %11s\n", "PART", "RESIDENT", "SHARE", "RESERVED");
	for (int part = 0; part < RESIDENT_PART_COUNT; part++) {
		if (is_shown(report, part))
			write_row(out, parts[part].label, resident->bytes[part], resident->total,
				  resident->reserved_bytes[part]);
		reserved_bytes += resident->reserved_bytes[part];
	}
	write_row(out, "total", resident->total, resident->total, reserved_bytes);
	fputc('\n', out);
	if (report->jvm_version[0])
		write_direct_buffers(report, out);
	write_cgroup(report, out);
	for (size_t i = 0; i < json_array_size(notes); i++)
		fprintf(out, "%s%s\n", i ? "" : "\n", json_string_value(json_array_get(notes, i)));
	json_decref(notes);
	write_hint(report, out);
}

static json_t *number(u64 value)
{
	return json_integer((json_int_t)MIN(value, INT64_MAX));
}

static json_t *number_if(bool is_known, u64 value)
{
	return is_known ? number(value) : json_null();
}

static json_t *describe_direct_buffers(const struct direct_buffers *buffers)
{
	return json_pack("{so so so}", "count", number(buffers->count), "bytes",
			 number(buffers->bytes), "limit_bytes",
			 number_if(buffers->limit_bytes, buffers->limit_bytes));
}

static json_t *describe_cgroup(const struct cgroup_memory *cgroup)
{
	const char *limiter = cgroup->limiter.path[0] ? cgroup->limiter.path : NULL;

	return json_pack("{si ss so so ss? so}", "version", cgroup->version, "path",
			 cgroup->own.path, "used_bytes", number(cgroup->own.used_bytes),
			 "limit_bytes", number_if(cgroup->has_limit, cgroup->limit_bytes),
			 "limit_path", limiter, "limit_used_bytes",
			 number_if(limiter, cgroup->limiter.used_bytes));
}

void memory_report_write_json(const struct memory_report *report, FILE *out)
{
	const struct resident *resident = &report->resident;
	json_t *root =
		json_pack("{so ss ss?}", "pid", number(report->pid), "name", report->name,
			  "jvm_version", report->jvm_version[0] ? report->jvm_version : NULL);
	json_t *rows = json_object();

	for (int part = 0; part < RESIDENT_PART_COUNT; part++)
		if (is_shown(report, part))
			json_object_set_new(rows, parts[part].key,
					    json_pack("{so so}", "resident_bytes",
						      number(resident->bytes[part]),
						      "reserved_bytes",
						      number(resident->reserved_bytes[part])));
	json_object_set_new(root, "threads", number(resident->threads));
	json_object_set_new(root, "resident_bytes", number(resident->total));
	json_object_set_new(root, "parts", rows);
	json_object_set_new(root, "repeated_bytes", number(resident->repeated_bytes));
	json_object_set_new(root, "swapped_bytes", number(resident->swapped_bytes));
	json_object_set_new(root, "hugetlb_bytes", number(resident->hugetlb_bytes));
	json_object_set_new(root, "direct_buffers",
			    report->has_direct_buffers
				    ? describe_direct_buffers(&report->direct_buffers)
				    : json_null());
	json_object_set_new(root, "cgroup",
			    report->has_cgroup ? describe_cgroup(&report->cgroup) : json_null());
	json_object_set_new(root, "notes", list_notes(report));
	json_dumpf(root, out, JSON_INDENT(2));
	fputc('\n', out);
	json_decref(root);
}
