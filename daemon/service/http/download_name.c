#include "daemon/service/http/download_name.h"

#include <ctype.h>
#include <sys/utsname.h>
#include <time.h>

#include "daemon/formats/output.h"
#include "daemon/profile/service_name.h"

#define MAX_SUBJECT_BYTES 80

/* NULL if it has several, or none. */
static char *only_service(const struct profile *profile)
{
	SCOPED(free) char *only = NULL;
	const struct profile_sample *sample;

	for (size_t i = 0, last_pid = 0; (sample = profile_sample(profile, i)); i++) {
		if (!sample->origin.pid || sample->origin.pid == last_pid)
			continue;

		SCOPED(free) char *service = service_name_of(&sample->origin);

		if (only && strcmp(only, service) != 0)
			return NULL;
		only = only ?: MOVE(service);
		last_pid = sample->origin.pid;
	}
	return MOVE(only);
}

static struct short_text start_of(const struct profile *profile)
{
	time_t unix_s = (time_t)(profile_info(profile)->start_unix_ns / NS_PER_S);
	struct short_text start = { "" };
	struct tm local;

	if (localtime_r(&unix_s, &local))
		strftime(start.text, sizeof(start.text), "%Y%m%d-%H%M%S-%Z", &local);
	return start;
}

char *download_name(const struct profile *before, const struct profile *profile, const char *format)
{
	const struct profile_info *info = profile_info(profile);
	SCOPED(free) char *service = only_service(profile);
	struct utsname host = { 0 };

	uname(&host);

	char *name =
		xasprintf("%.*s_%s_%s_%llus%s%s%s", MAX_SUBJECT_BYTES, service ?: host.nodename,
			  event_type(info->event)->name, start_of(profile).text,
			  (profile_span_ns(info) + NS_PER_S / 2) / NS_PER_S, before ? "_vs_" : "",
			  before ? start_of(before).text : "", output_extension(format));

	for (char *at = name; *at; at++)
		if (!(isascii(*at) && isalnum((u8)*at)) && (at == name || !strchr(".-+@", *at)))
			*at = '_';
	return name;
}
