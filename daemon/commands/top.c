/* `top`: the hottest frames of the last few seconds, live. */
#include "daemon/commands/commands.h"

#include <signal.h>
#include <strings.h>

#include "common/clock.h"
#include "daemon/commands/capture_flags.h"
#include "daemon/commands/summary.h"
#include "daemon/commands/top_screen.h"
#include "daemon/formats/top_text.h"

#define REFRESH_NS NS_PER_S
#define KEY_POLL_NS (50 * NS_PER_MS)
#define WINDOWS_SHOWN 5
#define DEFAULT_ROWS 20
#define MAX_ROWS 1000000

enum {
	FLAG_BY = FIRST_FLAG_PAST_CAPTURE,
};

static const struct option flags[] = {
	CAPTURE_FLAGS,
	{ "event", required_argument, NULL, 'e' },
	{ "interval", required_argument, NULL, 'i' },
	{ "by", required_argument, NULL, FLAG_BY },
	{ "threads", no_argument, NULL, 't' },
	{ "sort", required_argument, NULL, 's' },
	{ "rows", required_argument, NULL, 'n' },
	{ "include", required_argument, NULL, 'I' },
	{ "exclude", required_argument, NULL, 'X' },
	{ "annotate", no_argument, NULL, 'a' },
	{ "lines", no_argument, NULL, FLAG_LINES },
	{ 0 },
};

static const char opening_help[] =
	"Usage: mixstack top TARGET [FLAGS]\n"
	"Shows the frames that used the most CPU in the last 5 s, anew each second.\n"
	"\n"
	"  mixstack top -p 4242\n"
	"  mixstack top --all --by process -d 10 -n 5 > hot.txt\n"
	"\n"
	"Keys:\n"
	"  s, t                  sort by self, or by total\n"
	"  g                     group by frame, process or thread, in turn\n"
	"  Enter, Esc            show the callers of the frame that the arrows select; go back\n"
	"  Space, q              pause; quit\n"
	"\n"
	"Sampling:\n"
	"  -e, --event cpu       what to sample\n"
	"  -i, --interval TIME   CPU time between samples, from 100us (default 10ms)\n";

static const char table_help[] =
	"Table:\n"
	"      --by WHAT         a row for each frame (default), or for each in a process or "
	"thread\n"
	"  -t, --threads         the same as --by thread\n"
	"  -s, --sort COLUMN     self (default) or total\n"
	"  -n, --rows N          how many to print when not on a terminal (default 20)\n"
	"  -I, --include PATTERN count only stacks with a frame that matches\n"
	"  -X, --exclude PATTERN leave out stacks with a frame that matches\n"
	"  -a, --annotate        mark how Java frames ran\n"
	"      --lines           add line numbers to Java frames\n";

struct top {
	struct capture_request request; /* first, since a flag's handler is given this */
	struct rank_order order;
	size_t rows;
	struct top_screen *screen;		/* NULL for plain lines */
	struct profile *windows[WINDOWS_SHOWN]; /* the newest first */
};

static int choose(const char *flag, const char *value, const char *const *words, const char *cure,
		  struct error *err)
{
	for (int i = 0; words[i]; i++)
		if (strcasecmp(value, words[i]) == 0)
			return i;
	return error_set(err, -EINVAL, "%s: there is no '%s' (give %s)", flag, value, cure);
}

static int take_flag(int flag, const char *value, void *context, struct error *err)
{
	struct top *top = context;
	int chosen = 0;
	char *end;

	switch (flag) {
	case 't':
		top->order.grouping = BY_THREAD;
		break;
	case FLAG_BY:
		chosen = choose("--by", value,
				(const char *[]){ "frame", "process", "thread", NULL },
				"frame, process or thread", err);
		top->order.grouping = MAX(chosen, 0);
		break;
	case 's':
		chosen = choose("--sort", value, (const char *[]){ "self", "total", NULL },
				"self or total", err);
		top->order.by_total = chosen > 0;
		break;
	case 'n':
		top->rows = strtoul(value, &end, 10);
		if (*end || !top->rows || top->rows > MAX_ROWS)
			return error_set(err, -EINVAL,
					 "-n: '%s' is no number of rows (give 1 or more)", value);
		break;
	default:
		return capture_flags_take(flag, value, &top->request, err);
	}
	return MIN(chosen, 0);
}

/* Takes @window over, and gives the sum of the last few. */
static struct profile *add_window(struct top *top, struct profile *window)
{
	struct profile *sum = profile_new(profile_info(window)->event);

	profile_free(top->windows[WINDOWS_SHOWN - 1]);
	memmove(top->windows + 1, top->windows, sizeof(top->windows) - sizeof(window));
	top->windows[0] = window;
	for (int i = 0; i < WINDOWS_SHOWN && top->windows[i]; i++) {
		u64 later_ns = profile_info(sum)->duration_ns;

		profile_merge(sum, top->windows[i]);
		*profile_info(sum) = *profile_info(top->windows[i]);
		profile_info(sum)->duration_ns += later_ns;
	}
	return sum;
}

static void print_line(char *line)
{
	puts(line);
	free(line);
}

/* Returns false if nobody reads any more. */
static bool print_table(const struct top *top, const struct profile *profile)
{
	SCOPED(view) struct view *view = view_new(profile, &top->request.result.view);
	ranking ranks = ranking_of(view, top->order);

	print_line(top_text_status(view));
	print_line(top_text_columns(top->order.grouping));
	for (size_t i = 0; i < MIN(ranks.count, top->rows); i++)
		print_line(top_text_row(view, top->order.grouping, &ranks.items[i]));
	vec_free(&ranks);
	return puts("") >= 0 && fflush(stdout) == 0;
}

static bool show(struct top *top, struct profile *window)
{
	SCOPED(profile) struct profile *sum = add_window(top, window);

	if (!top->screen)
		return print_table(top, sum);
	top_screen_show(top->screen, MOVE(sum));
	return true;
}

static void watch(struct top *top, struct session *session)
{
	u64 due_ns = now_ns() + REFRESH_NS;

	while (session_run(session, top->screen ? KEY_POLL_NS : due_ns - MIN(now_ns(), due_ns))) {
		if (top->screen && !top_screen_read_keys(top->screen))
			return;
		if (now_ns() < due_ns)
			continue;
		due_ns = now_ns() + REFRESH_NS;
		if (!show(top, session_take_window(session)))
			return;
	}
}

int command_top(int argc, char **argv)
{
	static struct top top = { .rows = DEFAULT_ROWS };
	struct session *session;
	struct error err;

	if (capture_flags_parse_own(EVENT_CPU, argc, argv, flags, take_flag, &top.request, &err) <
	    0)
		return command_fail(&err, EXIT_USAGE);
	if (top.request.wants_help) {
		capture_flags_print_own_help(opening_help, table_help);
		return EXIT_SUCCESS;
	}
	top.request.capture.per_thread = true;
	if (session_start(&top.request.capture, &session, &err) < 0)
		return command_fail(&err, EXIT_FAILURE);
	summary_print_start(session_info(session), &top.request.capture);
	signal(SIGPIPE, SIG_IGN);
	/* A command keeps the terminal. */
	if (!top.request.capture.command)
		top.screen = top_screen_open(top.order, &top.request.result.view);
	watch(&top, session);
	if (top.screen)
		top_screen_close(MOVE(top.screen));
	/* The last table stays for the reader. */
	show(&top, session_finish(session));
	return session_close(session);
}
