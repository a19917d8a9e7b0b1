/* `query`: history from a store, with or without its daemon. */
#include "daemon/cli/commands.h"

#include <malloc.h>
#include <signal.h>

#include "common/clock.h"
#include "common/moment.h"
#include "common/values.h"
#include "daemon/cli/query_memory.h"
#include "daemon/cli/result_flags.h"
#include "daemon/formats/output.h"
#include "daemon/formats/writers.h"
#include "daemon/service/state/config_file.h"
#include "daemon/store/file.h"
#include "daemon/store/follower.h"

#define DEFAULT_RANGE_NS (3600 * NS_PER_S)
#define DEFAULT_MEMORY_RANGE_NS (24 * DEFAULT_RANGE_NS)
#define FOLLOW_WAIT_MS 250
#define KEPT_MEMORY_BYTES (32 << 20)

enum {
	FLAG_STORE = FIRST_OWN_FLAG,
	FLAG_SINCE,
	FLAG_UNTIL,
	FLAG_COMM,
	FLAG_NAME,
	FLAG_UNIT,
	FLAG_CONTAINER,
	FLAG_COMPARE,
	FLAG_COMPARE_SINCE,
	FLAG_COMPARE_UNTIL,
	FLAG_ABSOLUTE,
	FLAG_FOLLOW,
	FLAG_LIST,
};

struct request {
	enum store_kind kind;
	struct query query;
	struct result_request result;
	const char *store;
	u64 now_unix_ns;
	bool has_since;
	u64 compare_shift_ns, compare_since_ns, compare_until_ns;
	bool follows, lists, wants_help;
};

static const struct option flags[] = {
	{ "since", required_argument, NULL, FLAG_SINCE },
	{ "until", required_argument, NULL, FLAG_UNTIL },
	{ "event", required_argument, NULL, 'e' },
	{ "pid", required_argument, NULL, 'p' },
	{ "comm", required_argument, NULL, FLAG_COMM },
	{ "name", required_argument, NULL, FLAG_NAME },
	{ "unit", required_argument, NULL, FLAG_UNIT },
	{ "container", required_argument, NULL, FLAG_CONTAINER },
	{ "store", required_argument, NULL, FLAG_STORE },
	{ "compare", required_argument, NULL, FLAG_COMPARE },
	{ "compare-since", required_argument, NULL, FLAG_COMPARE_SINCE },
	{ "compare-until", required_argument, NULL, FLAG_COMPARE_UNTIL },
	{ "absolute", no_argument, NULL, FLAG_ABSOLUTE },
	{ "follow", no_argument, NULL, FLAG_FOLLOW },
	{ "list", no_argument, NULL, FLAG_LIST },
	{ "count", no_argument, NULL, FLAG_COUNT },
	RESULT_FLAGS,
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const char help[] =
	"Usage: mixstack query [FLAGS]\n"
	"Reads what `mixstack daemon` has stored. The daemon need not be running.\n"
	"\n"
	"  mixstack query --since 15m --unit shop -f cpu.html\n"
	"  mixstack query --since 14:00 --until 14:10 --compare 1d -f diff.html\n"
	"  mixstack query --since 14:03:07 --until 14:03:09 -f spike.jfr\n"
	"  mixstack query -e leaks\n"
	"  mixstack query -e memory --since 6h -p 4242\n"
	"\n"
	"What to read:\n"
	"      --store DIR       the store (default: the configuration's, or " STORE_DEFAULT_PATH
	")\n"
	"      --since TIME      90m, 14:05, 'yesterday 14:05', '2026-03-01 14:05' or ISO 8601\n"
	"                        (default: an hour before the end; for memory, a day; for leaks,\n"
	"                        census and --list, any time)\n"
	"      --until TIME      the end (default: now)\n"
	"  -e, --event EVENT     cpu (the default), offcpu, wall, alloc, lock or ttsp; or one of:\n"
	"                        leaks: the newest leak report\n"
	"                        memory: which part of each JVM's memory grew, and since when\n"
	"                        census: the newest census of a JVM near its cgroup's limit\n"
	"                        (these two are written as text, the default, or json)\n"
	"  -p, --pid PID[,PID]   only these processes\n"
	"      --comm NAME       only processes with this name\n"
	"      --name PATTERN    only those whose name or main class matches\n"
	"      --unit NAME       only those in this systemd unit\n"
	"      --container ID    only those in the container whose id begins with ID\n"
	"      --count           weigh stacks by their blocks, waits or samples\n"
	"      --list            list the stored files instead\n"
	"      --follow          print each profile as it is stored: folded stacks, a blank line\n"
	"\n"
	"Comparing:\n"
	"      --compare TIME    with the same range so much earlier, as in 1h or 7d\n"
	"      --compare-since TIME  with the range that begins then\n"
	"      --compare-until TIME  and ends then (default: it is as long as the other)\n"
	"      --absolute        compare the values as they are, with no scaling\n";

static int take_query_flag(struct request *request, int flag, const char *value, struct error *err)
{
	const struct option *option = flags;

	while (option->val != flag)
		option++;
	request->has_since |= flag == FLAG_SINCE;
	if (flag == 'e') {
		request->kind = store_kind_named(value);
		request->query.event = EVENT_OTHER;
		if (request->kind != STORE_PROFILE)
			return 0;
	}
	return query_set(&request->query, option->name, value, request->now_unix_ns, err);
}

static int take_flag(int flag, const char *value, void *context, struct error *err)
{
	struct request *request = context;

	switch (flag) {
	case FLAG_STORE:
		request->store = value;
		break;
	case FLAG_COMPARE:
		return value_duration("--compare", value, 0, &request->compare_shift_ns, err);
	case FLAG_COMPARE_SINCE:
		return moment_parse("--compare-since", value, request->now_unix_ns,
				    &request->compare_since_ns, err);
	case FLAG_COMPARE_UNTIL:
		return moment_parse("--compare-until", value, request->now_unix_ns,
				    &request->compare_until_ns, err);
	case FLAG_ABSOLUTE:
		request->result.view.absolute = true;
		break;
	case FLAG_FOLLOW:
		request->follows = true;
		break;
	case FLAG_LIST:
		request->lists = true;
		break;
	case 'h':
		request->wants_help = true;
		break;
	default:
		return result_flags_take(flag, value, &request->result, err)
			       ?: take_query_flag(request, flag, value, err);
	}
	return 0;
}

static bool compares(const struct request *request)
{
	return request->compare_shift_ns || request->compare_since_ns || request->compare_until_ns;
}

static int settle_memory(struct request *request, u64 end_ns, struct error *err)
{
	if (request->follows || compares(request))
		return error_set(err, -EINVAL, "-e %s takes neither --follow nor --compare",
				 store_kind_name(request->kind));
	if (request->kind == STORE_READINGS && !request->has_since && !request->lists)
		request->query.since_unix_ns = end_ns - MIN(end_ns, DEFAULT_MEMORY_RANGE_NS);
	return query_memory_check(request->kind, &request->result, err);
}

static int settle(struct request *request, struct error *err)
{
	struct query *query = &request->query;
	const struct result_request *result = &request->result;
	u64 end_ns = query->until_unix_ns ?: request->now_unix_ns;

	if (request->follows + request->lists + compares(request) > 1)
		return error_set(err, -EINVAL, "give just one of --follow, --list and --compare");
	if (request->compare_shift_ns && (request->compare_since_ns || request->compare_until_ns))
		return error_set(err, -EINVAL, "give either --compare, or the other range's times");
	if (request->follows && (query->until_unix_ns || result->path ||
				 strcasecmp(result->format ?: "folded", "folded") != 0))
		return error_set(
			err, -EINVAL,
			"--follow prints folded stacks until it is stopped, so it takes no "
			"--until, -f or other -o");
	if (request->lists && (query_has_filter(query) || result->path || result->format))
		return error_set(err, -EINVAL,
				 "--list takes only --store, --since, --until and -e");
	if (request->kind != STORE_PROFILE)
		return settle_memory(request, end_ns, err);
	if (result->view.count && !event_type(query->event)->count.type)
		return error_set(err, -EINVAL, "--count: CPU samples are a count already");
	if (!request->has_since && !request->follows && !request->lists &&
	    (query->event != EVENT_LEAKS || compares(request)))
		query->since_unix_ns = end_ns - MIN(end_ns, DEFAULT_RANGE_NS);
	return 0;
}

static struct query earlier_query(const struct request *request)
{
	struct query earlier = request->query;
	u64 end_ns = earlier.until_unix_ns ?: request->now_unix_ns;
	u64 length_ns = end_ns - MIN(end_ns, earlier.since_unix_ns);

	if (request->compare_shift_ns)
		earlier.until_unix_ns = end_ns - MIN(end_ns - 1, request->compare_shift_ns);
	else
		earlier.until_unix_ns =
			request->compare_until_ns ?: request->compare_since_ns + length_ns;
	earlier.since_unix_ns =
		request->compare_since_ns
			?: earlier.until_unix_ns - MIN(earlier.until_unix_ns, length_ns);
	return earlier;
}

/* Not every format has room for this. */
static void summarize(const struct profile *profile, const struct request *request)
{
	const struct profile_info *info = profile_info(profile);
	struct profile_totals totals = profile_totals(profile);
	struct measure measure = event_type(info->event)->value;
	SCOPED(free) char *amount = measure_words(&measure, totals.value);
	const struct profile_sample *sample;
	const struct profile_loss *loss;
	bool has_threads = false;
	const char *note;

	log_info("%s of %s, in %s from %s", amount, info->target,
		 text_duration(info->duration_ns).text, moment_text(info->start_unix_ns).text);
	for (size_t i = 0; (note = profile_note(profile, i)); i++)
		log_warning("%s", note);
	for (size_t i = 0; (loss = profile_loss(profile, i)); i++)
		log_warning("%s lost: %s", measure_brief(&measure, loss->value).text, loss->reason);
	for (size_t i = 0; (sample = profile_sample(profile, i)); i++)
		has_threads |= sample->origin.tid;
	if (totals.value && !has_threads &&
	    (request->result.view.threads || request->result.view.pools))
		log_warning("threads were not told apart (set threads = yes under [capture])");
}

static int write_result(const struct store *store, const struct request *request, struct error *err)
{
	const struct result_request *result = &request->result;
	struct query query = request->query, earlier = earlier_query(request);
	SCOPED(output) struct output *output = NULL;
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(profile) struct profile *before = NULL;

	if (output_open(result->path, result->format, &output, err) < 0 ||
	    (compares(request) && output_check_diff(output, err) < 0))
		return err->code;
	query.keeps_times = !compares(request) && output_holds_times(output_format(output));
	if (query_run(store, &query, &profile, err) < 0)
		return err->code;
	if (compares(request) && query_run(store, &earlier, &before, err) < 0)
		return error_wrap(err, "the range to compare with");
	if (before && earlier.until_unix_ns > request->query.since_unix_ns &&
	    earlier.since_unix_ns < (request->query.until_unix_ns ?: request->now_unix_ns))
		log_warning("the two ranges overlap, so some samples count on both sides");
	if (before)
		summarize(before, request);
	summarize(profile, request);
	return output_write_diff(output, before, profile, &result->view, err);
}

/* Several processes may be traced at once, so the times alone do not tell their reports apart. */
static void print_traced(const struct store *store, const struct query *query,
			 const struct store_entry *entry)
{
	SCOPED(profile) struct profile *report = NULL;
	struct error ignored;

	if (query_read(store, query, entry, &report, &ignored) < 0)
		return;
	text_make_printable(profile_info(report)->target);
	printf("  %s", profile_info(report)->target);
}

static int list(const struct store *store, enum store_kind kind, const struct query *query,
		struct error *err)
{
	SCOPED(store_listing) struct store_listing listing = { 0 };

	if (store_list(store, &listing, err) < 0)
		return err->code;
	printf("%-25s %10s %12s  %s\n", "START", "LENGTH", "TOTAL", "FILE");
	vec_for_each(entry, kind == STORE_PROFILE ? &listing.entries : &listing.memory) {
		struct store_summary summary;

		if (entry->kind != kind || !query_covers(query, entry))
			continue;
		if (store_read_summary(store, entry, &summary, err) < 0) {
			log_warning("%s", err->text);
			continue;
		}
		printf("%-25s %10s %12s  %s", moment_text(entry->start_unix_ns).text,
		       text_duration(entry->end_unix_ns - entry->start_unix_ns).text,
		       measure_brief(&event_type(entry->event)->value, summary.value).text,
		       entry->name);
		if (entry->event == EVENT_LEAKS)
			print_traced(store, query, entry);
		putchar('\n');
	}
	return fflush(stdout) ? error_errno(err, "write to stdout") : 0;
}

/* Signals wait for the end of a window, so that none is printed in part. */
static int follow(const struct store *store, const struct request *request, struct error *err)
{
	SCOPED(follower) struct follower *follower = NULL;
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigaddset(&stop, SIGHUP);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	if (follower_new(store, &request->query, &follower, err) < 0)
		return err->code;
	log_info("following %s, until Ctrl-C", store_path(store));
	while (sigtimedwait(&stop, NULL, &(struct timespec){ 0 }) < 0) {
		SCOPED(profile) struct profile *window = NULL;

		if (follower_next(follower, FOLLOW_WAIT_MS, &window, err) < 0)
			return err->code;
		if (!window)
			continue;

		SCOPED(view) struct view *view = view_new(window, &request->result.view);

		if (view_check(view, err) < 0)
			return err->code;
		summarize(window, request);
		folded_write(stdout, view);
		if (puts("") < 0 || fflush(stdout))
			return error_errno(err, "write to stdout");
	}
	return 0;
}

static int run(const struct request *request, struct error *err)
{
	SCOPED(free) char *configured = request->store ? NULL : config_file_store_path();
	SCOPED(store) struct store *store = NULL;

	/* Each file needs as much memory as the last, so giving it back would only cost faults. */
	mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY_BYTES);
	mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY_BYTES);
	if (store_open(request->store ?: configured, &store, err) < 0)
		return err->code;
	if (request->lists && request->kind == STORE_CENSUS)
		return query_memory_list_censuses(store, &request->query, err);
	if (request->lists)
		return list(store, request->kind, &request->query, err);
	if (request->kind != STORE_PROFILE)
		return query_memory_write(store, request->kind, &request->query, &request->result,
					  err);
	return request->follows ? follow(store, request, err) : write_result(store, request, err);
}

int command_query(int argc, char **argv)
{
	struct request request = { .now_unix_ns = clock_ns(CLOCK_REALTIME) };
	struct error err;
	int rest = flags_parse(argc, argv, flags, false, take_flag, &request, &err);

	if (rest >= 0 && request.wants_help) {
		printf("%s\n%s\nOther:\n  -h, --help            show this\n", help,
		       result_flags_help);
		return EXIT_SUCCESS;
	}
	if (rest >= 0 && rest < argc)
		rest = error_set(&err, -EINVAL,
				 "unexpected argument '%s' (put a time with a space in quotes, and "
				 "--store before a folder)",
				 argv[rest]);
	if (rest < 0 || settle(&request, &err) < 0 || run(&request, &err) < 0)
		return command_fail(&err, err.code == -EINVAL ? EXIT_USAGE : EXIT_FAILURE);
	return EXIT_SUCCESS;
}
