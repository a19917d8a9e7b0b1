#pragma once

#include "common/error.h"
#include "include/types.h"

/*
 * Returns a socket that listens on the numeric @address. @old_fd, unless it is -1, is one on the
 * same port that is about to be closed, and so is not to be in the way.
 */
int tcp_socket_open(const char *address, u16 port, int old_fd, struct error *err);
