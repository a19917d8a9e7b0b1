#include "daemon/service/http/tcp_socket.h"

#include <netdb.h>
#include <sys/socket.h>

#include "common/alloc.h"

DEFINE_SCOPED(addrinfo, struct addrinfo *, freeaddrinfo)

static void set_option(int fd, int option, int value)
{
	setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value));
}

static void share_port(int fd, int old_fd, bool is_shared)
{
	if (old_fd < 0)
		return;
	set_option(fd, SO_REUSEPORT, is_shared);
	set_option(old_fd, SO_REUSEPORT, is_shared);
}

int tcp_socket_open(const char *address, u16 port, int old_fd, struct error *err)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	SCOPED(addrinfo) struct addrinfo *place = NULL;
	SCOPED(free) char *service = xasprintf("%u", port);

	if (getaddrinfo(address, service, &hints, &place) != 0)
		return error_set(err, -EINVAL, "listen on '%s': it is no numeric address", address);

	SCOPED(fd) int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int result = 0;

	if (fd < 0)
		return error_errno(err, "listen on port %u of %s", port, address);
	set_option(fd, SO_REUSEADDR, true);
	/* To close the old one first would leave none if this fails. */
	share_port(fd, old_fd, true);
	if (bind(fd, place->ai_addr, place->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		result = error_errno(err, "listen on port %u of %s", port, address);
	share_port(fd, old_fd, false);
	return result < 0 ? result : MOVE_FD(fd);
}
