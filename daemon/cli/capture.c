/* `record` and `leaks`: one capture, written to one result. */
#include "daemon/cli/commands.h"

#include <string.h>
#include <time.h>

#include "common/log.h"
#include "daemon/cli/capture_flags.h"
#include "daemon/cli/capture_group.h"
#include "daemon/cli/interim.h"
#include "daemon/cli/summary.h"
#include "daemon/engines/engines.h"
#include "daemon/formats/output.h"
#include "daemon/profile/shortfalls.h"

/* A command keeps its stdout, so the result needs a file even if none was named. */
static char *default_path(const struct capture_request *request, const char *format)
{
	const char *extension = output_extension(format) ?: "";
	time_t now = time(NULL);
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime(&now));
	return xasprintf("mixstack-%s-%s-%d%s",
			 event_names(request->events, request->event_count).text, stamp, getpid(),
			 extension);
}

static char *spare_path_for(const struct capture_request *request, const struct output *output)
{
	SCOPED(free) char *name = default_path(request, output_spare_format(output));

	return xasprintf("%s/%s", getenv("TMPDIR") ?: "/tmp", name);
}

static int write_profiles(const struct capture_request *request, struct output *output,
			  const profile_list *profiles, const struct view_options *options,
			  struct error *err)
{
	return request->event_count > 1 ? output_write_several(output, profiles, options, err)
					: output_write(output, profiles->items[0], options, err);
}

/* A capture can't be repeated, so a result that can't go where it should goes somewhere else. */
static void rescue(const struct capture_request *request, const profile_list *profiles,
		   const char *path, const struct error *failure)
{
	SCOPED(output) struct output *output = NULL;
	struct view_options options = request->result.view;
	struct error err;

	command_fail(failure, EXIT_FAILURE);
	if (failure->code == -EPIPE || output_open(path, NULL, &output, &err) < 0)
		return;

	int result = write_profiles(request, output, profiles, &options, &err);

	/* A pattern hit its limit. */
	if (result == -EINVAL && options.filter_count) {
		options.filter_count = 0;
		if (write_profiles(request, output, profiles, &options, &err) == 0)
			log_info("wrote %s instead, without -I and -X", path);
	} else if (result == 0) {
		log_info("wrote %s instead", path);
	}
}

static void print_written(const char *path)
{
	if (path && strcmp(path, "-") != 0)
		log_info("wrote %s", path);
}

static int record_one(const struct capture_request *request, struct output *output,
		      const char *path)
{
	static struct session *session; /* it lasts until the program ends */
	struct error err;

	if (session_start(engine_for(request->capture.event), &request->capture, &session, &err) <
	    0)
		return command_fail(&err, EXIT_FAILURE);
	summary_print_start(session_info(session), &request->capture);

	SCOPED(free) char *spare_path = spare_path_for(request, output);
	struct interim *interim = interim_start(session, request, output, spare_path);

	while (session_run(session, SUMMARY_PROGRESS_NS)) {
		struct session_progress progress = session_progress(session);

		summary_print_backoff(progress);
		/* A command has the terminal to itself. */
		if (!request->capture.command)
			summary_print_progress(session_info(session), progress);
	}
	log_progress_end();
	interim_stop(interim);

	struct session_progress last = session_progress(session);
	SCOPED(profile) struct profile *profile = session_finish(session);

	/* An empty result would say that all is well. */
	if (session_check(session, &err) < 0) {
		command_fail(&err, EXIT_FAILURE);
		interim_free(interim, false);
		return session_close(session) ?: EXIT_FAILURE;
	}
	shortfalls_note(profile);

	int written = output_write(output, profile, &request->result.view, &err);
	struct own_cost cost = summary_own_cost(profile, last.walking_ns + last.probe_ns);

	summary_print_result(profile, &request->result.view, &cost);
	summary_print_pauses(profile);
	summary_print_cost(&cost);
	if (written < 0)
		rescue(request, &(profile_list){ &profile, .count = 1 }, spare_path, &err);
	interim_free(interim, written == 0);
	if (written == 0)
		print_written(path);

	int status = session_close(session);

	return written < 0 ? EXIT_FAILURE : status;
}

static int record_several(const struct capture_request *request, struct output *output,
			  const char *path)
{
	struct capture_group *group;
	struct error err;

	if (!capture_group_start(request, &group))
		return EXIT_FAILURE;

	SCOPED(free) char *spare_path = spare_path_for(request, output);
	SCOPED(profiles) profile_list profiles = capture_group_run(group);

	if (!profiles.count)
		return capture_group_close(group) ?: EXIT_FAILURE;

	int written = output_write_several(output, &profiles, &request->result.view, &err);

	capture_group_print_end(group, &profiles, &request->result.view);
	if (written < 0)
		rescue(request, &profiles, spare_path, &err);
	else
		print_written(path);

	int status = capture_group_close(group);

	return written < 0 ? EXIT_FAILURE : status;
}

/* Has the capture keep what the format needs. */
static int prepare(struct capture_request *request, const struct output *output, struct error *err)
{
	struct output_needs needs;

	if (request->event_count > 1 && output_check_several(output, err) < 0)
		return err->code;
	for (size_t i = 0; i < request->event_count; i++) {
		if (output_prepare_capture(output, request->events[i], &needs, err) < 0)
			return err->code;
		request->capture.keeps_times |= needs.times;
		request->capture.per_thread |= needs.threads;
		request->capture.keeps_signatures |= needs.signatures;
	}
	return 0;
}

static int run_capture(struct capture_request *request, const char *path)
{
	SCOPED(output) struct output *output = NULL;
	struct error err;

	if (output_open(path, request->result.format, &output, &err) < 0 ||
	    prepare(request, output, &err) < 0)
		return command_fail(&err, err.code == -EINVAL ? EXIT_USAGE : EXIT_FAILURE);
	return request->event_count > 1 ? record_several(request, output, path)
					: record_one(request, output, path);
}

static int capture(enum profile_event event, int argc, char **argv)
{
	static struct capture_request request; /* a session points into it until the program ends */
	struct error err;

	if (capture_flags_parse(event, argc, argv, &request, &err) < 0)
		return command_fail(&err, EXIT_USAGE);
	if (request.wants_help) {
		capture_flags_print_help(event);
		return EXIT_SUCCESS;
	}

	const char *usual_format = request.event_count > 1 ? "pprof" : "folded";
	SCOPED(free)
	char *chosen = request.capture.command && !request.result.path
			       ? default_path(&request, request.result.format ?: usual_format)
			       : NULL;

	return run_capture(&request, chosen ?: request.result.path);
}

int command_record(int argc, char **argv)
{
	return capture(EVENT_CPU, argc, argv);
}

int command_leaks(int argc, char **argv)
{
	return capture(EVENT_LEAKS, argc, argv);
}
