/* How the processes of a result are told apart. */
#include "daemon/formats/output.h"
#include "daemon/formats/writers.h"
#include "daemon/profile/findings.h"
#include "daemon/profile/ranking.h"
#include "tests/unit/profile_fixture.h"
#include "tests/unit/support/leak_profile.h"
#include "tests/unit/support/unit.h"

struct process {
	u32 pid;
	u64 value;
	const char *name, *main_class, *unit, *container;
};

static struct profile_origin origin_of(struct profile *profile, struct process process)
{
	struct label_set labels = { { [LABEL_UNIT] = process.unit,
				      [LABEL_CONTAINER] = process.container,
				      [LABEL_MAIN_CLASS] = process.main_class } };

	return profile_add_origin(
		profile, (struct profile_origin){ process.name, "", &labels, .pid = process.pid });
}

static void add(struct profile *profile, struct process process)
{
	fixture_add_from(profile, origin_of(profile, process), "f", process.value, 1);
}

/* The stacks that @format shows, as folded lines. */
static void expect_stacks(const char *format, const struct profile *before,
			  const struct profile *profile, struct view_options options,
			  const char *want)
{
	SCOPED(view) struct view *view = output_view_new(format, before, profile, options);
	SCOPED(free) char *text = NULL;
	size_t size;
	FILE *out = xopen_memstream(&text, &size);

	folded_write(out, view);
	fclose(out);
	expect_text(format, text, want);
}

static const struct view_options plain = { .absolute = true };

static struct profile *busy_host(void)
{
	struct profile *profile = profile_new(EVENT_CPU);

	add(profile, (struct process){ 10, .value = 1, .name = "java" });
	add(profile, (struct process){ 10, 2, "java", "shop.Main", .unit = "shop.service" });
	add(profile, (struct process){ 11, 4, "java", "shop.Main", .unit = "shop.service" });
	add(profile, (struct process){ 12, 8, "java", .main_class = "/opt/mail.jar" });
	add(profile, (struct process){ 13, 16, .name = "nginx" });
	profile_add_loss(profile, "ring full", 32, 32);
	return profile;
}

TEST(people_get_services_and_scripts_keep_the_names_of_processes)
{
	static const char *const for_people[] = { "html", "svg", "text", "speedscope" };
	static const char *const for_scripts[] = { "folded", "folded.zst", "json", "pprof", "jfr" };
	SCOPED(profile) struct profile *profile = busy_host();

	for (size_t i = 0; i < ARRAY_SIZE(for_people); i++)
		expect_stacks(for_people[i], NULL, profile, plain,
			      "[lost] 32\n"
			      "mail.jar;[mail.jar pid=12];f 8\n"
			      "nginx;[nginx pid=13];f 16\n"
			      "shop;[shop.Main pid=10];f 3\n"
			      "shop;[shop.Main pid=11];f 4\n");
	for (size_t i = 0; i < ARRAY_SIZE(for_scripts); i++)
		expect_stacks(for_scripts[i], NULL, profile, plain,
			      "[lost] 32\njava;f 15\nnginx;f 16\n");
}

TEST(filters_keep_the_same_stacks_in_every_format)
{
	SCOPED(profile) struct profile *profile = busy_host();
	struct view_options options = { .filters = { { "nginx", false }, { "shop", false } },
					.filter_count = 2 };

	expect_stacks("folded", NULL, profile, options, "nginx;f 16\n");
	expect_stacks("html", NULL, profile, options, "nginx;[nginx pid=13];f 16\n");
	options = (struct view_options){ .filters = { { "^java$", true } }, .filter_count = 1 };
	expect_stacks("html", NULL, profile, options, "[lost] 32\nnginx;[nginx pid=13];f 16\n");
}

TEST(top_has_a_process_under_the_name_of_its_service)
{
	SCOPED(profile) struct profile *profile = busy_host();
	SCOPED(view) struct view *view = view_new(profile, &plain);
	ranking ranks = ranking_of(view, (struct rank_order){ .grouping = BY_PROCESS });

	assert_int_equal(ranks.items[2].origin.pid, 12);
	assert_string_equal(ranks.items[2].origin.process, "mail.jar");
	vec_free(&ranks);
}

TEST(short_processes_share_a_box_and_a_heavy_one_keeps_its_own)
{
	SCOPED(profile) struct profile *profile = profile_new(EVENT_CPU);

	for (u32 pid = 1; pid <= 3000; pid++)
		add(profile,
		    (struct process){ pid, pid == 7 ? 500 : 1, "cc1", .unit = "ci.service" });
	add(profile, (struct process){ 4000, 1, "make", .unit = "ci.service" });
	expect_stacks(
		"html", NULL, profile, plain,
		"ci;[cc1 pid=7];f 500\nci;[cc1, 2,999 processes];f 2999\nci;[make pid=4000];f 1\n");
}

TEST(diff_pairs_a_service_whatever_a_restart_or_a_release_changed)
{
	static const struct {
		struct process before, after;
		const char *want;
	} cases[] = {
		{ { 1, 1, "java", "a.Main", "shop.service", NULL },
		  { 2, 2, "java", "a.Main", "shop.service", NULL },
		  "shop;[a.Main];f 1 2\n" },
		{ { 1, 1, "java", "a-1.jar", "shop.service", NULL },
		  { 2, 2, "java", "a-2.jar", "shop.service", NULL },
		  "shop;[java];f 1 2\n" },
		{ { 1, 1, "java", "a.Main", "shop@blue.service", NULL },
		  { 2, 2, "java", "a.Main", "shop@green.service", NULL },
		  "a.Main;f 1 2\n" },
		{ { 1, 1, "java", "app.jar", NULL, "aaaa" },
		  { 2, 2, "java", "app.jar", NULL, "bbbb" },
		  "app.jar;f 1 2\n" },
		{ { 1, 1, "java", "a-1.jar", NULL, "aaaa" },
		  { 2, 2, "java", "a-2.jar", NULL, "bbbb" },
		  "java;f 1 2\n" },
		{ { 1, 1, "cat", NULL, NULL, NULL },
		  { 2, 2, "java", "a.Main", "shop.service", NULL },
		  "cat;f 1 0\nshop;[a.Main];f 0 2\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(profile) struct profile *before = profile_new(EVENT_CPU);
		SCOPED(profile) struct profile *after = profile_new(EVENT_CPU);
		SCOPED(free) char *want = xasprintf("%sz.Main;f 5 5\n", cases[i].want);

		add(before, cases[i].before);
		add(after, cases[i].after);
		add(before, (struct process){ 8, 5, "java", .main_class = "z.Main" });
		add(after, (struct process){ 9, 5, "java", .main_class = "z.Main" });
		expect_stacks("html", before, after, plain, want);
	}
}

TEST(diff_with_a_folded_file_keeps_the_roots_that_the_file_has)
{
	SCOPED(profile) struct profile *folded = profile_new(EVENT_CPU);
	SCOPED(profile) struct profile *profile = busy_host();

	fixture_add_from(folded, (struct profile_origin){ 0 }, "java;f", 9, 9);
	expect_stacks("html", folded, profile, plain, "[lost] 0 32\njava;f 9 15\nnginx;f 0 16\n");
}

TEST(leak_is_charged_to_its_own_process_in_every_format)
{
	SCOPED(profile) struct profile *parts = profile_of_leaks();
	SCOPED(profile) struct profile *profile = profile_of_leaks();
	u32 frame = profile_add_frame(
		profile, &(struct named_frame){ .name = "malloc", .kind = FRAME_NATIVE });

	add_stack(parts, "pool", 100 * MIB, false);
	add_stack(parts, "leak", 8 * MIB, true);
	for (u32 i = 0; i < 2; i++) {
		struct profile_sample sample = *profile_sample(parts, i);

		sample.frames = &frame;
		sample.origin =
			origin_of(profile, (struct process){ 10 + i, .name = "java",
							     .main_class = i ? "Leaky" : "Tidy" });
		profile_add_sample(profile, &sample);
	}
	for (int by_service = 0; by_service < 2; by_service++) {
		SCOPED(view)
		struct view *view =
			view_new(profile, &(struct view_options){ .by_service = by_service });
		SCOPED(findings) finding_list findings = findings_of(view);

		assert_int_equal(findings.count, 2);
		assert_int_equal(findings.items[0].judgement.verdict, VERDICT_GROWING);
		assert_int_equal(findings.items[0].value, 8 * MIB);
		assert_int_equal(findings.items[1].judgement.verdict, VERDICT_LEVEL);
	}

	SCOPED(free)
	char *text =
		fixture_render(profile, (struct view_options){ .by_service = true }, text_write);
	SCOPED(free) char *json = fixture_render(profile, plain, json_write);

	assert_contains(text, "     in Leaky, pid 11\n");
	assert_contains(json,
			"\"process\":{\"service\":\"Leaky\",\"program\":\"Leaky\",\"pid\":11,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(people_get_services_and_scripts_keep_the_names_of_processes),
		cmocka_unit_test(filters_keep_the_same_stacks_in_every_format),
		cmocka_unit_test(top_has_a_process_under_the_name_of_its_service),
		cmocka_unit_test(short_processes_share_a_box_and_a_heavy_one_keeps_its_own),
		cmocka_unit_test(diff_pairs_a_service_whatever_a_restart_or_a_release_changed),
		cmocka_unit_test(diff_with_a_folded_file_keeps_the_roots_that_the_file_has),
		cmocka_unit_test(leak_is_charged_to_its_own_process_in_every_format),
	};

	return cmocka_run_group_tests_name("process groups", tests, NULL, NULL);
}
