/* `memory`: where a process's resident memory is, with no probes. */
#include "daemon/cli/commands.h"

#include "daemon/cli/inspection.h"
#include "daemon/formats/memory_report.h"

#define TIME_LIMIT_NS (300 * NS_PER_S)

static const char help[] =
	"Usage: mixstack memory PID [--quick | --holders] [-f FILE] [-o text|json|html]\n"
	"Explains the memory that a process has now: its parts, what malloc's blocks are, and\n"
	"which Java objects own them. It only reads, and Ctrl-C reports what is known so far.\n"
	"\n"
	"  mixstack memory 4242\n"
	"  mixstack memory 4242 --holders -f memory.html\n"
	"\n"
	"      --quick           only the parts: Java heap, metaspace, stacks, malloc and so on\n"
	"      --holders         also find who keeps the Java owners; this takes longer\n"
	"  -f, --file FILE       write to FILE, whose ending picks the format\n"
	"  -o, --output FORMAT   text, json for exact figures, or html\n"
	"  -h, --help            show this\n";

enum {
	FLAG_QUICK = FIRST_LONG_FLAG,
	FLAG_HOLDERS
};

struct request {
	struct inspection inspection;
	struct census census;
};

static int check(const struct inspection *inspection, struct error *err)
{
	if (inspection_has(inspection, FLAG_QUICK) && inspection_has(inspection, FLAG_HOLDERS))
		return error_set(err, -EINVAL,
				 "--quick finds no owners, so it can't go with --holders");
	return 0;
}

static int take_census(struct inspection *inspection, struct error *err)
{
	enum census_depth depth = inspection_has(inspection, FLAG_QUICK)     ? CENSUS_PARTS
				  : inspection_has(inspection, FLAG_HOLDERS) ? CENSUS_HOLDERS
									     : CENSUS_BLOCKS;

	inspection->progress.deadline_ns = now_ns() + TIME_LIMIT_NS;
	return census_take(inspection->pid, depth, &inspection->progress,
			   &((struct request *)inspection)->census, err);
}

static void write_text(FILE *out, const struct inspection *inspection)
{
	memory_text_write(out, &((const struct request *)inspection)->census);
}

static void write_json(FILE *out, const struct inspection *inspection)
{
	memory_json_write(out, &((const struct request *)inspection)->census);
}

static void write_page(FILE *out, const struct inspection *inspection)
{
	memory_page_write(out, &((const struct request *)inspection)->census);
}

int command_memory(int argc, char **argv)
{
	static const struct option flags[] = {
		INSPECTION_FLAGS,
		{ "quick", no_argument, NULL, FLAG_QUICK },
		{ "holders", no_argument, NULL, FLAG_HOLDERS },
		{ 0 },
	};
	static const struct inspection_format formats[] = {
		{ "text", ".txt", write_text },
		{ "json", ".json", write_json },
		{ "html", ".html", write_page },
		{ 0 },
	};
	static const struct inspection_type type = { help,	     flags,
						     formats,	     .counts_bytes = true,
						     .check = check, .inspect = take_census };
	static struct request request;

	return inspection_run(&request.inspection, &type, argc, argv);
}
