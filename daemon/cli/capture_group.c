#include "daemon/cli/capture_group.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/privileges.h"
#include "daemon/capture/launch.h"
#include "daemon/capture/stop_conditions.h"
#include "daemon/cli/capture_member.h"
#include "daemon/formats/pprof/pprof.h"

/*
 * How long a child may lag behind the others, which is longer than a session waits for a target.
 * It is counted in silent rounds, so that time in which we were stopped too does not count.
 */
#define PATIENT_ROUNDS (60 * NS_PER_S / SUMMARY_PROGRESS_NS)
#define REAP_PATIENCE_NS (2 * NS_PER_S)
#define REAP_ROUND_MS 2
#define READ_BYTES (64 << 10)

struct member {
	enum profile_event event;
	pid_t pid; /* 0 once it is reaped */
	int fd;	   /* -1 once it has hung up */
	struct member_report *report;
	FILE *inbox;
	char *bytes;
	size_t size, received_count;
	struct error failure; /* its code is 0 if there is none */
	bool is_failure_logged;
};

struct capture_group {
	VEC(struct member) members;
	struct member_report *reports;
	struct launch launch;
	struct stop_conditions stop;
	int epoll_fd;
	bool has_passed_on_signal;
	u64 start_ns; /* 0 until all are live */
};

static enum member_stage stage_of(const struct member *member)
{
	return member->fd < 0 ? MEMBER_HAS_ENDED : MIN(member->received_count, MEMBER_IS_LIVE);
}

static _Noreturn void become_member(struct capture_group *group, struct capture_options options,
				    pid_t parent, int fd)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	vec_for_each(other, &group->members)
		close(other->fd);
	if (group->launch.pid) {
		close(group->launch.go_fd);
		close(group->launch.failure_fd);
	}
	options.command_pid = group->launch.pid;
	capture_member_run(options, fd, &group->reports[group->members.count]);
}

static int add_member(struct capture_group *group, struct capture_options options,
		      struct error *err)
{
	pid_t parent = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, "start a capture");

	SCOPED(fd) int own = ends[0];
	SCOPED(fd) int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_errno(err, "start a capture");
	if (!pid) {
		close(own);
		become_member(group, options, parent, theirs);
	}

	struct member member = { .event = options.event,
				 .pid = pid,
				 .fd = MOVE_FD(own),
				 .report = &group->reports[group->members.count] };

	vec_push(&group->members, member);
	return 0;
}

/* One that is stuck in the kernel is left behind, and counts as killed. */
static int reap(struct member *member)
{
	u64 end_ns = now_ns() + REAP_PATIENCE_NS;
	int status = SIGKILL;

	while (member->pid && !waitpid(member->pid, &status, WNOHANG) && now_ns() < end_ns)
		poll(NULL, 0, REAP_ROUND_MS);
	member->pid = 0;
	return status;
}

static void take_hangup(struct member *member)
{
	int status = reap(member);

	close(MOVE_FD(member->fd));
	if (member->report->has_sent_profile)
		return;
	if (member->report->failure.code)
		member->failure = member->report->failure;
	else if (WIFSIGNALED(status))
		error_set(&member->failure, -ECHILD, "its process was ended by a signal: %s",
			  strsignal(WTERMSIG(status)));
	else
		error_set(&member->failure, -ECHILD, "its process ended with the status %d",
			  WEXITSTATUS(status));
}

static void receive(struct member *member)
{
	char bytes[READ_BYTES];
	ssize_t size = read(member->fd, bytes, sizeof(bytes));

	if (size <= 0) {
		take_hangup(member);
		return;
	}
	member->inbox = member->inbox ?: xopen_memstream(&member->bytes, &member->size);
	fwrite(bytes, 1, size, member->inbox);
	member->received_count += size;
}

static void signal_members(const struct capture_group *group, int number)
{
	vec_for_each(member, &group->members)
		if (member->pid)
			kill(member->pid, number);
}

/* Returns whether anything happened. A child sees for itself when the time or a target ends. */
static bool run_round(struct capture_group *group)
{
	struct pollfd fds[MAX_CAPTURE_EVENTS + 1] = { { group->epoll_fd, POLLIN, 0 } };
	size_t count = group->members.count;

	for (size_t i = 0; i < count; i++)
		fds[i + 1] = (struct pollfd){ group->members.items[i].fd, POLLIN, 0 };

	int ready_count = poll(fds, count + 1, SUMMARY_PROGRESS_NS / NS_PER_MS);

	stop_conditions_are_met(&group->stop);
	if (group->stop.signal_count && !group->has_passed_on_signal) {
		signal_members(group, SIGTERM);
		group->has_passed_on_signal = true;
	}
	for (size_t i = 0; i < count; i++)
		if (fds[i + 1].revents)
			receive(&group->members.items[i]);
	return ready_count != 0;
}

static void give_up_on(struct member *member)
{
	kill(member->pid, SIGKILL);
	take_hangup(member);
	if (!member->report->has_sent_profile)
		error_set(&member->failure, -ETIMEDOUT, "its process did not answer");
}

static void print_progress(const struct capture_group *group)
{
	u64 sample_count = 0;

	vec_for_each(member, &group->members)
		sample_count += member->report->sample_count;
	/* A command has the terminal to itself. */
	if (group->start_ns && !group->launch.pid)
		log_progress("%llu s, %s samples", (now_ns() - group->start_ns) / NS_PER_S,
			     text_count(sample_count).text);
}

static void await_stage(struct capture_group *group, enum member_stage stage)
{
	for (u64 silent_rounds = 0; silent_rounds < PATIENT_ROUNDS;) {
		bool is_due = group->has_passed_on_signal, is_reached = true;

		vec_for_each(member, &group->members) {
			is_reached &= stage_of(member) >= stage;
			is_due |= stage_of(member) >= stage && !member->failure.code;
		}
		if (is_reached)
			return;
		if (run_round(group))
			continue;
		silent_rounds += is_due;
		print_progress(group);
	}
	vec_for_each(member, &group->members)
		if (stage_of(member) < stage)
			give_up_on(member);
}

static const struct member *first_survivor(const struct capture_group *group)
{
	vec_for_each(member, &group->members)
		if (!member->failure.code)
			return member;
	return NULL;
}

static char *describe_failure(const struct member *member)
{
	return xasprintf("%s is missing from the recording: %s", event_type(member->event)->name,
			 member->failure.text);
}

/* What stops every event, such as a wrong pid, is said once. */
static void log_failures(struct capture_group *group)
{
	const char *previous = "";

	vec_for_each(member, &group->members) {
		if (!member->failure.code || member->is_failure_logged)
			continue;

		SCOPED(free) char *sentence = describe_failure(member);

		if (first_survivor(group))
			log_warning("%s", sentence);
		else if (strcmp(member->failure.text, previous) != 0)
			log_error("%s", member->failure.text);
		previous = member->failure.text;
		member->is_failure_logged = true;
	}
}

static int spawn(struct capture_group *group, const struct capture_request *request,
		 struct error *err)
{
	const struct capture_options *options = &request->capture;

	if (options->command &&
	    (launch_prepare(&group->launch, options->command, options->user, err) < 0 ||
	     stop_conditions_add_command(&group->stop, group->launch.pid, err) < 0))
		return err->code;
	group->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (stop_conditions_arm(&group->stop, group->epoll_fd, err) < 0)
		return err->code;
	for (size_t i = 0; i < request->event_count; i++)
		if (add_member(group, capture_flags_for_event(request, request->events[i]), err) <
		    0)
			return err->code;
	privileges_keep(PRIVILEGES_FILES | (options->command ? CAPABILITY(KILL) : 0));
	return 0;
}

static void print_start(const struct capture_group *group, const struct capture_options *options)
{
	enum profile_event events[MAX_CAPTURE_EVENTS];
	size_t count = 0;

	vec_for_each(member, &group->members)
		if (!member->failure.code)
			events[count++] = member->event;
	summary_print_start_of(first_survivor(group)->report->target,
			       event_names(events, count).text, options);
}

static void release(struct capture_group *group)
{
	signal_members(group, SIGKILL);
	vec_for_each(member, &group->members) {
		reap(member);
		scoped_fd(&member->fd);
		scoped_file(&member->inbox);
		free(member->bytes);
	}
	munmap(group->reports, MAX_CAPTURE_EVENTS * sizeof(*group->reports));
	vec_free(&group->members);
	vec_free(&group->stop.process_fds);
	free(group);
}

static bool start(struct capture_group *group, const struct capture_request *request)
{
	struct error err;

	if (spawn(group, request, &err) < 0) {
		log_error("%s", err.text);
		return false;
	}
	await_stage(group, MEMBER_IS_READY);
	vec_for_each(member, &group->members)
		send(member->fd, "", 1, MSG_NOSIGNAL);
	await_stage(group, MEMBER_IS_LIVE);
	log_failures(group);
	if (!first_survivor(group))
		return false;
	if (group->launch.pid && launch_exec(&group->launch, false, &err) < 0) {
		log_error("%s", err.text);
		return false;
	}
	group->start_ns = now_ns();
	print_start(group, &request->capture);
	return true;
}

bool capture_group_start(const struct capture_request *request, struct capture_group **out)
{
	struct capture_group *group = xcalloc(1, sizeof(*group));

	group->reports = mmap(NULL, MAX_CAPTURE_EVENTS * sizeof(*group->reports),
			      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (group->reports == MAP_FAILED)
		out_of_memory();
	if (!start(group, request)) {
		launch_abort(&group->launch);
		release(group);
		return false;
	}
	*out = group;
	return true;
}

static void take_profile(struct member *member, profile_list *profiles)
{
	struct profile *profile;
	struct error err;

	fclose(MOVE(member->inbox));

	SCOPED(free) char *bytes = MOVE(member->bytes);

	if (pprof_decode((const u8 *)bytes + MEMBER_IS_LIVE, member->size - MEMBER_IS_LIVE, NULL,
			 &profile, &err) < 0)
		member->failure = err;
	else
		vec_push(profiles, profile);
}

profile_list capture_group_run(struct capture_group *group)
{
	profile_list profiles = { 0 };

	await_stage(group, MEMBER_HAS_ENDED);
	log_progress_end();
	vec_for_each(member, &group->members)
		if (!member->failure.code)
			take_profile(member, &profiles);
	log_failures(group);
	vec_for_each(member, &group->members) {
		SCOPED(free)
		char *sentence = member->failure.code ? describe_failure(member) : NULL;

		for (size_t i = 0; sentence && i < profiles.count; i++)
			profile_add_note(profiles.items[i], sentence);
	}
	return profiles;
}

void capture_group_print_end(const struct capture_group *group, const profile_list *profiles,
			     const struct view_options *options)
{
	struct own_cost sum = summary_own_cost(NULL, 0);
	size_t index = 0;

	vec_for_each(member, &group->members) {
		const struct own_cost *cost = &member->report->cost;

		if (member->failure.code)
			continue;
		log_set_subject(event_type(member->event)->name);
		summary_print_result(profiles->items[index++], options, cost);
		sum.cpu_ns += cost->cpu_ns;
		sum.walking_ns += cost->walking_ns;
		sum.resident_bytes += cost->resident_bytes;
	}
	log_set_subject(NULL);
	if (profiles->count)
		summary_print_pauses(profiles->items[0]);
	summary_print_cost(&sum);
}

int capture_group_close(struct capture_group *group)
{
	stop_conditions_are_met(&group->stop);

	int status = stop_conditions_await_command(&group->stop);

	vec_for_each(member, &group->members)
		status = member->report->status ?: status;
	release(group);
	return status;
}
