#include "daemon/service/http/listener.h"

#include <fcntl.h>
#include <malloc.h>
#include <netdb.h>
#include <sys/socket.h>

#include "common/log.h"
#include "daemon/service/config.h"
#include "daemon/service/http/access.h"
#include "daemon/service/http/client_limits.h"
#include "daemon/service/http/routes.h"

struct listener {
	struct MHD_Daemon *daemon;
	struct site *site;
	bool is_tcp;
	char token[CONFIG_SECRET_BYTES];
	atomic_uint connections;
	atomic_bool is_stopping;
};

/* What is known of a connection, which carries one request. */
struct client {
	char name[NI_MAXHOST];
	const char *path; /* of its route, once that is known */
	bool has_long_url;
};

static const struct route {
	const char *path;
	int (*answer)(struct request *request, struct error *err);
	bool is_query;
} routes[] = {
	{ "/", route_page, false },	      { "/profile", route_profile, true },
	{ "/stream", route_stream, false },   { "/timeline", route_timeline, true },
	{ "/metrics", route_metrics, false }, { "/health", route_health, false },
};

static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void name_client(struct client *client, struct MHD_Connection *connection, bool is_tcp)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	struct sockaddr_storage address;
	struct ucred peer;
	socklen_t size = is_tcp ? sizeof(address) : sizeof(peer);

	if (is_tcp && getpeername(fd, (struct sockaddr *)&address, &size) == 0)
		getnameinfo((struct sockaddr *)&address, size, client->name, sizeof(client->name),
			    NULL, 0, NI_NUMERICHOST);
	if (!is_tcp && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0)
		snprintf(client->name, sizeof(client->name), "pid %d", peer.pid);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode change)
{
	struct listener *listener = context;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		listener->connections--;
		free(*slot);
		return;
	}

	struct client *client = xmemdup(&(struct client){ .name = "?" }, sizeof(*client));

	name_client(client, connection, listener->is_tcp);
	*slot = client;
	listener->connections++;
}

/* Nothing else is shown the URL whole. */
static void *on_url(void *context, const char *url, struct MHD_Connection *connection)
{
	(void)context;
	client_of(connection)->has_long_url = url && strlen(url) > HTTP_MAX_URL_BYTES;
	return NULL;
}

static int run_query(const struct route *route, struct request *request, struct error *err)
{
	if (slot_take(&request->site->queries, HTTP_MAX_QUERIES, "queries", err) < 0)
		return err->code;

	int result = route->answer(request, err);

	/* A day's profile is many small blocks, which glibc would keep for this thread's arena. */
	malloc_trim(0);
	request->site->queries--;
	return result;
}

static int dispatch(struct listener *listener, struct request *request, const char *method,
		    const char *path, struct error *err)
{
	struct client *client = client_of(request->connection);

	if (listener->is_tcp && access_check(request, listener->token, err) < 0)
		return err->code;
	if (listener->connections > HTTP_MAX_CONNECTIONS)
		return error_set(err, -EBUSY,
				 "the limit of %d connections at once is reached (try again soon)",
				 HTTP_MAX_CONNECTIONS);
	if (client->has_long_url)
		return error_set(err, -E2BIG, "the URL is longer than %d bytes",
				 HTTP_MAX_URL_BYTES);
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return error_set(err, -EBADRQC, "only GET and HEAD are allowed");

	for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++) {
		if (strcmp(path, route->path) != 0)
			continue;
		client->path = route->path;
		return route->is_query ? run_query(route, request, err)
				       : route->answer(request, err);
	}
	return error_set(err, -ENODATA,
			 "there is no %.200s (there are /, /profile, /stream, /timeline, /metrics "
			 "and /health)",
			 path);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *body, size_t *body_bytes, void **state)
{
	struct listener *listener = context;
	struct request request = { .site = listener->site, .connection = connection };
	struct error err;

	(void)version, (void)body, (void)body_bytes, (void)state;
	if (dispatch(listener, &request, method, path, &err) < 0)
		request_refuse(&request, &err);
	return request.is_answered ? MHD_YES : MHD_NO;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode cause)
{
	const struct listener *listener = context;
	const struct client *client = client_of(connection);

	(void)state;
	if (cause == MHD_REQUEST_TERMINATED_COMPLETED_OK || !client->path || listener->is_stopping)
		return;
	if (cause == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED)
		log_warning("dropped a client of %s (%s), which read nothing for %d s",
			    client->path, client->name, HTTP_IDLE_SECONDS);
	else
		log_info("a client of %s (%s) went away", client->path, client->name);
}

int listener_start(int socket_fd, const char *token, struct site *site, struct listener **out,
		   struct error *err)
{
	SCOPED(free) struct listener *listener = xcalloc(1, sizeof(*listener));
	/* libmicrohttpd closes its socket, which has to outlive a change of token or group. */
	int own_fd = fcntl(socket_fd, F_DUPFD_CLOEXEC, 0);

	if (own_fd < 0)
		return error_errno(err, "start the HTTP server");
	listener->site = site;
	listener->is_tcp = token != NULL;
	snprintf(listener->token, sizeof(listener->token), "%s", token ?: "");

	/* clang-format off */
	listener->daemon = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
		0, NULL, NULL, on_request, listener,
		MHD_OPTION_LISTEN_SOCKET, own_fd,
		MHD_OPTION_CONNECTION_LIMIT, 2 * HTTP_MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, HTTP_IDLE_SECONDS,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
		MHD_OPTION_URI_LOG_CALLBACK, on_url, NULL,
		MHD_OPTION_NOTIFY_COMPLETED, on_request_end, listener,
		MHD_OPTION_END);
	/* clang-format on */
	/* Some of its failures close the socket and some don't, and a leak is the lesser harm. */
	if (!listener->daemon)
		return error_errno(err, "start the HTTP server");
	*out = MOVE(listener);
	return 0;
}

void listener_stop(struct listener *listener)
{
	if (!listener)
		return;
	listener->is_stopping = true;
	MHD_stop_daemon(listener->daemon);
	free(listener);
}
