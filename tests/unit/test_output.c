#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <ftw.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/formats/output.h"
#include "tests/unit/profile_fixture.h"

#define FOLDED "main;work 3\n"
#define NOBODY 65534

static struct error err;

static int enter_folder(void **state)
{
	*state = xstrdup("/tmp/mixstack-test-XXXXXX");
	unsetenv("SUDO_UID");
	unsetenv("SUDO_GID");
	return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int remove_folder(void **state)
{
	SCOPED(free) char *folder = *state;

	return chdir("/") ?: nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int count_files(void)
{
	SCOPED(dir) DIR *folder = opendir(".");
	int count = 0;

	while (readdir(folder))
		count++;
	return count - 2;
}

static const char *read_from(int fd)
{
	static char text[4096];
	ssize_t size = read(fd, text, sizeof(text) - 1);

	text[MAX(size, 0)] = '\0';
	return text;
}

static const char *read_file(const char *path)
{
	SCOPED(fd) int fd = open(path, O_RDONLY);

	return read_from(fd);
}

static void create_file(const char *path, const char *text)
{
	SCOPED(file) FILE *file = fopen(path, "w");

	fputs(text, file);
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status;
}

static int write_example(struct output *output)
{
	SCOPED(profile) struct profile *profile = profile_new(EVENT_CPU);

	fixture_add(profile, "main;work", 3, 3);
	return output_write(output, profile, &(struct view_options){ 0 }, &err);
}

static int open_and_write(const char *path, const char *format)
{
	SCOPED(output) struct output *output = NULL;

	return output_open(path, format, &output, &err) ?: write_example(output);
}

static int write_with_stdout_on(int fd, const char *path)
{
	SCOPED(fd) int saved = dup(STDOUT_FILENO);

	fflush(stdout);
	dup2(fd, STDOUT_FILENO);
	int code = open_and_write(path, NULL);
	dup2(saved, STDOUT_FILENO);
	return code;
}

static void format_goes_by_extension_unless_named(void **state)
{
	(void)state;
	static const struct {
		const char *path, *format, *want;
	} cases[] = {
		{ "a.folded", NULL, FOLDED },
		{ "a.Collapsed", NULL, FOLDED },
		{ "a.TXT", NULL, "CPU profile" },
		{ "a.html", NULL, "<!DOCTYPE html>" },
		{ "a.txt.htm", NULL, "<!DOCTYPE html>" },
		{ "b.html", "folded", FOLDED },
		{ "bare", "text", "CPU profile" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (open_and_write(cases[i].path, cases[i].format) < 0)
			fail_msg("%s: %s", cases[i].path, err.text);
		if (strncmp(read_file(cases[i].path), cases[i].want, strlen(cases[i].want)) != 0)
			fail_msg("%s does not start with %s", cases[i].path, cases[i].want);
	}
	assert_int_equal(count_files(), ARRAY_SIZE(cases));
	assert_string_equal(output_extension("text"), ".txt");
	assert_null(output_extension("jpeg"));
}

static void bad_paths_and_formats_are_refused_at_open(void **state)
{
	(void)state;
	static const struct {
		const char *path, *format;
		int code;
		const char *cure;
	} cases[] = {
		{ "a.txt", "jpeg", -EINVAL, "one of folded, " },
		{ "a.jpeg", NULL, -EINVAL, "one of .folded, .collapsed, " },
		{ "", "text", -EINVAL, "file name" },
		{ "missing/a.txt", NULL, -ENOENT, "create its folder" },
		{ ".", NULL, -EISDIR, "name of a file" },
		{ "missing/", "text", -EISDIR, "name of a file" },
		{ "/dev/null/a.txt", NULL, -ENOTDIR, "another path" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct output *output;
		int code = output_open(cases[i].path, cases[i].format, &output, &err);

		if (code != cases[i].code || !strstr(err.text, cases[i].cure))
			fail_msg("'%s': got %d, %s", cases[i].path, code, err.text);
	}
	assert_int_equal(count_files(), 0);
}

static void paths_without_permission_are_refused_at_open(void **state)
{
	(void)state;
	struct output *output;
	uid_t me = geteuid();

	create_file("read-only.txt", "old");
	assert_int_equal(chmod("read-only.txt", 0444) ?: chmod(".", 0777) ?: mkdir("shut", 0555), 0);
	assert_int_equal(seteuid(me ?: NOBODY), 0);
	int in_folder = output_open("shut/a.txt", NULL, &output, &err);
	int on_file = output_open("read-only.txt", NULL, &output, &err);
	assert_int_equal(seteuid(me), 0);
	assert_int_equal(in_folder, -EACCES);
	assert_int_equal(on_file, -EACCES);
}

static void nothing_is_on_disk_until_the_result_is(void **state)
{
	(void)state;
	SCOPED(output) struct output *output = NULL;

	assert_int_equal(output_open("a.folded", NULL, &output, &err), 0);
	assert_int_equal(count_files(), 0);
	assert_int_equal(write_example(output), 0);
	assert_int_equal(write_example(output), 0);
	assert_int_equal(count_files(), 1);
	assert_string_equal(read_file("a.folded"), FOLDED);
}

static void a_failed_write_keeps_the_old_file(void **state)
{
	(void)state;
	struct rlimit usual;

	create_file("a.html", "old");
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, usual.rlim_max });
	int code = open_and_write("a.html", NULL);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(code, -EFBIG);
	assert_string_equal(read_file("a.html"), "old");
	assert_int_equal(count_files(), 1);
}

static void a_symlink_is_replaced_and_its_target_untouched(void **state)
{
	(void)state;
	create_file("precious", "old");
	assert_int_equal(symlink("precious", "a.folded") ?: symlink("absent", "b.folded"), 0);
	assert_int_equal(open_and_write("a.folded", NULL), 0);
	assert_int_equal(open_and_write("b.folded", NULL), 0);
	assert_string_equal(read_file("precious"), "old");
	assert_string_equal(read_file("a.folded"), FOLDED);
	assert_int_equal(count_files(), 3);
}

/* Through links of our own, so that a fault here can't replace the machine's devices. */
static void devices_are_written_in_place(void **state)
{
	(void)state;
	assert_int_equal(symlink("/dev/null", "null") ?: symlink("/dev/full", "full"), 0);
	assert_int_equal(open_and_write("null", NULL), 0);
	assert_true(S_ISLNK(status_of("null").st_mode));
	assert_int_equal(open_and_write("full", NULL), -ENOSPC);
	assert_contains(err.text, "No space left on device (free some space");
}

static void a_fifo_may_get_its_reader_after_open(void **state)
{
	(void)state;
	SCOPED(output) struct output *output = NULL;

	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_int_equal(output_open("fifo", NULL, &output, &err), 0);

	SCOPED(fd) int reader = open("fifo", O_RDONLY | O_NONBLOCK);
	assert_int_equal(write_example(output), 0);
	assert_string_equal(read_from(reader), FOLDED);
	assert_true(S_ISFIFO(status_of("fifo").st_mode));
}

static void redirected_stdout_is_appended_to_by_any_name(void **state)
{
	(void)state;
	SCOPED(fd) int fd = open("log", O_WRONLY | O_CREAT, 0600);

	assert_int_equal(write_with_stdout_on(fd, NULL), 0);
	assert_int_equal(write_with_stdout_on(fd, "-"), 0);
	assert_int_equal(write_with_stdout_on(fd, "/dev/fd/1"), 0);
	assert_string_equal(read_file("log"), FOLDED FOLDED FOLDED);
}

static void a_terminal_gets_the_text_report(void **state)
{
	(void)state;
	SCOPED(fd) int master = posix_openpt(O_RDWR | O_NOCTTY);

	if (master < 0 || unlockpt(master) < 0) {
		print_message("needs a pseudo-terminal\n");
		skip();
	}

	SCOPED(fd) int terminal = open(ptsname(master), O_WRONLY | O_NOCTTY);
	assert_int_equal(write_with_stdout_on(terminal, NULL), 0);
	assert_memory_equal(read_from(master), "CPU profile", strlen("CPU profile"));
}

static void a_closed_pipe_is_an_error_and_no_signal(void **state)
{
	(void)state;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	close(ends[0]);
	assert_int_equal(write_with_stdout_on(ends[1], NULL), -EPIPE);
	close(ends[1]);
}

static void under_sudo_only_new_files_go_to_the_caller(void **state)
{
	(void)state;
	if (geteuid() != 0) {
		print_message("needs root\n");
		skip();
	}
	create_file("old.txt", "old");
	chmod("old.txt", 0600);
	setenv("SUDO_UID", "1234", true);
	setenv("SUDO_GID", "5678", true);
	assert_int_equal(open_and_write("new.txt", NULL) ?: open_and_write("old.txt", NULL), 0);
	assert_int_equal(status_of("new.txt").st_uid, 1234);
	assert_int_equal(status_of("new.txt").st_gid, 5678);
	assert_int_equal(status_of("old.txt").st_uid, 0);
	assert_int_equal(status_of("old.txt").st_mode & 0777, 0600);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(format_goes_by_extension_unless_named, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(bad_paths_and_formats_are_refused_at_open,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(paths_without_permission_are_refused_at_open,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(nothing_is_on_disk_until_the_result_is,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(a_failed_write_keeps_the_old_file, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(a_symlink_is_replaced_and_its_target_untouched,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(devices_are_written_in_place, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(a_fifo_may_get_its_reader_after_open, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(redirected_stdout_is_appended_to_by_any_name,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(a_terminal_gets_the_text_report, enter_folder,
						remove_folder),
		cmocka_unit_test_setup_teardown(a_closed_pipe_is_an_error_and_no_signal,
						enter_folder, remove_folder),
		cmocka_unit_test_setup_teardown(under_sudo_only_new_files_go_to_the_caller,
						enter_folder, remove_folder),
	};

	return cmocka_run_group_tests_name("output", tests, NULL, NULL);
}
