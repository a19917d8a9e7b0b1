#include "daemon/cli/inspection.h"

#include <signal.h>

#include "common/text.h"
#include "common/values.h"
#include "daemon/capture/stop_conditions.h"
#include "daemon/cli/commands.h"
#include "daemon/formats/destination.h"

/* For a read of the target that does not return. */
#define PATIENCE_S 30
#define TICK_NS (100 * NS_PER_MS)
#define QUIET_START_NS NS_PER_S
#define LOG_PERIOD_NS (10 * NS_PER_S)

static int take_flag(int flag, const char *value, void *context, struct error *err)
{
	struct inspection *inspection = context;

	(void)err;
	if (flag >= FIRST_LONG_FLAG)
		inspection->switches |= 1U << (flag - FIRST_LONG_FLAG);
	inspection->wants_help |= flag == 'h';
	if (flag == 'f')
		inspection->path = value;
	if (flag == 'o')
		inspection->format_name = value;
	return 0;
}

/* As "text, json or html". */
static struct short_text list_formats(const struct inspection_format *formats, bool as_endings)
{
	struct short_text list = { "" };

	for (const struct inspection_format *format = formats; format->name; format++) {
		size_t used = strlen(list.text);

		snprintf(list.text + used, sizeof(list.text) - used, "%s%s",
			 format == formats ? ""
			 : format[1].name  ? ", "
					   : " or ",
			 as_endings ? format->ending : format->name);
	}
	return list;
}

static int choose_format(struct inspection *inspection, const char *command, struct error *err)
{
	const struct inspection_format *formats = inspection->type->formats;
	const char *name = inspection->format_name;
	const char *ending = inspection->path ? strrchr(basename(inspection->path), '.') : NULL;

	for (inspection->format = formats; inspection->format->name; inspection->format++)
		if (name ? strcasecmp(name, inspection->format->name) == 0
			 : !ending || strcasecmp(ending, inspection->format->ending) == 0)
			return 0;
	inspection->format = formats;
	if (name)
		return error_set(err, -EINVAL, "-o: %s has no format '%s' (use %s)", command, name,
				 list_formats(formats, false).text);
	if (inspection->type->takes_any_ending)
		return 0;
	return error_set(err, -EINVAL,
			 "-f: %s has no format for '%s' (use %s, or name one with -o)", command,
			 ending, list_formats(formats, true).text);
}

static void inspect(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;

	inspection->err.code = inspection->type->inspect(inspection, &inspection->err);
}

static void show_progress(const struct inspection *inspection, bool is_for_log)
{
	const struct progress *progress = &inspection->progress;
	u64 done = progress->done_bytes, total = progress->total_bytes;
	SCOPED(free)
	char *amount = xasprintf(": %s%s%s", text_bytes(done).text, done < total ? " of " : "",
				 done < total ? text_bytes(total).text : "");

	(is_for_log ? log_info : log_progress)("%s%s (Ctrl-C reports what is known)",
					       progress->stage ?: "starting",
					       inspection->type->counts_bytes ? amount : "");
}

/* The first of @signals asks for a partial report, and the second gives up. */
static int await_worker(struct workers *workers, struct inspection *inspection,
			const sigset_t *signals, struct error *err)
{
	struct progress *progress = &inspection->progress;
	u64 start_ns = now_ns(), moved_ns = start_ns, logged_ns = start_ns, last_done = 0;

	do {
		u64 time_ns = now_ns(), done = progress->done_bytes;

		if (sigtimedwait(signals, NULL, &(struct timespec){ 0 }) > 0) {
			if (progress->is_cancelled)
				return error_set(err, -EINTR,
						 "interrupted again, so there is no report");
			progress->is_cancelled = true;
		}
		moved_ns = done == last_done ? moved_ns : time_ns;
		last_done = done;
		if (time_ns - moved_ns > PATIENCE_S * NS_PER_S)
			return error_set(
				err, -ETIMEDOUT,
				"pid %u gave no answer in %d s (see where it is stuck in the "
				"kernel: cat /proc/%u/task/*/stack)",
				inspection->pid, PATIENCE_S, inspection->pid);

		bool is_for_log = !isatty(STDERR_FILENO) && time_ns - logged_ns > LOG_PERIOD_NS;

		if (time_ns - start_ns > QUIET_START_NS)
			show_progress(inspection, is_for_log);
		logged_ns = is_for_log ? time_ns : logged_ns;
	} while (!workers_drain(workers, TICK_NS));
	*err = inspection->err;
	return err->code;
}

static void write_report(FILE *out, void *context)
{
	const struct inspection *inspection = context;

	inspection->format->write(out, inspection);
}

static int report(struct inspection *inspection, struct error *err)
{
	static struct stop_conditions stop;
	SCOPED(destination) struct destination *destination = NULL;
	sigset_t signals;

	if (stop_conditions_add_process(&stop, inspection->pid, err) < 0 ||
	    destination_open(inspection->path, &destination, err) < 0)
		return err->code;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	struct workers *workers = workers_new();

	workers_run(workers, &inspection->job);

	int result = await_worker(workers, inspection, &signals, err);

	log_progress_end();
	/* One that came in the last tick asked for the report. A later one ends a write that hangs.
	 */
	while (sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	return result < 0 ? result : destination_write(destination, write_report, inspection, err);
}

int inspection_run(struct inspection *inspection, const struct inspection_type *type, int argc,
		   char **argv)
{
	const char *command = argv[0];
	struct error err;

	*inspection = (struct inspection){ .job.run = inspect, .type = type };

	int rest = flags_parse(argc, argv, type->flags, false, take_flag, inspection, &err);

	if (rest < 0)
		return command_fail(&err, EXIT_USAGE);
	if (inspection->wants_help) {
		fputs(type->help, stdout);
		return EXIT_SUCCESS;
	}
	if (rest != argc - 1) {
		log_info("%s takes one PID (`mixstack ps` lists JVMs)", command);
		return EXIT_USAGE;
	}
	if (value_pid(argv[rest], &inspection->pid, &err) < 0 ||
	    choose_format(inspection, command, &err) < 0 ||
	    (type->check && type->check(inspection, &err) < 0))
		return command_fail(&err, EXIT_USAGE);
	return report(inspection, &err) < 0 ? command_fail(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
