#include "daemon/service/push/client.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fcntl.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define MAX_ANSWER_BYTES (64 << 10)
#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 30L
#define POLL_MS 1000
/* A request that is dropped may have arrived all the same, and is sent again after a restart. */
#define STOP_GRACE_NS (500 * NS_PER_MS)
#define STOP_POLL_MS 50

struct client {
	const struct push_config *config;
	char *server;
	CURLU *url;
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	char failure[CURL_ERROR_SIZE];
	size_t answer_size;
	char answer[MAX_ANSWER_BYTES];
};

DEFINE_SCOPED(curl_text, char *, curl_free)

/* NULL if the URL has no such part. */
static char *url_part(const struct client *client, CURLUPart part)
{
	char *text = NULL;

	curl_url_get(client->url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
	return text;
}

static int parse_url(struct client *client, struct error *err)
{
	CURLUcode code = curl_url_set(client->url, CURLUPART_URL, client->config->url, 0);

	if (code != CURLUE_OK)
		return error_set(err, -EINVAL, "the URL is not valid: %s", curl_url_strerror(code));

	SCOPED(curl_text) char *scheme = url_part(client, CURLUPART_SCHEME);
	SCOPED(curl_text) char *user = url_part(client, CURLUPART_USER);
	SCOPED(curl_text) char *host = url_part(client, CURLUPART_HOST);
	SCOPED(curl_text) char *port = url_part(client, CURLUPART_PORT);
	SCOPED(curl_text) char *path = url_part(client, CURLUPART_PATH);

	if (!scheme || !host || !port || !path ||
	    (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
		return error_set(err, -EINVAL, "the URL must begin with http:// or https://");
	if (user)
		return error_set(err, -EINVAL,
				 "the URL has credentials in it (set user and password instead)");
	client->server = xasprintf("%s://%s:%s", scheme, host, port);

	SCOPED(free)
	char *whole_path = xasprintf("%.*s%s", (int)strlen(path) - text_ends_with(path, "/"), path,
				     strstr(path, PUSH_PATH) ? "" : PUSH_PATH);

	if (curl_url_set(client->url, CURLUPART_PATH, whole_path, 0) != CURLUE_OK)
		return error_set(err, -EINVAL, "the URL's path is not valid");
	return 0;
}

static bool is_loopback(const struct client *client)
{
	SCOPED(curl_text) char *host = url_part(client, CURLUPART_HOST);
	struct in_addr address;

	return host && (strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
			(inet_pton(AF_INET, host, &address) == 1 &&
			 ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET));
}

/* libcurl sends a header as it is given, line breaks and all. */
static int add_header(struct client *client, const char *start, const char *value, const char *what,
		      struct error *err)
{
	if (!*value)
		return 0;
	for (const char *at = value; *at; at++)
		if ((u8)*at <= ' ' || (u8)*at > '~')
			return error_set(
				err, -EINVAL,
				"the %s may have only ASCII letters, digits and punctuation", what);

	SCOPED(free) char *line = xasprintf("%s%s", start, value);
	struct curl_slist *longer = curl_slist_append(client->headers, line);

	if (!longer)
		return error_set(err, -ENOMEM, "out of memory");
	client->headers = longer;
	return 0;
}

static int add_headers(struct client *client, struct error *err)
{
	const struct push_config *config = client->config;

	if (strchr(config->user, ':'))
		return error_set(err, -EINVAL, "the user can't have a colon");
	return add_header(client, "Content-Type: ", "application/proto", "type", err)
		       ?: add_header(client, "Connect-Protocol-Version: ", "1", "version", err)
		       ?: add_header(client, "X-Scope-OrgID: ", config->tenant, "tenant", err)
		       ?: add_header(client, "Authorization: Bearer ", config->token, "token", err);
}

/* Taking less than is offered ends the transfer. */
static size_t keep_answer(char *bytes, size_t item_size, size_t count, void *context)
{
	struct client *client = context;
	size_t size = MIN(item_size * count, sizeof(client->answer) - client->answer_size);

	memcpy(client->answer + client->answer_size, bytes, size);
	client->answer_size += size;
	return size;
}

static int close_on_exec(void *context, curl_socket_t fd, curlsocktype purpose)
{
	(void)context, (void)purpose;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	return CURL_SOCKOPT_OK;
}

/* By default, libcurl verifies the server's certificate and name, and follows no redirect. */
static int set_options(struct client *client, struct error *err)
{
	const struct push_config *config = client->config;
	CURLcode code = CURLE_OK;

#define SET(option, value) (code = code ?: curl_easy_setopt(client->easy, CURLOPT_##option, value))
	SET(CURLU, client->url);
	SET(HTTPHEADER, client->headers);
	SET(USERAGENT, "mixstack");
	SET(NOSIGNAL, 1L);
	SET(CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	SET(TIMEOUT, REQUEST_TIMEOUT_S);
	SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	SET(ERRORBUFFER, client->failure);
	SET(WRITEFUNCTION, keep_answer);
	SET(WRITEDATA, client);
	SET(SOCKOPTFUNCTION, close_on_exec);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or else dropping a request waits for a name server that does not answer. */
	SET(QUICK_EXIT, 1L);
	/* Or else a renewed ca_file is not read for a day. A TLS library with no cache fails this.
	 */
	curl_easy_setopt(client->easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
	if (*config->user) {
		SET(USERNAME, config->user);
		SET(PASSWORD, config->password);
	}
	if (*config->ca_file) {
		SET(CAINFO, config->ca_file);
		SET(CAPATH, NULL);
	}
	/* The environment's proxy would reach its own loopback, and not ours. */
	if (is_loopback(client))
		SET(PROXY, "");
#undef SET
	return code ? error_set(err, -EINVAL, "set libcurl up: %s", curl_easy_strerror(code)) : 0;
}

int client_open(const struct push_config *config, struct client **out, struct error *err)
{
	/* It is never undone, since a lookup that was given up on may still be running. */
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return error_set(err, -EIO, "libcurl does not start");

	SCOPED(client) struct client *client = xcalloc(1, sizeof(*client));

	client->config = config;
	client->url = curl_url();
	client->multi = curl_multi_init();
	client->easy = curl_easy_init();
	if (!client->url || !client->multi || !client->easy)
		return error_set(err, -EIO, "libcurl does not start");
	if (parse_url(client, err) < 0 || add_headers(client, err) < 0 ||
	    set_options(client, err) < 0)
		return err->code;
	if ((*config->user || *config->token) && text_starts_with(client->server, "http:") &&
	    !is_loopback(client))
		log_warning("credentials go to %s unencrypted (use https)", client->server);
	*out = MOVE(client);
	return 0;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	curl_easy_cleanup(client->easy);
	curl_multi_cleanup(client->multi);
	curl_url_cleanup(client->url);
	curl_slist_free_all(client->headers);
	free(client->server);
	free(client);
}

const char *client_server(const struct client *client)
{
	return client->server;
}

static CURLcode run_transfer(struct client *client, int stop_fd)
{
	for (u64 deadline_ns = 0; !deadline_ns || now_ns() < deadline_ns;) {
		struct curl_waitfd stop = { .fd = stop_fd, .events = CURL_WAIT_POLLIN };
		int count;

		if (curl_multi_perform(client->multi, &count) != CURLM_OK)
			return CURLE_FAILED_INIT;

		const CURLMsg *done = curl_multi_info_read(client->multi, &count);

		if (done)
			return done->data.result;
		if (curl_multi_poll(client->multi, &stop, !deadline_ns,
				    deadline_ns ? STOP_POLL_MS : POLL_MS, NULL) != CURLM_OK)
			return CURLE_FAILED_INIT;
		if (stop.revents)
			deadline_ns = now_ns() + STOP_GRACE_NS;
	}
	return CURLE_ABORTED_BY_CALLBACK;
}

static struct answer read_answer(const struct client *client, CURLcode code)
{
	struct answer answer = { .kind = ANSWER_NONE };
	const char *content_type = NULL;
	curl_off_t retry_after_s = 0;
	long status = 0;

	curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(client->easy, CURLINFO_CONTENT_TYPE, &content_type);
	curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
	/* A final status stands, however the rest of the answer went. */
	if (status >= 200) {
		answer = answer_judge(client->config, status, content_type, client->answer,
				      client->answer_size);
		answer.retry_after_ns = MIN(MAX(retry_after_s, 0), INT_MAX) * NS_PER_S;
		return answer;
	}

	/* libcurl quotes a proxy's URL that it can't use, with the password. */
	bool is_safe = *client->failure && !strchr(client->failure, '@');

	text_copy_printable(answer.reason, sizeof(answer.reason),
			    is_safe ? client->failure : curl_easy_strerror(code));
	return answer;
}

struct answer client_post(struct client *client, const u8 *body, size_t size, int stop_fd)
{
	client->answer_size = 0;
	client->failure[0] = '\0';
	if (curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE, (long)size) != CURLE_OK ||
	    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, body) != CURLE_OK ||
	    curl_multi_add_handle(client->multi, client->easy) != CURLM_OK)
		return (struct answer){ .kind = ANSWER_NONE, .reason = "libcurl takes no request" };

	struct answer answer = read_answer(client, run_transfer(client, stop_fd));

	curl_multi_remove_handle(client->multi, client->easy);
	return answer;
}
