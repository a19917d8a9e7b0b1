/* The pusher on a real store, while its server is down. */
#include "tests/unit/support/unit.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/lock.h"
#include "daemon/service/push/position.h"
#include "daemon/service/push/pusher.h"
#include "daemon/store/writer.h"
#include "tests/unit/profile_fixture.h"

#define HOUR_S 3600
#define PATIENCE_NS (60 * NS_PER_S)

static struct {
	char path[32];
	struct store_writer *writer;
	int folder_fd;
	int port_fd; /* bound, so that it is nobody else's, but not listening */
	struct push_config config;
	struct status status;
	struct pusher *pusher;
} rig;

static int set_up(__attribute__((unused)) void **state)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	struct error err;

	memset(&rig, 0, sizeof(rig));
	pthread_mutex_init(&rig.status.lock, NULL);
	snprintf(rig.path, sizeof(rig.path), "/tmp/mixstack-push-XXXXXX");
	rig.port_fd = socket(AF_INET, SOCK_STREAM, 0);
	if (!mkdtemp(rig.path) || writer_open(rig.path, &rig.writer, &err) < 0 ||
	    bind(rig.port_fd, (struct sockaddr *)&address, size) < 0 ||
	    getsockname(rig.port_fd, (struct sockaddr *)&address, &size) < 0)
		return -1;
	rig.folder_fd = store_folder_fd(writer_store(rig.writer));
	snprintf(rig.config.url, sizeof(rig.config.url), "http://127.0.0.1:%d",
		 ntohs(address.sin_port));
	rig.config.catch_up_ns = HOUR_S * NS_PER_S;
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static int tear_down(__attribute__((unused)) void **state)
{
	pusher_stop(rig.pusher);
	writer_free(rig.writer);
	close(rig.port_fd);
	return nftw(rig.path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

/* It stands for the windows from @first on, unless that is 0. */
static void add_window(enum profile_event event, u64 age_s, u64 first)
{
	SCOPED(profile) struct profile *window = profile_new(event);
	struct error err;

	profile_info(window)->start_unix_ns = clock_ns(CLOCK_REALTIME) - age_s * NS_PER_S;
	profile_info(window)->duration_ns = NS_PER_S;
	fixture_add(window, "main", 1, 1);
	writer_add(rig.writer, window, first);
	assert_int_equal(writer_flush(rig.writer, &err), 0);
}

static void restart(void)
{
	struct error err;

	pusher_stop(MOVE(rig.pusher));
	if (pusher_start(&rig.config, writer_store(rig.writer), &rig.status, &rig.pusher, &err) < 0)
		fail_msg("%s", err.text);
}

static bool has_counts(u64 waiting, u64 given_up)
{
	const struct status_values *values = &rig.status.values;
	LOCKED(&rig.status.lock);

	return values->waiting_windows == waiting && values->unpushed_windows == given_up &&
	       (!waiting || *values->push_fault);
}

static void wait_for(u64 position, u64 waiting, u64 given_up)
{
	u64 deadline_ns = now_ns() + PATIENCE_NS;

	pusher_wake(rig.pusher);
	while (pusher_position(rig.pusher) != position || !has_counts(waiting, given_up)) {
		if (now_ns() > deadline_ns)
			fail_msg("at %llu, waited in vain for %llu, %llu waiting, %llu given up on",
				 pusher_position(rig.pusher), position, waiting, given_up);
		usleep(1000);
	}
}

static void put_file(const char *name, const char *text)
{
	SCOPED(fd) int fd = openat(rig.folder_fd, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

TEST(the_first_start_begins_within_catch_up_and_leaves_leaks_out)
{
	add_window(EVENT_CPU, 2 * HOUR_S, 0);
	add_window(EVENT_LEAKS, 20, 0);
	add_window(EVENT_CPU, 10, 0);
	restart();
	wait_for(1, 1, 0);
}

TEST(old_windows_are_given_up_on_while_the_server_is_down)
{
	restart();
	add_window(EVENT_CPU, 2 * HOUR_S, 0);
	add_window(EVENT_CPU, 10, 0);
	wait_for(1, 1, 1);

	rig.config.catch_up_ns = NS_PER_S;
	restart();
	wait_for(2, 0, 2);
}

TEST(a_damaged_window_is_counted_and_passed_over)
{
	SCOPED(store_listing) struct store_listing listing = { 0 };
	struct error err;

	add_window(EVENT_CPU, 20, 0);
	add_window(EVENT_CPU, 10, 0);
	assert_int_equal(store_list(writer_store(rig.writer), &listing, &err), 0);
	put_file(listing.entries.items[0].name, "not a profile");
	restart();
	wait_for(1, 1, 1);
}

TEST(a_file_that_was_merged_with_sent_windows_is_not_sent)
{
	struct error err;

	add_window(EVENT_CPU, 20, 0);
	add_window(EVENT_CPU, 10, 1);
	assert_int_equal(position_write(rig.folder_fd, &(struct position){ .number = 1 }, &err), 0);
	restart();
	wait_for(2, 0, 1);
}

TEST(a_position_that_makes_no_sense_moves_to_the_last_window)
{
	static const char *const texts[] = {
		"", "1 0", "\xff\xff",
		"00000000000000000099 00000000000000000000 00000000000000000000\n"
	};

	add_window(EVENT_CPU, 20, 0);
	add_window(EVENT_CPU, 10, 0);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		pusher_stop(MOVE(rig.pusher));
		put_file(POSITION_NAME, texts[i]);
		restart();
		assert_int_equal(pusher_position(rig.pusher), 2);
	}
	add_window(EVENT_CPU, 5, 0);
	restart();
	wait_for(2, 1, 0);
}

TEST(the_position_is_kept_when_no_new_file_can_be_made)
{
	struct position position;
	struct error err;

	assert_int_equal(position_write(rig.folder_fd, &(struct position){ 100, 0, 0 }, &err), 0);
	assert_int_equal(mkdirat(rig.folder_fd, POSITION_NAME ".new", 0700), 0);
	assert_int_equal(position_write(rig.folder_fd, &(struct position){ 7, 8, 9 }, &err), 0);
	assert_int_equal(position_read(rig.folder_fd, &position, &err), 0);
	assert_memory_equal(&position, (&(struct position){ 7, 8, 9 }), sizeof(position));
}

TEST(work_goes_on_when_the_position_cannot_be_written)
{
	assert_int_equal(mkdirat(rig.folder_fd, POSITION_NAME, 0700), 0);
	restart();
	add_window(EVENT_CPU, 2 * HOUR_S, 0);
	add_window(EVENT_CPU, 10, 0);
	wait_for(1, 1, 1);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIGGED(the_first_start_begins_within_catch_up_and_leaves_leaks_out),
		RIGGED(old_windows_are_given_up_on_while_the_server_is_down),
		RIGGED(a_damaged_window_is_counted_and_passed_over),
		RIGGED(a_file_that_was_merged_with_sent_windows_is_not_sent),
		RIGGED(a_position_that_makes_no_sense_moves_to_the_last_window),
		RIGGED(the_position_is_kept_when_no_new_file_can_be_made),
		RIGGED(work_goes_on_when_the_position_cannot_be_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
