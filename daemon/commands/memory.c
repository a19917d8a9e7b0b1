/* `memory`: where a process's resident memory is, with no probes. */
#include "daemon/commands/commands.h"

#include "common/text.h"
#include "daemon/capture/endings.h"
#include "daemon/capture/workers.h"
#include "daemon/commands/flags.h"
#include "common/values.h"
#include "daemon/formats/memory_report.h"
#include "symbolizer/hotspot/standalone.h"
#include "symbolizer/identity.h"

#define PATIENCE_S 30

static const char help[] =
	"Usage: mixstack memory PID [-o text|json]\n"
	"Splits a process's resident memory into Java heap, metaspace, code cache, thread stacks,\n"
	"malloc, files and other, beside its direct buffers and its cgroup's limit.\n"
	"\n"
	"  mixstack memory 4242\n"
	"\n"
	"  -o, --output FORMAT   text, or json for exact figures\n"
	"  -h, --help            show this\n";

struct options {
	bool wants_help, wants_json;
};

struct inspection {
	struct job job;
	struct memory_report report;
	struct error err;
};

static int take_flag(int flag, const char *value, void *context, struct error *err)
{
	struct options *options = context;

	if (flag == 'h' || flag == 'p') {
		options->wants_help |= flag == 'h';
		return 0;
	}
	options->wants_json = strcmp(value, "json") == 0;
	if (!options->wants_json && strcmp(value, "text") != 0)
		return error_set(err, -EINVAL, "-o: memory has no format '%s' (use text or json)",
				 value);
	return 0;
}

static int fill_report(struct memory_report *report, struct error *err)
{
	SCOPED(standalone_jvm) struct standalone_jvm source;
	struct identity identity;

	if (standalone_jvm_open(&source, report->pid, err) < 0 && source.libjvm)
		report->jvm_failure = *err;
	if (!identity_read(&source.target, &identity))
		return error_set(err, -ESRCH, "pid %u has exited", report->pid);
	if (identity.is_kernel_thread)
		return error_set(
			err, -EINVAL,
			"pid %u is a kernel thread, which has no memory (`mixstack ps` lists JVMs)",
			report->pid);
	if (source.jvm) {
		snprintf(report->jvm_version, sizeof(report->jvm_version), "%s",
			 jvm_version(source.jvm));
		report->has_direct_buffers =
			jvm_direct_buffers(source.jvm, &report->direct_buffers);
	}
	if (resident_read_fully(&source.target, source.jvm, &report->resident, err) < 0)
		return err->code == -EACCES
			       ? error_set(err, -EACCES,
					   "pid %u is not yours to read (run as root with sudo)",
					   report->pid)
			       : err->code;
	report->has_cgroup = cgroup_memory_read(&source.target, &report->cgroup);
	memcpy(report->name, identity.name, sizeof(report->name));

	char *texts[] = { report->name, report->jvm_version, report->jvm_failure.text,
			  report->cgroup.own.path, report->cgroup.limiter.path };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		text_make_printable(texts[i]);
	return 0;
}

static void inspect(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;

	inspection->err.code = fill_report(&inspection->report, &inspection->err);
}

static int report_memory(u32 pid, bool as_json, struct error *err)
{
	/* A worker that is stuck outlives this call. */
	static struct inspection inspection = { .job.run = inspect };
	static struct endings endings;

	if (endings_add_process(&endings, pid, err) < 0)
		return err->code;

	struct workers *workers = workers_new();

	inspection.report.pid = pid;
	workers_run(workers, &inspection.job);
	if (!workers_drain(workers, PATIENCE_S * NS_PER_S))
		return error_set(err, -ETIMEDOUT,
				 "pid %u gave no answer in %d s (see if it is stuck in the kernel: "
				 "cat /proc/%u/stack)",
				 pid, PATIENCE_S, pid);
	*err = inspection.err;
	if (err->code < 0)
		return err->code;
	(as_json ? memory_report_write_json : memory_report_write_text)(&inspection.report, stdout);
	return fflush(stdout) != 0 || ferror(stdout) ? error_errno(err, "write the report") : 0;
}

int command_memory(int argc, char **argv)
{
	static const struct option flags[] = {
		{ "pid", no_argument, NULL, 'p' }, /* as other commands have it before a pid */
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct options options = { 0 };
	struct error err;
	int rest = flags_parse(argc, argv, flags, false, take_flag, &options, &err);
	u32 pid;

	if (rest < 0)
		return command_fail(&err, EXIT_USAGE);
	if (options.wants_help) {
		fputs(help, stdout);
		return EXIT_SUCCESS;
	}
	if (rest != argc - 1) {
		log_info("memory takes one PID (`mixstack ps` lists JVMs)");
		return EXIT_USAGE;
	}
	if (value_pid(argv[rest], &pid, &err) < 0)
		return command_fail(&err, EXIT_USAGE);
	return report_memory(pid, options.wants_json, &err) < 0 ? command_fail(&err, EXIT_FAILURE)
								: EXIT_SUCCESS;
}
