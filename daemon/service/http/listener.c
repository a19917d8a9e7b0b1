#include "daemon/service/http/listener.h"

#include <fcntl.h>
#include <malloc.h>
#include <netdb.h>
#include <sys/socket.h>

#include "common/log.h"
#include "daemon/service/http/client_limits.h"
#include "daemon/service/http/lobby.h"
#include "daemon/service/http/routes.h"

/* The rest is for connections that are being refused, or have ended and are not yet closed. */
#define MAX_OPEN_CONNECTIONS (HTTP_MAX_CONNECTIONS + 2 * HTTP_MAX_WAITING)

struct listener {
	struct MHD_Daemon *daemon;
	struct site *site;
	bool is_tcp;
	struct access access;
	struct lobby lobby;
	atomic_uint connections; /* those that were let in */
	atomic_bool is_stopping;
};

/* What is known of a connection, which carries one request. */
struct client {
	char name[NI_MAXHOST];
	const char *path; /* of its route, once that is known */
	struct lobby_place place;
	bool has_long_url;
	bool is_let_in;
};

static const struct route {
	const char *path;
	int (*answer)(struct request *request, struct error *err);
	bool is_query, is_public;
} routes[] = {
	{ "/", .answer = route_page },
	{ "/profile", route_profile, .is_query = true },
	{ "/stream", .answer = route_stream },
	{ "/timeline", route_timeline, .is_query = true },
	{ "/jvms", route_jvms, .is_query = true },
	{ "/metrics", route_metrics, .is_public = true },
	{ "/health", route_health, .is_public = true },
};

static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void name_client(struct client *client, int fd, bool is_tcp)
{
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
	struct client *client = *slot;

	/* This comes before the socket is closed (MHD_cleanup_connections() in its daemon.c). */
	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		lobby_leave(&listener->lobby, &client->place);
		listener->connections -= client->is_let_in;
		free(client);
		return;
	}

	int fd = request_fd(&(struct request){ .connection = connection });

	client = *slot = xmemdup(&(struct client){ .name = "?" }, sizeof(*client));
	name_client(client, fd, listener->is_tcp);
	lobby_enter(&listener->lobby, &client->place, fd);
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

static const struct route *find_route(const char *path)
{
	for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++)
		if (strcmp(path, route->path) == 0)
			return route;
	return NULL;
}

static int dispatch(struct listener *listener, struct request *request, const char *method,
		    const char *path, struct error *err)
{
	struct client *client = client_of(request->connection);
	const struct route *route = find_route(path);

	/* Until it is let in, a client counts as waiting, so refused ones can't crowd others out.
	 */
	if (listener->is_tcp &&
	    access_check(&listener->access, request, route && route->is_public, err) < 0)
		return err->code;
	if (slot_take(&listener->connections, HTTP_MAX_CONNECTIONS, "connections", err) < 0)
		return err->code;
	client->is_let_in = true;
	lobby_leave(&listener->lobby, &client->place);
	if (client->has_long_url)
		return error_set(err, -E2BIG, "the URL is longer than %d bytes",
				 HTTP_MAX_URL_BYTES);
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return error_set(err, -EBADRQC, "only GET and HEAD are allowed");
	if (!route)
		return error_set(
			err, -ENODATA,
			"there is no %.200s (there are /, /profile, /stream, /timeline, /jvms, "
			"/metrics and /health)",
			path);
	client->path = route->path;
	return route->is_query ? run_query(route, request, err) : route->answer(request, err);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *body, size_t *body_bytes, void **state)
{
	struct listener *listener = context;
	struct request request = { .site = listener->site,
				   .connection = connection,
				   .is_tcp = listener->is_tcp };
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

int listener_start(int socket_fd, const struct access *access, struct site *site,
		   struct listener **out, struct error *err)
{
	SCOPED(free) struct listener *listener = xcalloc(1, sizeof(*listener));
	/* libmicrohttpd closes its socket, which has to outlive a change of token or group. */
	int own_fd = fcntl(socket_fd, F_DUPFD_CLOEXEC, 0);

	if (own_fd < 0)
		return error_errno(err, "start the HTTP server");
	listener->site = site;
	listener->is_tcp = access != NULL;
	if (access)
		listener->access = *access;
	pthread_mutex_init(&listener->lobby.lock, NULL);

	/* clang-format off */
	listener->daemon = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
		0, NULL, NULL, on_request, listener,
		MHD_OPTION_LISTEN_SOCKET, own_fd,
		MHD_OPTION_CONNECTION_LIMIT, MAX_OPEN_CONNECTIONS,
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

void listener_tend(struct listener *listener)
{
	if (listener)
		lobby_tend(&listener->lobby);
}

void listener_stop(struct listener *listener)
{
	if (!listener)
		return;
	listener->is_stopping = true;
	MHD_stop_daemon(listener->daemon);
	free(listener);
}
