/* `convert` and `diff`: one or two files, written to one result. */
#include "daemon/cli/commands.h"

#include "daemon/cli/result_flags.h"
#include "daemon/formats/facts/event_facts.h"
#include "daemon/formats/input.h"
#include "daemon/formats/facts/leak_facts.h"
#include "daemon/formats/output.h"
#include "daemon/profile/time_range.h"

#define MAX_SCALE 1000000000000ULL

enum {
	FLAG_SAMPLE_TYPE = FIRST_OWN_FLAG,
	FLAG_SCALE,
	FLAG_ABSOLUTE,
	FLAG_FROM,
	FLAG_TO,
};

struct request {
	struct result_request result;
	struct input_options input;
	struct time_range range;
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
	{ "from", required_argument, NULL, FLAG_FROM },
	{ "to", required_argument, NULL, FLAG_TO },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const char convert_help[] =
	"Usage: mixstack convert IN [FLAGS]\n"
	"Reads folded stacks or pprof from any tool (plain, gzip or zstd), and writes any format.\n"
	"Folded lines with two counts are a diff, and are written as one.\n"
	"\n"
	"  mixstack convert cpu.folded -f cpu.html\n"
	"  mixstack convert heap.pb.gz --sample-type alloc_space -I 'app/*' -o text\n"
	"  mixstack convert several.pb.gz -e lock -f lock.html\n"
	"  cat *.folded | mixstack convert - -f all.pb.gz\n";

static const char diff_help[] =
	"Usage: mixstack diff BEFORE AFTER [FLAGS]\n"
	"Compares two folded or pprof files, with BEFORE scaled to the total of AFTER. It\n"
	"writes a table (text, json), a red and blue flame graph (html, svg) or two counts a\n"
	"line (folded).\n"
	"\n"
	"  mixstack diff monday.folded tuesday.folded -o text\n"
	"  mixstack diff old.pb.gz new.pb.gz -f diff.html\n"
	"\n"
	"Comparing:\n"
	"      --absolute        compare the values as they are, with no scaling\n";

static const char input_help[] =
	"Input (- is stdin):\n"
	"      --sample-type NAME  which of a pprof file's values to take, by name or index\n"
	"      --count           count blocks, waits or samples instead of bytes or time\n"
	"  -e, --event EVENT     what folded input counts, or what to take from pprof: cpu,\n"
	"                        offcpu, wall, alloc, lock, ttsp or leaks\n"
	"      --scale N         multiply folded input's counts, to keep their decimals\n"
	"      --from TIME       take a recording from here on: 12.5s after its start,\n"
	"                        or a time of day such as 14:05:09\n"
	"      --to TIME         and only up to here\n";

static int take_scale(const char *text, u64 *scale, struct error *err)
{
	*scale = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (!*scale || *scale > MAX_SCALE)
		return error_set(err, -EINVAL, "--scale: '%s' is not a whole number from 1 to %s",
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
	case FLAG_FROM:
		request->range.from = value;
		break;
	case FLAG_TO:
		request->range.to = value;
		break;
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

/* Not every format has room for these. */
static void log_what_is_missing(const char *name, const struct profile *profile)
{
	struct measure measure = profile_event_type(profile).value;
	struct profile_totals totals = profile_totals(profile);
	const struct profile_info *info = profile_info(profile);
	SCOPED(free) char *amount = measure_words(&measure, totals.lost);
	char *pauses[] = { event_fact_pauses(info), event_fact_stops(info),
			   leak_fact_pauses(&info->leaks, profile_running_ns(info)),
			   leak_fact_unseen_frees(&info->leaks, profile_running_ns(info)) };
	const struct profile_loss *loss;
	const char *note;

	for (size_t i = 0; (note = profile_note(profile, i)); i++)
		log_info("%s: %s", name, note);
	for (size_t i = 0; (loss = profile_loss(profile, i)); i++)
		log_info("%s: part of it is under " PROFILE_LOST_NAME ": %s", name, loss->reason);
	if (totals.lost)
		log_info("%s: %.1f%% of it is lost (%s)", name,
			 100 * (double)totals.lost / (double)totals.value, amount);
	for (size_t i = 0; i < ARRAY_SIZE(pauses); i++) {
		if (pauses[i])
			log_info("%s: %s", name, pauses[i]);
		free(pauses[i]);
	}
}

/* @side follows the file's name. */
static void describe(const char *path, const char *side, const struct request *request,
		     struct profile *profile)
{
	struct profile_info *info = profile_info(profile);
	SCOPED(free) char *name = xasprintf("%s%s", input_name(path), side);

	if (!*info->target)
		snprintf(info->target, sizeof(info->target), "%s", basename(name));
	if (!profile_totals(profile).value)
		log_warning("%s has no stacks with a value above 0", name);
	if ((request->result.view.threads || request->result.view.pools) && !has_threads(profile))
		log_warning("%s does not tell threads apart (record it with -t)", name);
	log_what_is_missing(name, profile);
}

static int cut(const char *path, struct time_range range, struct profile **profile,
	       struct error *err)
{
	struct profile *part;

	if (!range.from && !range.to)
		return 0;
	if (time_range_cut(*profile, range, &part, err) < 0)
		return error_wrap(err, "%.500s", input_name(path));
	profile_free(*profile);
	*profile = part;
	return 0;
}

static int prepare_several(const char *path, const struct request *request, profile_list *several,
			   struct error *err)
{
	vec_for_each(profile, several) {
		SCOPED(free) char *side = xasprintf(" (%s)", profile_event_type(*profile).name);

		if (cut(path, request->range, profile, err) < 0)
			return err->code;
		describe(path, side, request, *profile);
	}
	return 0;
}

static void name_file(struct profile *profile, const char *path)
{
	struct profile_info *info = profile_info(profile);
	const char *name = input_name(path);

	snprintf(info->file, sizeof(info->file), "%s",
		 name + strlen(name) - MIN(strlen(name), sizeof(info->file) - 1));
}

static int load(const char *path, const struct request *request, struct input *out,
		struct error *err)
{
	if (input_read_any(path, &request->input, out, err) < 0)
		return err->code;
	if (out->several.count)
		return prepare_several(path, request, &out->several, err);
	if (cut(path, request->range, &out->profile, err) < 0)
		return err->code;
	if (request->result.view.count && !profile_event_type(out->profile).count.type)
		return error_set(err, -EINVAL,
				 "--count: %.500s has no counts beside its values (for another "
				 "tool's pprof, pick them with --sample-type)",
				 input_name(path));
	name_file(out->profile, path);
	if (out->before) {
		name_file(out->before, path);
		describe(path, " (first column)", request, out->before);
	}
	describe(path, out->before ? " (second column)" : "", request, out->profile);
	return 0;
}

/* A flag that fits neither file would change nothing, which is not what was meant. */
static void warn_of_idle_flags(const struct input_options *options, bool has_pprof, bool has_folded)
{
	if (options->sample_type && !has_pprof)
		log_warning("--sample-type is for pprof files, and changes nothing here");
	if (options->scale && !has_folded)
		log_warning("--scale is for folded files, and changes nothing here");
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

static int run_convert(const struct request *request, const char *path, struct output *output,
		       struct error *err)
{
	struct view_options options = request->result.view;
	SCOPED(input) struct input input = { 0 };

	if (load(path, request, &input, err) < 0)
		return err->code;
	warn_of_idle_flags(&request->input, input.is_pprof, !input.is_pprof);
	if (input.several.count)
		return output_write_several(output, &input.several, &options, err);
	if (!input.before)
		return output_write(output, input.profile, &options, err);
	if (output_check_diff(output, err) < 0)
		return error_wrap(err, "%.500s is a diff, since each line ends in two counts",
				  input_name(path));
	log_info("%s is read as a diff, since each line ends in two counts (if the first belongs "
		 "to a name, put ';' after it)",
		 input_name(path));
	/* Whoever made it has scaled it, if that was wanted. */
	options.absolute = true;
	return output_write_diff(output, input.before, input.profile, &options, err);
}

static int run_diff(const struct request *request, char **paths, struct output *output,
		    struct error *err)
{
	SCOPED(input) struct input before = { 0 };
	SCOPED(input) struct input after = { 0 };

	if (output_check_diff(output, err) < 0 || load(paths[0], request, &before, err) < 0 ||
	    load(paths[1], request, &after, err) < 0)
		return err->code;
	if (before.before || after.before)
		return input_refuse_diff(paths[!before.before], err);
	warn_of_idle_flags(&request->input, before.is_pprof || after.is_pprof,
			   !before.is_pprof || !after.is_pprof);
	if (check_units(before.profile, after.profile, err) < 0)
		return err->code;
	return output_write_diff(output, before.profile, after.profile, &request->result.view, err);
}

static int run(struct request *request, char **paths, bool is_diff, struct error *err)
{
	SCOPED(output) struct output *output = NULL;

	if (output_open(request->result.path, request->result.format, &output, err) < 0)
		return err->code;
	request->input.takes_several = !is_diff && output_check_several(output, err) == 0;
	return is_diff ? run_diff(request, paths, output, err)
		       : run_convert(request, paths[0], output, err);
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
