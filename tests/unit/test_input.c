#include "tests/unit/support/unit.h"

#include "daemon/formats/input.h"
#include "daemon/formats/writers.h"
#include "tests/unit/profile_fixture.h"
#include "tests/unit/support/fixture.h"

TEST(folded_file_reads_back_whatever_its_first_frame_looks_like)
{
	static const char *const names[] = { "#main", " #main", "{\"key", "PERFILE2", "<?xml" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		SCOPED(profile) struct profile *profile = profile_new(EVENT_CPU);
		SCOPED(profile) struct profile *again = NULL;
		u32 frame = profile_add_frame(profile, &(struct named_frame){ .name = names[i] });
		struct error err;

		profile_add_sample(profile, &(struct profile_sample){ .frames = &frame, 1, 7 });

		SCOPED(free)
		char *text = fixture_render(profile, (struct view_options){ 0 }, folded_write);
		SCOPED(fd) int fd = fixture_file_of(text, strlen(text));
		SCOPED(free) char *path = xasprintf("/proc/self/fd/%d", fd);

		if (input_read(path, &(struct input_options){ 0 }, &again, &err) < 0)
			fail_msg("%s: %s", names[i], err.text);
		else if (profile_totals(again).value != 7)
			fail_msg("%s: the stack is lost", names[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(folded_file_reads_back_whatever_its_first_frame_looks_like),
	};

	return cmocka_run_group_tests_name("input", tests, NULL, NULL);
}
