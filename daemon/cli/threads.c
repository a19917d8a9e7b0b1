/* `threads`: a JVM's thread dump, with no attach and no safepoint. */
#include "daemon/cli/commands.h"

#include "daemon/cli/inspection.h"
#include "daemon/threads/report.h"

static const char help[] =
	"Usage: mixstack threads PID [--no-group] [--quick] [--signatures] [-f FILE] [-o "
	"text|json]\n"
	"Dumps a JVM's threads: their states, whole stacks, locks and deadlocks. It only reads, "
	"so\n"
	"it works on a JVM that is hung, stopped or deaf to jstack.\n"
	"\n"
	"  mixstack threads 4242 | less\n"
	"  mixstack threads 4242 --no-group -f dump.txt\n"
	"\n"
	"      --no-group        write each thread's stack in full, for tools that read jstack's\n"
	"      --quick           do not search the heap for virtual threads and uncontended locks\n"
	"      --signatures      add parameter types to methods, to tell overloads apart\n"
	"  -f, --file FILE       write to FILE; the ending .json picks that format\n"
	"  -o, --output FORMAT   text or json\n"
	"  -h, --help            show this\n";

enum {
	FLAG_QUICK = FIRST_LONG_FLAG,
	FLAG_NO_GROUP,
	FLAG_SIGNATURES,
};

struct request {
	struct inspection inspection;
	struct thread_dump dump;
};

static int take_dump(struct inspection *inspection, struct error *err)
{
	struct dump_options options = { .is_quick = inspection_has(inspection, FLAG_QUICK),
					.keeps_signatures =
						inspection_has(inspection, FLAG_SIGNATURES) };

	return thread_dump_take(inspection->pid, options, &inspection->progress,
				&((struct request *)inspection)->dump, err);
}

static void write_text(FILE *out, const struct inspection *inspection)
{
	threads_text_write(out, &((const struct request *)inspection)->dump,
			   !inspection_has(inspection, FLAG_NO_GROUP));
}

static void write_json(FILE *out, const struct inspection *inspection)
{
	threads_json_write(out, &((const struct request *)inspection)->dump);
}

int command_threads(int argc, char **argv)
{
	static const struct option flags[] = {
		INSPECTION_FLAGS,
		{ "no-group", no_argument, NULL, FLAG_NO_GROUP },
		{ "quick", no_argument, NULL, FLAG_QUICK },
		{ "signatures", no_argument, NULL, FLAG_SIGNATURES },
		{ 0 },
	};
	static const struct inspection_format formats[] = {
		{ "text", ".txt", write_text },
		{ "json", ".json", write_json },
		{ 0 },
	};
	/* Analysers want endings such as .tdump. */
	static const struct inspection_type type = { help, flags, formats, .takes_any_ending = true,
						     .inspect = take_dump };
	static struct request request;

	return inspection_run(&request.inspection, &type, argc, argv);
}
