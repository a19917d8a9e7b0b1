/* One request, and its answer. Each has a connection and a thread to itself, so it may block. */
#pragma once

#include <jansson.h>
#include <microhttpd.h>
#include <stdatomic.h>

#include "daemon/service/state/status.h"
#include "daemon/store/query.h"

#define HTTP_PLAIN_TEXT "text/plain; charset=utf-8"
#define HTTP_BLOCK_BYTES (64 << 10) /* an answer that is not in one buffer is sent in these */

/* What all requests share, whichever listener they came through. */
struct site {
	const struct store *store;
	struct status *status;
	atomic_uint queries, streams;
	atomic_ullong unsent_bytes;
};

struct request {
	struct site *site;
	struct MHD_Connection *connection;
	bool is_tcp;
	bool is_answered;
};

int request_fd(const struct request *request);
/* NULL if there is none. */
const char *request_header(const struct request *request, const char *name);
/* True too once the server is stopping. */
bool request_is_abandoned(const struct request *request);
/* Makes @query stop once the request is abandoned. */
void request_lend_to_query(const struct request *request, struct query *query);
/* Time that the daemon took is not to count as the client's idling. */
void request_restart_idle_time(const struct request *request);

/* Takes over @response, which may be NULL: the connection is then closed. */
void request_answer(struct request *request, unsigned int status, const char *media_type,
		    struct MHD_Response *response);
/* Takes over @value. */
void request_answer_json(struct request *request, unsigned int status, json_t *value);
/* Answers with the error's text, and the status that goes with its code. */
void request_refuse(struct request *request, const struct error *err);

/* Adds one to @taken, or fails with -EBUSY if that would pass @limit. */
int slot_take(atomic_uint *taken, unsigned int limit, const char *what, struct error *err);
