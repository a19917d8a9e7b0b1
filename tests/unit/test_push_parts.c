/* What a window becomes on its way to Pyroscope, read back from the bytes of the requests. */
#include "tests/unit/support/unit.h"

#include "daemon/formats/compression.h"
#include "daemon/formats/writers.h"
#include "daemon/service/push/parts.h"
#include "daemon/service/push/request.h"
#include "daemon/profile/service_name.h"
#include "pprof.pb-c.h"
#include "push.pb-c.h"
#include "tests/unit/profile_fixture.h"

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SERVER_MAX_BYTES (2 << 20)

static const struct push_config no_config;

struct sent {
	Push__Request *request;
	Pprof__Profile *pprof;
	size_t pprof_bytes;
};

static void scoped_sent(struct sent *sent)
{
	push__request__free_unpacked(sent->request, NULL);
	pprof__profile__free_unpacked(sent->pprof, NULL);
}

static struct sent send_part(const struct push_config *config, const struct parts *parts,
			     size_t index)
{
	SCOPED(profile) struct profile *profile = parts_profile(parts, index);
	size_t size;
	SCOPED(free) u8 *body = request_encode(config, parts_service(parts, index), profile, &size);
	struct sent sent = { .request = push__request__unpack(NULL, size, body) };
	ProtobufCBinaryData packed = sent.request->series[0]->payloads[0]->pprof;
	struct reader in = reader_of(packed.data, packed.len);
	struct decompressor *gzip = decompressor_new(COMPRESSION_GZIP);
	SCOPED(free) u8 *plain = xcalloc(SERVER_MAX_BYTES, 1);
	struct error err;

	sent.pprof_bytes = decompressor_run(gzip, &in, plain, SERVER_MAX_BYTES, &err);
	assert_true(decompressor_is_whole(gzip));
	decompressor_free(gzip);
	sent.pprof = pprof__profile__unpack(NULL, sent.pprof_bytes, plain);
	return sent;
}

static const char *label(const struct sent *sent, const char *name)
{
	const Push__Series *series = sent->request->series[0];

	for (size_t i = 0; i < series->n_labels; i++)
		if (strcmp(series->labels[i]->name, name) == 0)
			return series->labels[i]->value;
	return "(none)";
}

/* Checks the server's limits, and that all the weight arrives. Returns the number of parts. */
static size_t check_parts(const struct profile *window)
{
	SCOPED(parts) struct parts *parts = parts_new(window);
	s64 last_ms = -1;
	u64 value = 0;

	for (size_t i = 0; i < parts_count(parts); i++) {
		SCOPED(sent) struct sent sent = send_part(&no_config, parts, i);

		assert_in_range(sent.pprof_bytes, 1, PART_MAX_BYTES);
		assert_in_range(sent.pprof->n_samples, 1, 16000);
		assert_true(sent.pprof->start_unix_ns / (s64)NS_PER_MS > last_ms);
		last_ms = sent.pprof->start_unix_ns / (s64)NS_PER_MS;
		for (size_t j = 0; j < sent.pprof->n_samples; j++) {
			assert_in_range(sent.pprof->samples[j]->n_location_ids, 1, 1000);
			value += sent.pprof->samples[j]->values[0];
		}
	}
	assert_int_equal(value, profile_totals(window).value);
	return parts_count(parts);
}

static char *render_part(const struct profile *window, size_t index)
{
	SCOPED(parts) struct parts *parts = parts_new(window);
	SCOPED(profile) struct profile *part = parts_profile(parts, index);

	return fixture_render(part, (struct view_options){ 0 }, folded_write);
}

/* Its frames are numbered from @first, and padded to @name_bytes. */
static void add_chain(struct profile *window, u32 first, u32 depth, int name_bytes)
{
	SCOPED(free) char *stack = NULL;
	size_t size;
	FILE *out = open_memstream(&stack, &size);

	for (u32 i = 0; i < depth; i++)
		fprintf(out, "%sf%0*u", i ? ";" : "", name_bytes - 1, first + i);
	fclose(out);
	fixture_add(window, stack, 3, 3);
}

TEST(a_service_is_named_by_what_outlasts_a_restart)
{
	static const struct {
		const char *process, *unit, *container, *main_class, *want;
	} cases[] = {
		{ "java", "kafka.service", "", "kafka.Kafka", "kafka" },
		{ "java", "tomcat@shop.service", "", "Bootstrap", "tomcat@shop" },
		{ "sshd", "sshd@7-10.0.0.1:22.service", "", "", "sshd" },
		{ "java", "session-4.scope", "", "app.Main", "app.Main" },
		{ "java", "run-r1f3.service", "", "/opt/orders.jar", "orders.jar" },
		{ "systemd", "user@1000.service", "", "", "systemd" },
		{ "java", "containerd.service", CONTAINER, "app.Main", "app.Main" },
		{ "java", "", CONTAINER, "/app.jar", "app.jar@0123456789ab" },
		{ "nginx", "docker-" CONTAINER ".scope", CONTAINER, "", "nginx" },
		{ "kworker/3:1", "", "", "", "kworker" },
		{ "", "", "", "", "other" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct label_set labels = { { [LABEL_UNIT] = cases[i].unit,
					      [LABEL_CONTAINER] = cases[i].container,
					      [LABEL_MAIN_CLASS] = cases[i].main_class } };
		struct profile_origin origin = { .process = cases[i].process, .labels = &labels };
		SCOPED(free) char *name = service_name_of(&origin);

		expect_text(cases[i].want, name, cases[i].want);
	}
}

TEST(processes_and_threads_of_a_service_are_one_profile)
{
	SCOPED(profile) struct profile *window = profile_new(EVENT_CPU);

	fixture_add_from(window, fixture_origin("nginx", "a", 1, 1), "main;read@k", 2, 2);
	fixture_add_from(window, fixture_origin("nginx", "b", 2, 3), "main;read@k", 3, 3);
	profile_add_loss(window, "the ring was full", 1, 1);
	assert_int_equal(check_parts(window), 2);

	SCOPED(free) char *nginx = render_part(window, 0);
	SCOPED(free) char *other = render_part(window, 1);

	assert_contains(nginx, "nginx;main;read_[k]");
	assert_contains(nginx, " 5\n");
	assert_string_equal(other, "[lost] 1\n");
}

TEST(the_least_busy_of_many_services_are_sent_together)
{
	SCOPED(profile) struct profile *window = profile_new(EVENT_CPU);

	for (u32 pid = 1; pid <= PARTS_MAX_SERVICES + 2; pid++) {
		SCOPED(free) char *name = xasprintf("p%u", pid);

		fixture_add_from(window, fixture_origin(name, "", pid, 0), "main", pid, pid);
	}
	assert_int_equal(check_parts(window), PARTS_MAX_SERVICES + 1);

	SCOPED(free) char *other = render_part(window, PARTS_MAX_SERVICES);

	assert_string_equal(other, "p1;main 1\np2;main 2\n");
}

TEST(too_many_samples_or_bytes_are_split)
{
	SCOPED(profile) struct profile *many = profile_new(EVENT_CPU);
	SCOPED(profile) struct profile *large = profile_new(EVENT_CPU);

	for (u32 i = 0; i < 40000; i++) {
		SCOPED(free) char *stack = xasprintf("a%u;b%u", i / 200, i % 200);

		fixture_add(many, stack, 1 + i % 7, 1 + i % 7);
	}
	assert_true(check_parts(many) >= 3);
	for (u32 i = 0; i < 100; i++)
		add_chain(large, i * 30, 40, 1000);
	assert_true(check_parts(large) >= 3);
}

TEST(a_stack_that_is_too_deep_or_large_keeps_its_leaf)
{
	static const struct {
		u32 depth;
		int name_bytes;
		const char *start, *end;
	} cases[] = {
		{ 999, 5, "java;f0000;", ";f0998 3\n" },
		{ 1000, 5, "java;[truncated];f0002;", ";f0999 3\n" },
		{ 2048, 5, "java;[truncated];f1050;", ";f2047 3\n" },
		{ 600, PROFILE_MAX_NAME_BYTES, "java;[truncated];f", "0599 3\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(profile) struct profile *window = profile_new(EVENT_CPU);

		add_chain(window, 0, cases[i].depth, cases[i].name_bytes);
		assert_int_equal(check_parts(window), 1);

		SCOPED(free) char *folded = render_part(window, 0);

		if (!text_starts_with(folded, cases[i].start) ||
		    !text_ends_with(folded, cases[i].end))
			fail_msg("depth %u: got %.60s", cases[i].depth, folded);
	}
}

TEST(each_event_has_a_profile_type)
{
	static const char *const types[] = {
		[EVENT_CPU] = "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
		[EVENT_OFFCPU] = "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds",
		[EVENT_WALL] = "wall:wall:nanoseconds:wall:nanoseconds",
		[EVENT_LOCK] = "mutex:delay:nanoseconds:contentions:count",
		[EVENT_TTSP] =
			"safepoint:time_to_safepoint:nanoseconds:time_to_safepoint:nanoseconds",
		[EVENT_ALLOC] = "memory:alloc_space:bytes:space:bytes",
		[EVENT_OTHER] = NULL,
	};

	for (enum profile_event event = 0; event < ARRAY_SIZE(types); event++) {
		assert_int_equal(request_can_hold(event), types[event] != NULL);
		if (!types[event])
			continue;

		SCOPED(profile) struct profile *window = profile_new(event);

		profile_info(window)->period_ns = event == EVENT_CPU ? NS_PER_MS : 0;
		fixture_add(window, "main", 7, 2);

		SCOPED(parts) struct parts *parts = parts_new(window);
		SCOPED(sent) struct sent sent = send_part(&no_config, parts, 0);
		char **strings = sent.pprof->strings;
		const Pprof__ValueType *value = sent.pprof->sample_types[1];
		const Pprof__ValueType *period = sent.pprof->period_type;
		SCOPED(free)
		char *type = xasprintf("%s:%s:%s:%s:%s", label(&sent, "__name__"),
				       strings[value->type], strings[value->unit],
				       strings[period->type], strings[period->unit]);

		assert_string_equal(type, types[event]);
		assert_string_equal(label(&sent, "__delta__"), "false");
	}
}

TEST(configured_labels_replace_those_of_the_same_name)
{
	static const struct push_config config = {
		.labels = { { "service_name", "shop" }, { "zone", "a\xff" } }, .label_count = 2
	};
	SCOPED(profile) struct profile *window = profile_new(EVENT_CPU);

	fixture_add(window, "main", 1, 1);

	SCOPED(parts) struct parts *parts = parts_new(window);
	SCOPED(sent) struct sent sent = send_part(&config, parts, 0);

	assert_string_equal(label(&sent, "service_name"), "shop");
	assert_string_equal(label(&sent, "zone"), "a?");
	assert_int_equal(sent.request->series[0]->n_labels, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_service_is_named_by_what_outlasts_a_restart),
		cmocka_unit_test(processes_and_threads_of_a_service_are_one_profile),
		cmocka_unit_test(the_least_busy_of_many_services_are_sent_together),
		cmocka_unit_test(too_many_samples_or_bytes_are_split),
		cmocka_unit_test(a_stack_that_is_too_deep_or_large_keeps_its_leaf),
		cmocka_unit_test(each_event_has_a_profile_type),
		cmocka_unit_test(configured_labels_replace_those_of_the_same_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
