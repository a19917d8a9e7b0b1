#include "daemon/profile/service_name.h"

#include <ctype.h>

#define UNIT_SUFFIX ".service"
#define SHORT_CONTAINER_DIGITS 12

/* NULL for a unit that is a session or a one-off command. Those are numbered, as all scopes are. */
static char *name_of_unit(const char *unit)
{
	if (!text_ends_with(unit, UNIT_SUFFIX) || text_starts_with(unit, "user@") ||
	    text_starts_with(unit, "run-"))
		return NULL;

	size_t length = strlen(unit) - strlen(UNIT_SUFFIX);
	const char *instance = strchr(unit, '@');

	/* A socket starts a numbered instance for each connection. */
	if (instance && isdigit((u8)instance[1]))
		length = instance - unit;
	return length ? xasprintf("%.*s", (int)length, unit) : NULL;
}

/* Images of quite different programs start these. */
static bool is_stock_main_class(const char *name)
{
	static const char *const stock[] = { "app.jar", "application.jar", "quarkus-run.jar",
					     "org.apache.catalina.startup.Bootstrap" };

	for (size_t i = 0; i < ARRAY_SIZE(stock); i++)
		if (strcmp(name, stock[i]) == 0)
			return true;
	return text_starts_with(name, "org.springframework.boot.loader.");
}

char *service_program_of(const struct profile_origin *origin)
{
	const char *main_class = basename(label_value(origin->labels, LABEL_MAIN_CLASS));

	if (*main_class)
		return xstrdup(main_class);
	/* Kernel threads are numbered after a slash, as in kworker/3:1. */
	return xasprintf("%.*s", (int)strcspn(origin->process, "/"), origin->process);
}

static char *name_of_program(const struct profile_origin *origin)
{
	const char *container = label_value(origin->labels, LABEL_CONTAINER);
	SCOPED(free) char *program = service_program_of(origin);

	if (*container && is_stock_main_class(program))
		return xasprintf("%s@%.*s", program, SHORT_CONTAINER_DIGITS, container);
	return MOVE(program);
}

char *service_name_of(const struct profile_origin *origin)
{
	/* A process in a container is in its runtime's unit, which says nothing about the service.
	 */
	bool is_in_container = *label_value(origin->labels, LABEL_CONTAINER);
	const char *unit = is_in_container ? "" : label_value(origin->labels, LABEL_UNIT);
	SCOPED(free) char *name = name_of_unit(unit) ?: name_of_program(origin);
	char fitted[SERVICE_NAME_BYTES];

	text_copy_printable(fitted, sizeof(fitted), *name ? name : SERVICE_OTHER);
	return xstrdup(fitted);
}
