/*
 * Keeps the static binary's look-ups of users and groups to the files in /etc. For any other source
 * in nsswitch.conf, glibc would load the host's modules, and with them a second C library of
 * another version.
 */
#include <nss.h>

#include "include/types.h"

__attribute__((constructor)) static void use_only_files(void)
{
	static const char *const databases[] = { "passwd", "group", "initgroups", "hosts",
						 "services" };

	for (size_t i = 0; i < ARRAY_SIZE(databases); i++)
		__nss_configure_lookup(databases[i], "files");
}
