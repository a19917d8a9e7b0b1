/*
 * What each GnuTLS function is in the static binary. The server never asks for TLS, so
 * libmicrohttpd calls only the library's set-up and tear-down, and ignores their results.
 */
#define GNUTLS_E_UNIMPLEMENTED_FEATURE (-1250)

int tls_is_absent(void)
{
	return GNUTLS_E_UNIMPLEMENTED_FEATURE;
}
