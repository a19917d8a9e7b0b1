/* `convert` and `diff`: one or two files, written to one result. */
#include "daemon/commands/commands.h"

#include "daemon/commands/result_flags.h"
#include "daemon/formats/input.h"
#include "daemon/formats/output.h"

#define MAX_SCALE 1000000000000ULL

enum {
	FLAG_SAMPLE_TYPE = FIRST_OWN_FLAG,
	FLAG_SCALE,
	FLAG_ABSOLUTE,
};

struct request {
	struct result_request result;
	struct input_options input;
	bool wants_help;
};

/* `convert` takes all but the first. */
static const struct option diff_flags[] = {
	{ "absolute", no_argument, NULL, FLAG_ABSOLUTE },
	RESULT_FLAGS,
	{ "count", no_argument, NULL, FLAG_COUNT },
	{ "sample-type", required_argument, NULL, FLAG_SAMPLE_TYPE },
	{ "event", required_argument, NULL, 'e' },
	{ "scale", required_argument, NULL, FLAG_SCALE },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const char convert_help[] =
	"Usage: mixstack convert IN [FLAGS]\n"
	"Reads folded stacks or pprof from any tool (plain, gzip or zstd), and writes any format.\n"
	"\n"
	"  mixstack convert cpu.folded -f cpu.html\n"
	"  mixstack convert heap.pb.gz --sample-type alloc_space -I 'app/*' -o text\n"
	"  cat *.folded | mixstack convert - -f all.pb.gz\n";

static const char diff_help[] =
	"Usage: mixstack diff BEFORE AFTER [FLAGS]\n"
	"Compares two folded or pprof files, with BEFORE scaled to the total of AFTER. It writes "
	"a\n"
	"table (text, json), a red and blue flame graph (html, svg) or two counts a line "
	"(folded).\n"
	"\n"
	"  mixstack diff monday.folded tuesday.folded -o text\n"
	"  mixstack diff old.pb.gz new.pb.gz -f diff.html\n"
	"\n"
	"Comparing:\n"
	"      --absolute        compare the values as they are, with no scaling\n";

static const char input_help[] =
	"Input (- is stdin):\n"
	"      --sample-type NAME  which of a pprof file's values to take, by name or index\n"
	"      --count           weigh leaks and other events by their number, not their size\n"
	"  -e, --event EVENT     what folded input counts: cpu, offcpu, wall, alloc, lock, ttsp "
	"or\n"
	"                        leaks\n"
	"      --scale N         multiply folded input's counts, to keep their decimals\n";

static int take_scale(const char *text, u64 *scale, struct error *err)
{
	*scale = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (!*scale || *scale > MAX_SCALE)
		return error_set(err, -EINVAL, "--scale: '%s' is no whole number from 1 to %s",
				 text, text_count(MAX_SCALE).text);
	return 0;
}

static int take_flag(int flag, const char *value, void *context, struct error *err)
{
	struct request *request = context;

	switch (flag) {
	case FLAG_SAMPLE_TYPE:
		request->input.sample_type = value;
		break;
	case 'e':
		request->input.event = value;
		break;
	case FLAG_SCALE:
		return take_scale(value, &request->input.scale, err);
	case FLAG_ABSOLUTE:
		request->result.view.absolute = true;
		break;
	case 'h':
		request->wants_help = true;
		break;
	default:
		return result_flags_take(flag, value, &request->result, err);
	}
	return 0;
}

static int check_paths(char **paths, int count, bool is_diff, struct error *err)
{
	if (is_diff && count != 2)
		return error_set(err, -EINVAL, "diff needs two files: BEFORE and AFTER");
	if (!is_diff && count != 1)
		return error_set(err, -EINVAL,
				 "convert needs one file, or - for stdin (-f names the result)");
	if (is_diff && strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
		return error_set(err, -EINVAL, "only one of the two files can be stdin");
	return 0;
}

static bool has_threads(const struct profile *profile)
{
	const struct profile_sample *sample;

	for (size_t i = 0; (sample = profile_sample(profile, i)); i++)
		if (sample->origin.tid ||
		    profile_frame(profile, sample->frames[0])->kind == FRAME_LABEL)
			return true;
	return false;
}

static int load(const char *path, const struct request *request, struct profile **out,
		struct error *err)
{
	if (input_read(path, &request->input, out, err) < 0)
		return err->code;

	struct profile_info *info = profile_info(*out);
	const struct profile_loss *loss;
	const char *note;

	if (request->result.view.count && !profile_event_type(*out).count.type)
		return error_set(err, -EINVAL,
				 "--count: %.500s has no counts beside its values (for another "
				 "tool's pprof, pick them with --sample-type)",
				 input_name(path));
	if (!*info->target)
		snprintf(info->target, sizeof(info->target), "%s", basename(input_name(path)));
	if (!profile_totals(*out).value)
		log_warning("%s has no stacks that weigh anything", input_name(path));
	if ((request->result.view.threads || request->result.view.pools) && !has_threads(*out))
		log_warning("%s does not tell threads apart (record it with -t)", input_name(path));
	/* Not every format has room for these. */
	for (size_t i = 0; (note = profile_note(*out, i)); i++)
		log_info("%s: %s", input_name(path), note);
	for (size_t i = 0; (loss = profile_loss(*out, i)); i++)
		log_info("%s: some weight is under " PROFILE_LOST_NAME ": %s", input_name(path),
			 loss->reason);
	return 0;
}

static int check_units(const struct profile *before, const struct profile *after, struct error *err)
{
	struct measure old = profile_event_type(before).value,
		       new = profile_event_type(after).value;

	if (!*old.unit || !*new.unit)
		return 0;
	/* Samples and nanoseconds can both be time, but no scale turns time into bytes. */
	if ((strcmp(old.unit, "bytes") == 0) != (strcmp(new.unit, "bytes") == 0))
		return error_set(
			err, -EBADMSG,
			"the files measure different things: %s in %s, and %s in %s (give two "
			"of one kind, or pick with --sample-type)",
			old.type, old.unit, new.type, new.unit);
	if (strcmp(old.type, new.type) != 0 || strcmp(old.unit, new.unit) != 0)
		log_warning("the files measure different things: %s (%s) and %s (%s)", old.type,
			    old.unit, new.type, new.unit);
	return 0;
}

static int run(const struct request *request, char **paths, bool is_diff, struct error *err)
{
	const struct result_request *result = &request->result;
	SCOPED(output) struct output *output = NULL;
	SCOPED(profile) struct profile *first = NULL;
	SCOPED(profile) struct profile *second = NULL;

	if (output_open(result->path, result->format, &output, err) < 0 ||
	    (is_diff && output_check_diff(output, err) < 0) ||
	    load(paths[0], request, &first, err) < 0)
		return err->code;
	if (!is_diff)
		return output_write(output, first, &result->view, err);

	if (load(paths[1], request, &second, err) < 0 || check_units(first, second, err) < 0)
		return err->code;

	SCOPED(view) struct view *view = view_new_diff(first, second, &result->view);
	return output_write_view(output, view, err);
}

static int command(bool is_diff, int argc, char **argv)
{
	struct request request = { 0 };
	struct error err;
	int rest = flags_parse(argc, argv, diff_flags + !is_diff, false, take_flag, &request, &err);

	if (rest < 0)
		return command_fail(&err, EXIT_USAGE);
	if (request.wants_help) {
		printf("%s\n%s\n%s\nOther:\n  -h, --help            show this\n",
		       is_diff ? diff_help : convert_help, input_help, result_flags_help);
		return EXIT_SUCCESS;
	}

	char *piped[] = { "-" };
	bool is_piped = !is_diff && rest == argc && !isatty(STDIN_FILENO);
	char **paths = is_piped ? piped : argv + rest;

	if (check_paths(paths, argc - rest + is_piped, is_diff, &err) < 0 ||
	    run(&request, paths, is_diff, &err) < 0)
		return command_fail(&err, err.code == -EINVAL ? EXIT_USAGE : EXIT_FAILURE);
	return EXIT_SUCCESS;
}

int command_convert(int argc, char **argv)
{
	return command(false, argc, argv);
}

int command_diff(int argc, char **argv)
{
	return command(true, argc, argv);
}
