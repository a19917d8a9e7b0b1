#include "common/moment.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "common/alloc.h"
#include "common/values.h"

#define DIGITS "0123456789"
#define MAX_TEXT_BYTES 100
#define UNIX_SECONDS_DIGITS 10
#define UNIX_MILLISECONDS_DIGITS 13
#define DAY_SECONDS 86400
#define LAST_SECOND 9000000000LL /* in the year 2255, before nanoseconds overflow */

/* What was typed. Where it leaves the day or the year open, the latest past one is meant. */
struct reading {
	struct tm fields;
	u64 fraction_ns;
	bool has_day, has_year, has_zone;
	long zone_seconds;
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t");
}

static bool parse_ago(const char *text, u64 *ns)
{
	SCOPED(free)
	char *copy = xstrdup(text + (strncasecmp(text, "now-", 4) == 0 ? 4 : *text == '-'));
	size_t length = strlen(copy);
	struct error ignored;

	if (length > 3 && strcasecmp(copy + length - 3, "ago") == 0)
		copy[length - 3] = 0;
	*ns = 0;
	for (const char *at = copy; *at;) {
		size_t number = strspn(at, DIGITS ". "), unit = strcspn(at + number, DIGITS ".");
		SCOPED(free) char *part = xasprintf("%.*s", (int)(number + unit), at);
		u64 part_ns;

		/* "1h30" could be minutes or seconds. */
		if (value_duration("", text_trim(part), at == copy ? NS_PER_S : 0, &part_ns,
				   &ignored) < 0 ||
		    __builtin_add_overflow(*ns, part_ns, ns))
			return false;
		at += number + unit;
	}
	return *copy;
}

static bool parse_unix(const char *text, u64 *unix_ns)
{
	const char *digits = text + (*text == '@');
	size_t count = strspn(digits, DIGITS);
	u64 number = strtoull(digits, NULL, 10);
	u64 ms = count == UNIX_MILLISECONDS_DIGITS ? number : number * 1000;

	*unix_ns = MIN(ms, LAST_SECOND * 1000) * NS_PER_MS;
	return count && !digits[count] &&
	       (count == UNIX_SECONDS_DIGITS || count == UNIX_MILLISECONDS_DIGITS ||
		(digits > text && count < UNIX_SECONDS_DIGITS));
}

/* Gives what follows the first of @formats that fits, and its @index; or else NULL. */
static const char *scan(const char *text, const char *const *formats, struct tm *fields,
			size_t *index)
{
	for (*index = 0; formats[*index]; ++*index) {
		struct tm tried = *fields;
		const char *rest = strptime(text, formats[*index], &tried);

		/* A format must not stop inside a number, nor take an hour for a year. */
		if (rest && !isdigit((u8)*rest) && *rest != ':' && tried.tm_year >= 70) {
			*fields = tried;
			return rest;
		}
	}
	return NULL;
}

static const char *scan_day(const char *text, struct reading *reading)
{
	static const char *const formats[] = { "%Y-%m-%d", "%Y/%m/%d",	"%Y.%m.%d", "%Y%m%d",
					       "%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d/%b/%Y",
					       "%d.%m.%Y", "%b %d",	"%d %b",    NULL };
	static const char *const words[] = { "today", "yesterday" };
	size_t index;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strncasecmp(text, words[i], strlen(words[i])) != 0)
			continue;
		reading->fields.tm_mday -= (int)i;
		timegm(&reading->fields);
		reading->has_day = reading->has_year = true;
		return text + strlen(words[i]);
	}

	const char *rest = scan(text, formats, &reading->fields, &index);

	reading->has_day = rest;
	reading->has_year = rest && strstr(formats[index], "%Y");
	return rest ?: text;
}

static const char *scan_clock(const char *text, struct reading *reading)
{
	static const char *const formats[] = { "%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S",
					       "%H:%M",	      "%H%M%S",	  NULL };
	size_t index;
	const char *rest = scan(text + (reading->has_day && *text && strchr("Tt_,", *text)),
				formats, &reading->fields, &index);

	if (!rest || !*rest || !strchr(".,", *rest) || !isdigit((u8)rest[1]))
		return rest ?: text;
	for (u64 scale = NS_PER_S / 10; isdigit((u8) * ++rest); scale /= 10)
		reading->fraction_ns += (*rest - '0') * scale;
	return rest;
}

static bool scan_zone(const char *text, struct reading *reading)
{
	struct tm zone = { 0 };
	const char *rest = NULL;

	reading->has_zone = *text;
	if (!*text || !strcasecmp(text, "z") || !strcasecmp(text, "utc") ||
	    !strcasecmp(text, "gmt"))
		return true;
	/* The local zone's names, which is how we print a moment. */
	for (int is_summer = 0; is_summer < 2; is_summer++) {
		if (strcasecmp(text, tzname[is_summer]) != 0)
			continue;
		reading->has_zone = false;
		reading->fields.tm_isdst = is_summer;
		return true;
	}
	rest = strptime(text, "%z", &zone);
	reading->zone_seconds = zone.tm_gmtoff;
	return rest && !*rest;
}

static bool is_same_reading(const struct tm *a, const struct tm *b)
{
	return a->tm_mon == b->tm_mon && a->tm_mday == b->tm_mday && a->tm_hour == b->tm_hour &&
	       a->tm_min == b->tm_min;
}

/* How many moments read so: none on February 30, and two in the hour that a clock repeats. */
static int resolve(const struct reading *reading, time_t *seconds)
{
	int count = 0;

	for (int is_summer = 0; is_summer <= !reading->has_zone; is_summer++) {
		struct tm fields = reading->fields;

		if (fields.tm_isdst >= 0 && fields.tm_isdst != is_summer)
			continue;
		fields.tm_isdst = is_summer;

		time_t found = reading->has_zone ? timegm(&fields) - reading->zone_seconds
						 : mktime(&fields);

		if (!is_same_reading(&fields, &reading->fields) || (count && found == *seconds))
			continue;
		*seconds = found;
		count++;
	}
	return count;
}

static void step_back(struct reading *reading)
{
	struct tm day = reading->fields;

	day.tm_year -= reading->has_day;
	day.tm_mday -= !reading->has_day;
	timegm(&day);
	day.tm_isdst = reading->fields.tm_isdst;
	reading->fields = day;
}

/* Takes the weekday off, and brings what `date` and web servers write into the usual order. */
static char *tidy_date(const char *text)
{
	const char *rest = strptime(text, "%a", &(struct tm){ 0 });
	char month[4], day[3], year[5];
	int clock_start = 0, clock_end = 0;

	if (rest && *rest && strchr(", ", *rest))
		text = rest + strspn(rest, ", ");
	if (sscanf(text, "%2[0-9]/%3[A-Za-z]/%4[0-9]:%n", day, month, year, &clock_start) == 3 &&
	    clock_start)
		return xasprintf("%s %s %s %s", day, month, year, text + clock_start);
	rest = strrchr(text, ' ') ?: text;
	if (sscanf(text, "%3[A-Za-z] %2[0-9] %n%*2[0-9]:%n", month, day, &clock_start,
		   &clock_end) == 2 &&
	    clock_end && strlen(rest) == strlen(" 2026") && strspn(rest + 1, DIGITS) == 4)
		return xasprintf("%s %s%s %.*s", day, month, rest, (int)(rest - text) - clock_start,
				 text + clock_start);
	return xstrdup(text);
}

/* Gives NULL, or what is wrong with @typed. */
static const char *parse_date(const char *typed, time_t now, u64 *unix_ns, bool *has_day)
{
	SCOPED(free) char *text = tidy_date(typed);
	struct reading reading = { 0 };
	time_t seconds = 0;

	tzset();
	localtime_r(&now, &reading.fields);
	reading.fields.tm_hour = reading.fields.tm_min = reading.fields.tm_sec = 0;

	const char *rest = skip_blanks(scan_clock(skip_blanks(scan_day(text, &reading)), &reading));

	*has_day = reading.has_day;
	if (!reading.has_day && strcmp(text, typed) != 0)
		return "has a weekday, but no date (write 'yesterday 14:05' or '2026-03-01 14:05')";
	reading.fields.tm_isdst = -1;
	if (rest == text || !scan_zone(rest, &reading))
		return strspn(text, DIGITS) <= 2 && strchr(text, '/')
			       ? "could have the day or the month first (write it as 2026-03-01)"
			       : "is not a time (write 90m, 14:05, '2026-03-01 14:05' or "
				 "2026-03-01T14:05:00+01:00)";

	int count = resolve(&reading, &seconds);

	if (count && seconds > now && !reading.has_year) {
		step_back(&reading);
		count = resolve(&reading, &seconds);
	}
	if (count > 1)
		return "came twice when the clocks went back (add the zone, as in +01:00)";
	if (!count || seconds < 0 || seconds > LAST_SECOND)
		return "is a day or an hour that the calendar does not have";
	*unix_ns = seconds * NS_PER_S + reading.fraction_ns;
	return NULL;
}

static const char *find_ambiguity(const char *text)
{
	const char *unit = text + strspn(text, "-" DIGITS ". ");

	if (strlen(text) == strlen("1400") && !text[strspn(text, DIGITS)])
		return "could be a year, a time of day or seconds (write 2026-01-01, 14:00 or 90s)";
	if (unit > text && *unit == 'M' && !isalpha((u8)unit[1]))
		return "could be minutes or months (write 1min or 30d)";
	return NULL;
}

int moment_parse(const char *flag, const char *text, u64 now_unix_ns, u64 *unix_ns,
		 struct error *err)
{
	SCOPED(free) char *copy = xstrdup(text);
	const char *clean = text_trim(copy);
	bool is_compact_day = strlen(clean) == strlen("20260301") && !clean[strspn(clean, DIGITS)];
	const char *fault =
		strlen(clean) > MAX_TEXT_BYTES ? "is too long for a time" : find_ambiguity(clean);
	u64 ago_ns = 0;
	bool has_day;

	if (!fault && parse_unix(clean, unix_ns))
		return 0;
	if (!fault &&
	    (strcasecmp(clean, "now") == 0 || (!is_compact_day && parse_ago(clean, &ago_ns))))
		*unix_ns = now_unix_ns - MIN(ago_ns, now_unix_ns - 1);
	else if (!fault)
		fault = parse_date(clean, (time_t)(now_unix_ns / NS_PER_S), unix_ns, &has_day);
	return fault ? error_set(err, -EINVAL, "%s: '%.100s' %s", flag, text, fault) : 0;
}

void moment_next_clock(const char *text, u64 after_unix_ns, u64 *unix_ns)
{
	SCOPED(free) char *copy = xstrdup(text);
	time_t day_later = (time_t)(after_unix_ns / NS_PER_S) + DAY_SECONDS - 1;
	bool has_day;
	u64 found;

	if (strchr(text, ':') && !parse_date(text_trim(copy), day_later, &found, &has_day) &&
	    !has_day)
		*unix_ns = found;
}

struct short_text moment_text(u64 unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct short_text out = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(out.text, sizeof(out.text), "%F %T %Z", &local);
	return out;
}
