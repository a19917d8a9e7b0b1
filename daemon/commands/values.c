#include "daemon/commands/values.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_VALUE 1e18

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

int value_pid(const char *text, u32 *pid, struct error *err)
{
	unsigned long long number = strtoull(text, NULL, 10);

	if (text[strspn(text, "0123456789")] || !number || number > INT32_MAX)
		return error_set(err, -EINVAL,
				 "'%s' is not a process id (`mixstack ps` lists JVMs)", text);
	*pid = number;
	return 0;
}
