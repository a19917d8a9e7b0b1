/* Posts to one Pyroscope, over a connection that is kept. It is for one thread at a time. */
#pragma once

#include "common/alloc.h"
#include "daemon/service/push/answer.h"

struct client;

/* Connects to nothing yet. @config must outlive it. No error quotes a secret. */
int client_open(const struct push_config *config, struct client **out, struct error *err);
void client_free(struct client *client);
DEFINE_SCOPED(client, struct client *, client_free)

/* The scheme, host and port, for messages. */
const char *client_server(const struct client *client);
/* Gives up soon after @stop_fd becomes readable. */
struct answer client_post(struct client *client, const u8 *body, size_t size, int stop_fd);
