#include "daemon/commands/values.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_VALUE 1e18
#define BUDGET_SCALE 1000
/* No dot: Go's functions and a compiler's clones have one, and keep their arguments elsewhere. */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$:~"

struct unit {
	const char *name;
	u64 scale;
};

static bool parse_scaled(const char *text, const struct unit *units, u64 bare_scale, u64 *value)
{
	const char *digits = text + strspn(text, " ");
	char *rest;
	double number = strtod(digits, &rest);
	u64 scale = 0;

	/* strtod also takes signs, exponents, hexadecimal and "inf". */
	if (rest == digits || (size_t)(rest - digits) != strspn(digits, "0123456789."))
		return false;
	rest += strspn(rest, " ");
	if (!*rest)
		scale = number == 0 ? 1 : bare_scale;
	for (const struct unit *unit = units; unit->name; unit++)
		if (strcasecmp(rest, unit->name) == 0)
			scale = unit->scale;
	if (!scale || number * (double)scale > MAX_VALUE)
		return false;
	*value = (u64)(number * (double)scale + 0.5);
	return true;
}

int value_duration(const char *flag, const char *text, u64 bare_unit_ns, u64 *ns, struct error *err)
{
	static const struct unit units[] = {
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "min", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
		{ "d", 86400 * NS_PER_S },
		{ NULL, 0 },
	};

	if (parse_scaled(text, units, bare_unit_ns, ns))
		return 0;
	return error_set(
		err, -EINVAL,
		"%s: '%s' is not a number with one unit of time (as in 500us, 10ms, 90s or 2m)",
		flag, text);
}

int value_bytes(const char *flag, const char *text, u64 *bytes, struct error *err)
{
	static const struct unit units[] = {
		{ "b", 1 },	   { "k", 1 << 10 },   { "kb", 1 << 10 },  { "kib", 1 << 10 },
		{ "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 }, { "g", 1 << 30 },
		{ "gb", 1 << 30 }, { "gib", 1 << 30 }, { NULL, 0 },
	};

	if (parse_scaled(text, units, 1, bytes))
		return 0;
	return error_set(err, -EINVAL, "%s: '%s' is not a size (write it as 4096, 64k or 1m)", flag,
			 text);
}

int value_budget(const char *text, double *share, struct error *err)
{
	static const struct unit units[] = { { "%", BUDGET_SCALE }, { 0 } };
	u64 scaled = 0;

	if (strcasecmp(text, "off") != 0 &&
	    (!parse_scaled(text, units, BUDGET_SCALE, &scaled) || scaled < BUDGET_SCALE / 10))
		return error_set(
			err, -EINVAL,
			"--budget: '%s' is no share of a core (give 0.1%% or more, or off)", text);
	*share = (double)scaled / BUDGET_SCALE / 100;
	return 0;
}

/* Gives NULL unless it is a function's name, with at most an argument's number from @lowest. */
static char *parse_function(const char *text, size_t length, u8 lowest, u8 *argument)
{
	size_t blanks = MIN(strspn(text, " "), length);
	char *name = xasprintf("%.*s", (int)(length - blanks), text + blanks);
	char *rest = name + strspn(name, NAME_CHARACTERS);
	bool has_number = rest[0] == '@' && rest[1] >= '0' + lowest && rest[1] <= '6';
	const char *end = rest + (has_number ? 2 : 0);
	bool is_valid = rest > name && !end[strspn(end, " ")];

	*argument = has_number ? rest[1] - '0' : 1;
	*rest = 0;
	if (!is_valid)
		free(MOVE(name));
	return name;
}

int value_pair(const char *text, struct pair *pair, struct error *err)
{
	const char *colon = strchr(text, ':');

	while (colon && colon[1] == ':')
		colon = strchr(colon + 2, ':');

	SCOPED(free)
	char *makes = colon ? parse_function(text, colon - text, 0, &pair->size_argument) : NULL;
	SCOPED(free)
	char *frees =
		colon ? parse_function(colon + 1, strlen(colon + 1), 1, &pair->handle_argument)
		      : NULL;

	if (!makes || !frees || strcmp(makes, frees) == 0)
		return error_set(
			err, -EINVAL,
			"--pair: '%s' is not two C or C++ functions (write pool_get:pool_put, "
			"or pool_get@2:pool_put@2 if the size and the block are second arguments)",
			text);
	pair->alloc_name = MOVE(makes);
	pair->free_name = MOVE(frees);
	return 0;
}

int value_pid(const char *text, u32 *pid, struct error *err)
{
	unsigned long long number = strtoull(text, NULL, 10);

	if (text[strspn(text, "0123456789")] || !number || number > INT32_MAX)
		return error_set(err, -EINVAL,
				 "'%s' is not a process id (`mixstack ps` lists JVMs)", text);
	*pid = number;
	return 0;
}
