/* Whose code a leak report names for a stack, and what it advises. */
#include "common/clock.h"
#include "daemon/profile/findings.h"
#include "tests/unit/support/unit.h"

#define MIB (1UL << 20)
#define SECONDS 8
#define DIRECT_BUFFER "java/nio/DirectByteBuffer.<init>;os::malloc;malloc"
#define COMPILER "start_thread;CompileBroker::compiler_thread_loop;"

static struct profile *profile_of_leaks(void)
{
	struct profile *profile = profile_new(EVENT_LEAKS);

	profile_info(profile)->duration_ns = SECONDS * NS_PER_S;
	profile_info(profile)->leaks.scale = (struct trend_scale){ NS_PER_S, SECONDS };
	return profile;
}

/* A name with a slash is Java's, one with colons the JVM's, and any other the C library's. */
static void add_stack(struct profile *profile, const char *stack, u64 bytes, bool grows)
{
	SCOPED(free) char *copy = xstrdup(stack);
	double age = grows ? SECONDS / 2.0 : SECONDS;
	struct trend trend = { .final_bytes = bytes, .age_sum = (double)bytes * age };
	VEC(u32) frames = { 0 };

	for (u32 i = 0; i < SECONDS; i++)
		trend.live_bytes[i] = grows ? bytes * i / SECONDS : bytes;
	for (char *rest = copy; rest;) {
		struct named_frame frame = { .name = strsep(&rest, ";"), .kind = FRAME_NATIVE };

		frame.file = strchr(frame.name, ':') ? "/jdk/libjvm.so" : "/lib/libc.so.6";
		if (strchr(frame.name, '/'))
			frame = (struct named_frame){ frame.name, "", 0, FRAME_C2 };
		vec_push(&frames, profile_add_frame(profile, &frame));
	}
	profile_add_sample(profile,
			   &(struct profile_sample){
				   { .process = "java", .thread = "main", .pid = 10, .tid = 11 },
				   frames.items,
				   frames.count,
				   bytes,
				   1,
				   &trend });
	vec_free(&frames);
}

TEST(site_is_the_nearest_frame_of_the_application)
{
	static const struct {
		const char *stack, *site, *advice;
	} cases[] = {
		{ "a/App.main;a/App.load;" DIRECT_BUFFER, "a/App.load", "MaxDirectMemorySize" },
		{ "a/App.send;io/netty/buffer/PoolArena.allocate;" DIRECT_BUFFER, "a/App.send",
		  "who grew the pool" },
		{ "java/lang/Thread.run;io/netty/Loop.run;" DIRECT_BUFFER, "io/netty/Loop.run",
		  "MaxDirectMemorySize" },
		{ "java/util/zip/Deflater.deflate;a/App.callback;malloc", "a/App.callback",
		  "none" },
		{ "a/App.main;java/lang/Thread.start;mmap", "a/App.main", "shutdown()" },
		{ "a/App.main;java/lang/Thread.start;ParkEvent::Allocate;malloc", "none", "none" },
		{ "a/App.main;Metaspace::allocate;mmap", "a/App.main", "class loaders" },
		{ "start_thread;VMThread::run;malloc", "none", "none" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(profile) struct profile *profile = profile_of_leaks();

		add_stack(profile, cases[i].stack, MIB, true);

		SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
		SCOPED(findings) finding_list findings = findings_of(view);
		const struct finding *found = findings.items;

		expect_text(cases[i].stack, found->site ? found->site->name : "none",
			    cases[i].site);
		if (!strstr(found->advice ?: "none", cases[i].advice))
			fail_msg("%s: the advice is %s", cases[i].stack, found->advice ?: "none");
	}
}

TEST(small_leak_leads_and_small_level_stack_gets_no_advice)
{
	SCOPED(profile) struct profile *profile = profile_of_leaks();

	add_stack(profile, "a/App.pool;" DIRECT_BUFFER, 100 * MIB, false);
	add_stack(profile, "a/App.once;" DIRECT_BUFFER, 9000, false);
	add_stack(profile, "a/App.leak;" DIRECT_BUFFER, 8000, true);

	SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
	SCOPED(findings) finding_list findings = findings_of(view);

	assert_int_equal(findings.count, 3);
	assert_string_equal(findings.items[0].site->name, "a/App.leak");
	assert_string_equal(findings.items[1].site->name, "a/App.pool");
	assert_non_null(findings.items[0].advice);
	assert_non_null(findings.items[1].advice);
	assert_null(findings.items[2].advice);
}

TEST(compilers_young_arenas_are_one_finding_and_no_leak)
{
	SCOPED(profile) struct profile *profile = profile_of_leaks();

	add_stack(profile, COMPILER "Matcher::match;Arena::grow;malloc", 2 * MIB, true);
	add_stack(profile, COMPILER "Parse::Parse;Arena::grow;malloc", 3 * MIB, true);

	SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
	SCOPED(findings) finding_list findings = findings_of(view);

	assert_int_equal(findings.count, 1);
	assert_int_equal(findings.items->owner, FINDING_OF_COMPILER);
	assert_int_equal(findings.items->value, 5 * MIB);
	assert_int_equal(findings.items->stack->value, 3 * MIB);
	assert_int_equal(findings.items->judgement.verdict, VERDICT_TRANSIENT);
}

TEST(few_samples_prove_no_growth)
{
	SCOPED(profile) struct profile *profile = profile_of_leaks();

	profile_info(profile)->sample_bytes = MIB;
	add_stack(profile, "a/App.many;malloc", 20 * MIB, true);
	add_stack(profile, "a/App.few;malloc", 3 * MIB, true);
	add_stack(profile, "a/App.handles;open_handle", 800, true);

	SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
	SCOPED(findings) finding_list findings = findings_of(view);

	assert_string_equal(findings.items[1].site->name, "a/App.handles");
	assert_int_equal(findings.items[1].judgement.verdict, VERDICT_GROWING);
	assert_int_equal(findings.items[2].judgement.verdict, VERDICT_LEVEL);
	assert_non_null(strstr(findings.items[2].advice, "--sample"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(site_is_the_nearest_frame_of_the_application),
		cmocka_unit_test(small_leak_leads_and_small_level_stack_gets_no_advice),
		cmocka_unit_test(few_samples_prove_no_growth),
		cmocka_unit_test(compilers_young_arenas_are_one_finding_and_no_leak),
	};

	return cmocka_run_group_tests_name("findings", tests, NULL, NULL);
}
