#include "daemon/engines/waits/estimates.h"
#include "daemon/formats/pprof/pprof.h"
#include "daemon/formats/wait_report.h"
#include "daemon/profile/time_range.h"
#include "tests/unit/profile_fixture.h"
#include "tests/unit/support/unit.h"

#define START_NS (1700000000 * NS_PER_S)

/* Each @place is a stack of its own. Times are in milliseconds. */
static void add_wait(struct profile *profile, u32 place, u32 tid, u64 begin, u64 length,
		     struct long_wait wait)
{
	SCOPED(free) char *name = xasprintf("place%u", place);
	u32 frame = profile_add_frame(profile, &(struct named_frame){ .name = name });

	wait.unix_ns = START_NS + begin * NS_PER_MS;
	wait.duration_ns = length * NS_PER_MS;
	wait.waiter = (struct profile_sample){ { "java", "worker", .pid = 1, .tid = tid },
					       &frame,
					       .depth = 1 };
	wait.holder.frames = &frame;
	profile_add_long_wait(profile, &wait);
}

static size_t count_of_thread(const struct profile *profile, u32 tid)
{
	size_t count = 0;

	vec_for_each(wait, &profile_long_waits(profile)->waits)
		count += wait->waiter.origin.tid == tid;
	return count;
}

TEST(neither_one_stack_nor_routine_waits_crowd_out_a_short_stall)
{
	SCOPED(profile) struct profile *profile = profile_new(EVENT_OFFCPU);

	add_wait(profile, 0, 1, 0, 20, (struct long_wait){ 0 });
	for (u32 i = 0; i < 2000; i++) {
		add_wait(profile, 1, 2, i * 10000ULL, 1000 + i, (struct long_wait){ 0 });
		add_wait(profile, 2 + i, 3 + i, 0, 9000, (struct long_wait){ .is_routine = true });
	}
	assert_int_equal(profile_long_waits(profile)->waits.count, LONG_WAITS_LIMIT);
	assert_int_equal(count_of_thread(profile, 1), 1);
	assert_int_equal(count_of_thread(profile, 2), LONG_WAITS_PER_STACK);
	assert_int_equal(profile_long_waits(profile)->dropped_ns,
			 (2999 - LONG_WAITS_PER_STACK) * NS_PER_MS);
}

TEST(wait_like_a_routine_one_at_the_same_place_is_routine_but_an_outlier_is_not)
{
	SCOPED(profile) struct profile *profile = profile_new(EVENT_OFFCPU);

	add_wait(profile, 0, 1, 0, 600, (struct long_wait){ .is_routine = true });
	add_wait(profile, 0, 2, 5000, 610, (struct long_wait){ 0 });
	add_wait(profile, 0, 3, 5000, 9000, (struct long_wait){ 0 });
	add_wait(profile, 1, 4, 5000, 600, (struct long_wait){ 0 });
	assert_int_equal(profile_long_waits(profile)->waits.count, 4);
	vec_for_each(wait, &profile_long_waits(profile)->waits)
		assert_int_equal(wait->is_routine, wait->waiter.origin.tid <= 2);
}

TEST(wait_that_spans_two_windows_is_one_after_a_merge_and_in_pprof)
{
	SCOPED(profile) struct profile *first = profile_new(EVENT_LOCK);
	SCOPED(profile) struct profile *second = profile_new(EVENT_LOCK);
	SCOPED(profile) struct profile *read = NULL;
	struct profile_sample holder = { { "java", "refresher", .pid = 1, .tid = 9 }, .depth = 1 };
	struct error err;
	size_t size;

	add_wait(first, 0, 1, 100, 300, (struct long_wait){ .goes_on = true, .holder = holder });
	add_wait(second, 7, 1, 600, 50, (struct long_wait){ 0 });
	add_wait(second, 0, 1, 101, 499, (struct long_wait){ 0 });
	profile_merge(second, first);

	SCOPED(view) struct view *view = view_new(second, &(struct view_options){ 0 });
	SCOPED(free) u8 *bytes = pprof_encode(view, &size);

	assert_int_equal(pprof_decode(bytes, size, NULL, &read, &err), 0);
	assert_int_equal(count_of_thread(read, 1), 2);

	const struct long_wait *wait = profile_long_wait(read, 0);

	assert_int_equal(wait->unix_ns, START_NS + 100 * NS_PER_MS);
	assert_int_equal(wait->duration_ns, 500 * NS_PER_MS);
	assert_false(wait->goes_on);
	assert_string_equal(wait->holder.origin.thread, "refresher");
	assert_string_equal(profile_frame(read, wait->holder.frames[0])->name, "place0");
}

TEST(summary_names_the_longest_wait_that_the_filters_keep)
{
	static const struct {
		struct view_filter filter;
		const char *want;
	} cases[] = {
		{ { "place", false }, "900 ms" }, { { "place1", false }, "300 ms" },
		{ { "place0", true }, "300 ms" }, { { "place2", false }, "none" },
		{ { "place", true }, "none" },
	};
	SCOPED(profile) struct profile *profile = profile_new(EVENT_OFFCPU);

	add_wait(profile, 0, 1, 0, 900, (struct long_wait){ 0 });
	add_wait(profile, 1, 2, 0, 300, (struct long_wait){ 0 });
	add_wait(profile, 2, 3, 0, 5000, (struct long_wait){ .is_routine = true });
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct view_options options = { .filters = { cases[i].filter }, .filter_count = 1 };
		SCOPED(free) char *line = wait_report_longest(profile, options);

		if (!text_starts_with(line ?: "none", cases[i].want))
			fail_msg("%s: got %s, want %s", cases[i].filter.pattern, line ?: "none",
				 cases[i].want);
	}
}

TEST(waits_that_overlap_are_one_stall)
{
	SCOPED(profile) struct profile *profile = profile_new(EVENT_OFFCPU);

	for (u32 stall = 0; stall < 2; stall++)
		for (u32 tid = 1; tid <= 4; tid++)
			add_wait(profile, 0, tid, 7000ULL * stall + tid, 300 - 100 * stall - tid,
				 (struct long_wait){ 0 });
	add_wait(profile, 0, 1, 14000, 119, (struct long_wait){ .goes_on = true });

	SCOPED(free)
	char *text = fixture_render(profile, (struct view_options){ 0 }, wait_report_write);

	assert_contains(text,
			"     3 more waits at the same time. 2 more stalls like it: 199 ms from ");
	assert_contains(text, ", at least 119 ms from ");
}

TEST(part_of_a_recording_keeps_all_its_waits_and_its_share_of_the_outages)
{
	SCOPED(profile) struct profile *sum = profile_new(EVENT_OFFCPU);
	SCOPED(profile) struct profile *part = NULL;
	struct error err;

	*profile_info(sum) =
		(struct profile_info){ EVENT_OFFCPU, .start_unix_ns = START_NS,
				       .duration_ns = 100 * NS_PER_S, .paused_ns = 20 * NS_PER_S };
	profile_start_log(sum, 64, 1);
	profile_long_waits(sum)->keeps_alike = true;
	for (u32 tid = 1; tid <= 2 * LONG_WAITS_PER_STACK; tid++)
		add_wait(sum, 0, tid, 0, 300, (struct long_wait){ 0 });
	assert_int_equal(time_range_cut(sum, (struct time_range){ .to = "10s" }, &part, &err), 0);

	SCOPED(view) struct view *view = view_new(part, &(struct view_options){ .java = true });

	assert_int_equal(view->wait_count, 2 * LONG_WAITS_PER_STACK);
	assert_int_equal(profile_info(part)->paused_ns, 2 * NS_PER_S);
	assert_contains(profile_note(part, 0), "the probes were off for 20.0 s");
}

static struct timed_sample sum_within(const struct sample_log *log, u64 from_ns, u64 to_ns)
{
	struct timed_sample sum = { 0 };

	vec_for_each(entry, &log->entries) {
		sum.value += timed_sample_part(entry, from_ns, to_ns).value;
		sum.count += timed_sample_part(entry, from_ns, to_ns).count;
	}
	return sum;
}

TEST(full_log_keeps_its_totals_and_the_exact_time_of_a_rare_wait)
{
	struct sample_log *log = sample_log_new(64);
	const u64 stall_ns = START_NS + 20000007;

	sample_log_add(log, (struct timed_sample){ stall_ns, 300, 1, .sample = 1, .span_ns = 300 });
	for (u64 i = 0; i < 10000; i++)
		sample_log_add(log, (struct timed_sample){ START_NS + i * 1000, 7, 3,
							   .span_ns = 900 + i % 5000 });
	assert_in_range(log->entries.count, 2, 64);
	for (u64 at_ns = START_NS; at_ns < stall_ns; at_ns += 999983) {
		struct timed_sample early = sum_within(log, 0, at_ns),
				    late = sum_within(log, at_ns, UINT64_MAX);

		assert_int_equal(early.value + late.value, 70300);
		assert_int_equal(early.count + late.count, 30001);
	}
	assert_in_range(sum_within(log, 0, START_NS + 5000000).value, 34000, 36000);
	assert_int_equal(sum_within(log, stall_ns + 100, UINT64_MAX).value, 200);
	assert_int_equal(sum_within(log, stall_ns + 1, UINT64_MAX).count, 0);
	sample_log_free(log);
}

static void place(void *own, const struct wait_amounts *share, struct wait_times *times,
		  void *context)
{
	(void)context;
	wait_times_move(times, share, own);
}

static void release(void *own, void *context)
{
	(void)own, (void)context;
}

TEST(pool_keeps_the_gap_between_two_bursts_of_waits)
{
	struct wait_times times = { 0 };
	struct estimates estimates;
	struct wait_time_record walked = {
		.own = { 10, 0, 1 }, .site = 7, .odds = 1, .end_ns = 1010
	};
	struct wait_time_record passed = { .passed = { 50, 0, 5 },
					   .site = 7,
					   .passed_begin_ns = 1020,
					   .passed_end_ns = 1100,
					   .kind = WAIT_SITE_TIME };
	u64 early = 0, late = 0;

	estimates_init(&estimates, place, release, NULL);
	estimates_add(&estimates, &walked, &times);
	assert_true(estimates_flush(&estimates, &passed));
	passed.passed_begin_ns = 9000;
	passed.passed_end_ns = 9100;
	assert_true(estimates_flush(&estimates, &passed));
	assert_int_equal(times.blocked.count, 0);
	estimates_clear(&estimates);
	vec_for_each(time, &times.blocked) {
		early += timed_sample_part(time, 1000, 1100).value;
		late += timed_sample_part(time, 9000, 9100).value;
	}
	assert_int_equal(early, 60);
	assert_int_equal(late, 50);
	wait_times_clear(&times);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(neither_one_stack_nor_routine_waits_crowd_out_a_short_stall),
		cmocka_unit_test(
			wait_like_a_routine_one_at_the_same_place_is_routine_but_an_outlier_is_not),
		cmocka_unit_test(wait_that_spans_two_windows_is_one_after_a_merge_and_in_pprof),
		cmocka_unit_test(summary_names_the_longest_wait_that_the_filters_keep),
		cmocka_unit_test(waits_that_overlap_are_one_stall),
		cmocka_unit_test(
			part_of_a_recording_keeps_all_its_waits_and_its_share_of_the_outages),
		cmocka_unit_test(full_log_keeps_its_totals_and_the_exact_time_of_a_rare_wait),
		cmocka_unit_test(pool_keeps_the_gap_between_two_bursts_of_waits),
	};

	return cmocka_run_group_tests_name("long waits", tests, NULL, NULL);
}
