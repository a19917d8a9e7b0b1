/* Which TCP clients are answered. For the Unix socket, the kernel has decided. */
#pragma once

#include "daemon/service/http/request.h"

/* @token may be empty, and is zeroed to CONFIG_SECRET_BYTES. */
int access_check(const struct request *request, const char *token, struct error *err);
/* Whether @address, a numeric one, can only be reached from this host. */
bool access_is_loopback(const char *address);
