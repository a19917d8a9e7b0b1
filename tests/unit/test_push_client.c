/* Settings that are refused, answers, and pauses. Nothing here connects to anything. */
#include "tests/unit/support/unit.h"

#include "daemon/service/push/backoff.h"
#include "daemon/service/push/client.h"
#include "daemon/service/push/request.h"

#define URL "http://127.0.0.1:4040"
#define ERROR(message) "{\"code\":\"x\",\"message\":\"" message "\"}"

TEST(bad_settings_are_refused_without_being_quoted)
{
	static const struct push_config cases[] = {
		{ .url = "127.0.0.1:4040/secret" },
		{ .url = "ftp://127.0.0.1/secret" },
		{ .url = "http://me:secret@127.0.0.1" },
		{ .url = URL "/secret\r\nX: y" },
		{ .url = URL, .tenant = "secret\r\nX: y" },
		{ .url = URL, .token = "secret\nX: y" },
		{ .url = URL, .user = "me:secret" },
		{ .url = URL, .labels = { { "__name__", "x" } }, .label_count = 1 },
		{ .url = URL, .labels = { { "a-b", "x" } }, .label_count = 1 },
		{ .url = URL, .labels = { { "1a", "x" } }, .label_count = 1 },
		{ .url = URL, .labels = { { "service_name", "" } }, .label_count = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(client) struct client *client = NULL;
		struct error err = { 0 };
		int result = request_check_labels(&cases[i], &err)
				     ?: client_open(&cases[i], &client, &err);

		if (result != -EINVAL || strstr(err.text, "secret"))
			fail_msg("case %zu: got %d, %s", i, result, err.text);
	}
}

TEST(messages_name_the_server_without_its_path)
{
	static const struct push_config config = { .url = "https://localhost/secret?key=secret" };
	SCOPED(client) struct client *client = NULL;
	struct error err;

	assert_int_equal(client_open(&config, &client, &err), 0);
	assert_string_equal(client_server(client), "https://localhost:443");
}

TEST(only_a_verdict_on_the_profile_is_final)
{
	static const struct push_config config = { .password = "secret", .token = "secret2" };
	static const struct {
		long status;
		const char *type, *body;
		enum answer_kind kind;
		const char *reason; /* NULL if it does not matter */
	} cases[] = {
		{ 200, "application/proto", "", ANSWER_TAKEN, NULL },
		{ 200, NULL, "", ANSWER_TAKEN, NULL },
		{ 200, "text/html", "<p>Log in", ANSWER_MISDIRECTED, NULL },
		{ 307, NULL, "", ANSWER_MISDIRECTED, NULL },
		{ 400, NULL, ERROR("too\\u001b\\nold"), ANSWER_REFUSED, "HTTP 400: too??old" },
		{ 400, NULL, "this port speaks TLS", ANSWER_MISDIRECTED, NULL },
		{ 400, NULL, "[[[", ANSWER_MISDIRECTED, NULL },
		{ 401, NULL, ERROR("secret"), ANSWER_DENIED, NULL },
		{ 403, NULL, "", ANSWER_DENIED, NULL },
		{ 404, NULL, "", ANSWER_MISDIRECTED, NULL },
		{ 413, NULL, "", ANSWER_REFUSED, "HTTP 413" },
		{ 429, NULL, ERROR("slow down"), ANSWER_BUSY, "HTTP 429: slow down" },
		{ 429, NULL, ERROR("over the series limit"), ANSWER_REFUSED, NULL },
		{ 500, NULL, ERROR("got Bearer secret2"), ANSWER_BUSY, "HTTP 500" },
		{ 500, NULL, ERROR("got Basic bWU6c2VjcmV0"), ANSWER_BUSY, "HTTP 500" },
		{ 503, NULL, "{\"code\":\"x\",\"message\":7}", ANSWER_BUSY, "HTTP 503" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct answer answer = answer_judge(&config, cases[i].status, cases[i].type,
						    cases[i].body, strlen(cases[i].body));

		if (answer.kind != cases[i].kind || strstr(answer.reason, "secret"))
			fail_msg("%ld %s: got %d, %s", cases[i].status, cases[i].body, answer.kind,
				 answer.reason);
		expect_text(cases[i].body, answer.reason, cases[i].reason ?: answer.reason);
	}
}

TEST(pauses_grow_to_a_limit_and_vary)
{
	assert_in_range(backoff_ns(1, 0), 250 * NS_PER_MS, 500 * NS_PER_MS);
	assert_in_range(backoff_ns(4, 0), 2 * NS_PER_S, 4 * NS_PER_S);
	assert_in_range(backoff_ns(UINT64_MAX, 0), 15 * NS_PER_S, 30 * NS_PER_S);
	assert_in_range(backoff_ns(1, 60 * NS_PER_S), 60 * NS_PER_S, 61 * NS_PER_S);
	assert_in_range(backoff_ns(1, UINT64_MAX), 300 * NS_PER_S, 301 * NS_PER_S);
	assert_int_not_equal(backoff_ns(9, 0), backoff_ns(9, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_settings_are_refused_without_being_quoted),
		cmocka_unit_test(messages_name_the_server_without_its_path),
		cmocka_unit_test(only_a_verdict_on_the_profile_is_final),
		cmocka_unit_test(pauses_grow_to_a_limit_and_vary),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
