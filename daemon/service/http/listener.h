/* Takes the clients of one socket, and hands each request to its route. */
#pragma once

#include "daemon/service/http/request.h"

struct listener;

/* The caller keeps @socket_fd, which listens. @token is NULL for a Unix socket, and may be empty.
 */
int listener_start(int socket_fd, const char *token, struct site *site, struct listener **out,
		   struct error *err);
/* Ends its clients. Accepts NULL. */
void listener_stop(struct listener *listener);
