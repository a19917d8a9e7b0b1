#include "daemon/service/http/request.h"

#include <poll.h>

#include "daemon/service/http/client_limits.h"

static const char *const common_headers[][2] = {
	/* A browser's spare connections would use up the limit, and each would keep a thread. */
	{ "Connection", "close" },
	{ "Cache-Control", "no-store" },
	/* Answers hold a target's names, which no other site may read or have run. */
	{ "X-Content-Type-Options", "nosniff" },
	{ "X-Frame-Options", "SAMEORIGIN" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
};

static const struct refusal {
	int code;
	unsigned int status;
	const char *header, *value;
} refusals[] = {
	{ -EINVAL, MHD_HTTP_BAD_REQUEST, NULL, NULL },
	{ -EMSGSIZE, MHD_HTTP_BAD_REQUEST, NULL, NULL },
	{ -ECANCELED, MHD_HTTP_BAD_REQUEST, NULL, NULL },
	{ -ENOKEY, MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Basic realm=\"mixstack\"" },
	{ -EKEYREJECTED, MHD_HTTP_FORBIDDEN, NULL, NULL },
	{ -ENODATA, MHD_HTTP_NOT_FOUND, NULL, NULL },
	{ -EBADRQC, MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD" },
	{ -E2BIG, MHD_HTTP_URI_TOO_LONG, NULL, NULL },
	{ -EBUSY, MHD_HTTP_SERVICE_UNAVAILABLE, "Retry-After", "1" },
};

const char *request_header(const struct request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int request_fd(const struct request *request)
{
	return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

/*
 * To stop, libmicrohttpd shuts down each client's socket. TCP can't tell a client that has left
 * from one that has only finished sending, as socat does. A Unix socket can: it gives POLLHUP.
 */
bool request_is_abandoned(const struct request *request)
{
	struct pollfd client = { .fd = request_fd(request),
				 .events = request->is_tcp ? POLLRDHUP : 0 };

	return poll(&client, 1, 0) > 0;
}

static bool is_abandoned(const void *request)
{
	return request_is_abandoned(request);
}

void request_lend_to_query(const struct request *request, struct query *query)
{
	query->is_abandoned = is_abandoned;
	query->asker = request;
}

/* libmicrohttpd counts from the moment that a connection without a timeout is given one. */
void request_restart_idle_time(const struct request *request)
{
	MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0);
	MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT,
				  HTTP_IDLE_SECONDS);
}

void request_answer(struct request *request, unsigned int status, const char *media_type,
		    struct MHD_Response *response)
{
	if (!response)
		return;
	MHD_add_response_header(response, "Content-Type", media_type);
	for (size_t i = 0; i < ARRAY_SIZE(common_headers); i++)
		MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]);
	request_restart_idle_time(request);
	request->is_answered = MHD_queue_response(request->connection, status, response) == MHD_YES;
	MHD_destroy_response(response);
}

static struct MHD_Response *response_of_line(const char *text)
{
	SCOPED(free) char *line = xasprintf("%s\n", text);

	return MHD_create_response_from_buffer(strlen(line), line, MHD_RESPMEM_MUST_COPY);
}

void request_answer_json(struct request *request, unsigned int status, json_t *value)
{
	SCOPED(free) char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(6));

	json_decref(value);
	if (text)
		request_answer(request, status, "application/json", response_of_line(text));
}

void request_refuse(struct request *request, const struct error *err)
{
	struct refusal refusal = { .status = MHD_HTTP_INTERNAL_SERVER_ERROR };
	char text[sizeof(err->text)];

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (refusals[i].code == err->code)
			refusal = refusals[i];
	text_copy_printable(text, sizeof(text), err->text);

	struct MHD_Response *response = response_of_line(text);

	if (response && refusal.header)
		MHD_add_response_header(response, refusal.header, refusal.value);
	request_answer(request, refusal.status, HTTP_PLAIN_TEXT, response);
}

int slot_take(atomic_uint *taken, unsigned int limit, const char *what, struct error *err)
{
	unsigned int count = *taken;

	do {
		if (count >= limit)
			return error_set(err, -EBUSY,
					 "the limit of %u %s at once is reached (try again soon)",
					 limit, what);
	} while (!atomic_compare_exchange_weak(taken, &count, count + 1));
	return 0;
}
