#include "daemon/service/http/access.h"

#include <arpa/inet.h>
#include <strings.h>

#include "daemon/service/config.h"

#define BEARER "Bearer "

/* Its time depends on nothing but the length of @given. */
static bool is_token(const char *given, const char *token)
{
	size_t length = strlen(given);
	volatile u8 difference = 0;

	if (length >= CONFIG_SECRET_BYTES)
		return false;
	for (size_t i = 0; i <= length; i++)
		difference |= given[i] ^ token[i];
	return !difference;
}

static bool has_token(const struct request *request, const char *token)
{
	const char *header = request_header(request, "Authorization");

	if (header && strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
		header += strlen(BEARER);
		return is_token(header + strspn(header, " "), token);
	}

	char *password = NULL;
	char *user = MHD_basic_auth_get_username_password(request->connection, &password);
	bool is_right = password && is_token(password, token);

	MHD_free(user);
	MHD_free(password);
	return is_right;
}

bool access_is_loopback(const char *address)
{
	struct in_addr v4;
	struct in6_addr v6;

	if (inet_pton(AF_INET, address, &v4) == 1)
		return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return inet_pton(AF_INET6, address, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

/* Any port will do, since a tunnel has its own. */
static bool names_loopback(const char *host)
{
	bool is_v6 = *host == '[';
	SCOPED(free) char *name = xstrdup(host + is_v6);

	name[strcspn(name, is_v6 ? "]" : ":")] = '\0';
	return strcasecmp(name, "localhost") == 0 || access_is_loopback(name);
}

/* A page elsewhere can't read an answer, but could keep the daemon busy. Links are harmless. */
static bool is_from_other_site(const struct request *request)
{
	return text_ends_with(request_header(request, "Sec-Fetch-Site") ?: "", "-site") &&
	       strcmp(request_header(request, "Sec-Fetch-Dest") ?: "", "document") != 0;
}

int access_check(const struct request *request, const char *token, struct error *err)
{
	if (is_from_other_site(request))
		return error_set(err, -EKEYREJECTED, "pages of other sites may only link here");
	if (*token && !has_token(request, token))
		return error_set(
			err, -ENOKEY,
			"the token is missing or wrong (send 'Authorization: Bearer TOKEN', "
			"or give it as the password)");
	/* A site can point its own name at 127.0.0.1, and its scripts then count as ours. */
	if (!*token && !names_loopback(request_header(request, "Host") ?: ""))
		return error_set(
			err, -EKEYREJECTED,
			"the Host header must be localhost or a loopback address (for other "
			"names, set a token)");
	return 0;
}
