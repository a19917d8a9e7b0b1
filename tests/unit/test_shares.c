#include "daemon/capture/naming.h"
#include "tests/unit/support/unit.h"

#define SHARE_BYTES (1 << 20)

static const struct labels labels;

static void add_frame(struct naming *naming, int number)
{
	char name[PROFILE_MAX_NAME_BYTES];

	snprintf(name, sizeof(name), "%04000d", number);
	naming_begin(naming);
	naming_add(naming, &(struct named_frame){ name, "", 0, FRAME_JIT });
}

static void add_sample(struct naming *naming, u32 pid, int number)
{
	struct stack_record record = { .header = { .type = RECORD_SAMPLE, .pid = pid },
				       .value = 1 };

	add_frame(naming, number);
	naming_submit(naming, &record, &labels, 1);
}

TEST(process_with_endless_names_loses_only_its_own_samples_until_the_next_window)
{
	struct collector *collector = collector_new(EVENT_CPU, false, SHARE_BYTES);
	struct naming greedy = { .collector = collector }, modest = { .collector = collector };

	for (int i = 0; i < 1000; i++)
		add_sample(&greedy, 1, i);

	u64 lost = collector_totals(collector).lost;

	assert_in_range(1000 - lost, SHARE_BYTES / 5000, SHARE_BYTES / 4000);
	add_sample(&modest, 2, -1);

	SCOPED(profile) struct profile *first = collector_take(collector);

	assert_int_equal(profile_totals(first).value, 1001);
	assert_int_equal(profile_totals(first).lost, lost);
	assert_string_equal(profile_loss(first, 0)->reason, SHARE_LOSS);
	add_sample(&greedy, 1, 1000);

	SCOPED(profile) struct profile *second = collector_finish(collector);

	assert_int_equal(profile_totals(second).whole, 1);
	naming_clear(&greedy);
	naming_clear(&modest);
	free(collector);
}

TEST(names_that_are_held_on_to_end_in_a_marker)
{
	struct naming naming = { .keeps_ids = true };

	for (int i = 0; i < 40000; i++)
		add_frame(&naming, i);
	assert_string_equal(profile_frame(naming.source.frames, naming.frames.items[0])->name,
			    "[broken:too-many-names]");
	assert_non_null(profile_frame(naming.source.frames, 30000));
	naming_clear(&naming);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			process_with_endless_names_loses_only_its_own_samples_until_the_next_window),
		cmocka_unit_test(names_that_are_held_on_to_end_in_a_marker),
	};

	return cmocka_run_group_tests_name("shares", tests, NULL, NULL);
}
