#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/formats/writers.h"
#include "tests/unit/profile_fixture.h"

#define assert_folded(profile, want, ...)                                                 \
	do {                                                                              \
		char *got = fixture_render(profile, (struct view_options){ __VA_ARGS__ }, \
					   folded_write);                                 \
		assert_string_equal(got, want);                                           \
		free(got);                                                                \
	} while (0)

static void frames_get_lines_and_suffixes_as_asked(void **state)
{
	(void)state;
	SCOPED(profile) struct profile *profile = profile_new(EVENT_CPU);

	fixture_add(profile, "c;A.a#1@0;A.b#2@1;A.c@j;A.d#4@i;itable stub@s;js@J;read@k", 1, 1);
	assert_folded(profile, "c;A.a;A.b;A.c;A.d;itable stub;js;read_[k] 1\n", 0);
	assert_folded(profile, "c;A.a:1;A.b:2;A.c;A.d:4;itable stub;js;read_[k] 1\n",
		      .lines = true);
	assert_folded(profile,
		      "c;A.a:1_[0];A.b:2_[1];A.c_[j];A.d:4_[i];itable stub;js;read_[k] 1\n",
		      .lines = true, .annotate = true);
}

static void stacks_that_read_the_same_merge(void **state)
{
	(void)state;
	SCOPED(profile) struct profile *profile = profile_new(EVENT_CPU);

	fixture_add(profile, "A.run#1@0", 1, 1);
	fixture_add(profile, "A.run#2@j", 2, 2);
	fixture_add_from(profile, fixture_origin("java", "gc", 10, 12), "A.run#1@j", 4, 4);
	assert_folded(profile, "A.run 7\n", 0);
	assert_folded(profile, "A.run:1 5\nA.run:2 2\n", .lines = true);
	assert_folded(profile, "A.run_[0] 1\nA.run_[j] 6\n", .annotate = true);
	assert_folded(profile, "[gc tid=12];A.run 4\n[main tid=11];A.run 3\n", .threads = true);
}

static void several_processes_become_roots_but_not_of_lost_weight(void **state)
{
	(void)state;
	SCOPED(profile) struct profile *profile = profile_new(EVENT_CPU);

	fixture_add(profile, "f", 1, 1);
	fixture_add_from(profile, fixture_origin("sh", "sh", 20, 0), "f", 2, 2);
	profile_add_loss(profile, "ring full", 3, 3);
	assert_folded(profile, "[lost] 3\njava;f 1\nsh;f 2\n", 0);
	assert_folded(profile, "[lost] 3\njava;[main tid=11];f 1\nsh;f 2\n", .threads = true);
}

static void weightless_stacks_and_their_names_are_dropped(void **state)
{
	(void)state;
	SCOPED(profile) struct profile *profile = profile_new(EVENT_LEAKS);

	fixture_add(profile, "empty;malloc", 0, 5);
	fixture_add(profile, "big;malloc", 4096, 2);
	assert_folded(profile, "big;malloc 4096\n", 0);
	assert_folded(profile, "big;malloc 2\nempty;malloc 5\n", .count = true);

	SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
	assert_int_equal(view->name_count, 2);
}

static void order_does_not_depend_on_arrival(void **state)
{
	(void)state;
	static const char *const stacks[] = { "b", "a;z", "a b", "a", "a;c;d" };

	for (size_t first = 0; first < ARRAY_SIZE(stacks); first++) {
		SCOPED(profile) struct profile *profile = profile_new(EVENT_CPU);

		for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
			fixture_add(profile, stacks[(first + i) % ARRAY_SIZE(stacks)], 1, 1);
		assert_folded(profile, "a 1\na;c;d 1\na;z 1\na b 1\nb 1\n", 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_get_lines_and_suffixes_as_asked),
		cmocka_unit_test(stacks_that_read_the_same_merge),
		cmocka_unit_test(several_processes_become_roots_but_not_of_lost_weight),
		cmocka_unit_test(weightless_stacks_and_their_names_are_dropped),
		cmocka_unit_test(order_does_not_depend_on_arrival),
	};

	return cmocka_run_group_tests_name("view", tests, NULL, NULL);
}
