#include "daemon/store/filter.h"

#include <ctype.h>
#include <strings.h>

#include "daemon/profile/pattern.h"
#include "daemon/profile/service_name.h"
#include "include/record.h"

/* Fewer digits of a container's id could as well be a part of a name. */
#define SHORT_CONTAINER_DIGITS 12

struct filter {
	const struct query *query;
	struct pattern *patterns[FILTER_COUNT][QUERY_MAX_WORDS]; /* each is made on first use */
	/* Of the kind that the user asked by. */
	enum query_filter asked;
	struct query_words rejected;
	struct error pattern_error;
};

struct filter *filter_new(const struct query *query)
{
	struct filter *filter = xcalloc(1, sizeof(*filter));

	filter->query = query;
	for (enum query_filter kind = 0; kind < FILTER_COUNT; kind++)
		if (query->filters[kind].count)
			filter->asked = kind;
	return filter;
}

void filter_free(struct filter *filter)
{
	for (enum query_filter kind = 0; kind < FILTER_COUNT; kind++)
		for (size_t i = 0; i < QUERY_MAX_WORDS; i++)
			if (filter->patterns[kind][i])
				pattern_free(filter->patterns[kind][i]);
	free(filter);
}

static bool is_unit(const char *unit, const char *wanted)
{
	return text_starts_with(unit, wanted) &&
	       (!unit[strlen(wanted)] || strcmp(unit + strlen(wanted), ".service") == 0);
}

static bool is_container(const char *id, const char *wanted)
{
	/* Kubernetes shows an id as containerd://ID. */
	const char *start = strstr(wanted, "://") ? strstr(wanted, "://") + 3 : wanted;

	return *id && strncasecmp(id, start, strlen(start)) == 0;
}

/* The caller frees it. */
static char *label_of(const struct profile_origin *origin, enum query_filter kind)
{
	const char *main_class = label_value(origin->labels, LABEL_MAIN_CLASS);

	switch (kind) {
	case FILTER_COMM:
		return xstrdup(origin->process);
	case FILTER_NAME:
		return xstrdup(*main_class ? main_class : origin->process);
	case FILTER_UNIT:
		return xstrdup(label_value(origin->labels, LABEL_UNIT));
	case FILTER_CONTAINER:
		return xstrdup(label_value(origin->labels, LABEL_CONTAINER));
	default:
		return service_name_of(origin);
	}
}

static bool name_matches(struct filter *filter, enum query_filter kind, size_t index,
			 const char *name)
{
	struct pattern **pattern = &filter->patterns[kind][index];

	*pattern = *pattern ?: pattern_new(filter->query->filters[kind].items[index]);
	return !filter->pattern_error.code &&
	       pattern_match(*pattern, name, &filter->pattern_error) > 0;
}

/* Of "42", "pid 42" or "java (pid 42)". It is 0 if @text gives none. */
static u64 pid_in(const char *text)
{
	for (const char *at = text; (at = strcasestr(at, "pid")); at++)
		if ((at == text || !isalnum((u8)at[-1])) && (at[3] == ' ' || at[3] == '=') &&
		    isdigit((u8)at[4]))
			return strtoull(at + 4, NULL, 10);
	return text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
}

/* In a graph, a class is written as com/shop/Main, and may have a method after it. */
static bool is_class_of_frame(const char *main_class, const char *frame)
{
	for (; *main_class; main_class++, frame++)
		if (*main_class != (*frame == '/' ? '.' : *frame))
			return false;
	return !*frame || *frame == '.';
}

/* A graph has roots such as [shop] and [nginx, 12 processes]. */
static bool is_name_of_root(const char *name, const char *root)
{
	return *root == '[' && text_starts_with(root + 1, name) &&
	       (strcmp(root + 1 + strlen(name), "]") == 0 ||
		text_starts_with(root + 1 + strlen(name), ", "));
}

static bool is_process(struct filter *filter, size_t index, const struct profile_origin *origin,
		       const char *service)
{
	const char *wanted = filter->query->filters[FILTER_PROCESS].items[index];
	const char *main_class = label_value(origin->labels, LABEL_MAIN_CLASS);
	const char *const names[] = { service, origin->process, main_class };

	if (pid_in(wanted))
		return pid_in(wanted) == origin->pid;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (*names[i] &&
		    (strcasestr(names[i], wanted) || is_name_of_root(names[i], wanted) ||
		     name_matches(filter, FILTER_PROCESS, index, names[i])))
			return true;
	return (*main_class && is_class_of_frame(main_class, wanted)) ||
	       is_unit(label_value(origin->labels, LABEL_UNIT), wanted) ||
	       (strlen(wanted) >= SHORT_CONTAINER_DIGITS &&
		is_container(label_value(origin->labels, LABEL_CONTAINER), wanted));
}

static bool matches(struct filter *filter, const struct profile_origin *origin,
		    enum query_filter kind, size_t index)
{
	SCOPED(free) char *label = label_of(origin, kind);
	const char *wanted = filter->query->filters[kind].items[index];

	switch (kind) {
	case FILTER_COMM:
		/* The kernel keeps only the start of a long name. */
		return strncmp(label, wanted, COMM_BYTES - 1) == 0;
	case FILTER_NAME:
		return name_matches(filter, kind, index, origin->process) ||
		       name_matches(filter, kind, index, label);
	case FILTER_UNIT:
		return is_unit(label, wanted);
	case FILTER_CONTAINER:
		return is_container(label, wanted);
	case FILTER_SERVICE:
		return strcmp(label, wanted) == 0;
	default:
		return is_process(filter, index, origin, label);
	}
}

static void remember(struct filter *filter, const struct profile_origin *origin)
{
	SCOPED(free) char *label = label_of(origin, filter->asked);
	struct query_words *words = &filter->rejected;

	for (size_t i = 0; i < words->count; i++)
		if (strncmp(words->items[i], label, QUERY_WORD_BYTES - 1) == 0)
			return;
	if (*label && words->count < QUERY_MAX_WORDS)
		snprintf(words->items[words->count++], QUERY_WORD_BYTES, "%s", label);
}

bool filter_passes(struct filter *filter, const struct profile_origin *origin)
{
	const struct query *query = filter->query;
	bool passes = !query->pid_count;

	if (!origin->process)
		return false;
	for (size_t i = 0; i < query->pid_count; i++)
		passes |= query->pids[i] == origin->pid;
	for (enum query_filter kind = 0; passes && kind < FILTER_COUNT; kind++) {
		passes = !query->filters[kind].count;
		for (size_t i = 0; !passes && i < query->filters[kind].count; i++)
			passes = matches(filter, origin, kind, i);
	}
	if (!passes)
		remember(filter, origin);
	return passes;
}

int filter_check(const struct filter *filter, struct error *err)
{
	if (filter->pattern_error.code)
		*err = filter->pattern_error;
	return filter->pattern_error.code;
}

static const char *noun_of(enum query_filter kind)
{
	return kind == FILTER_COMM ? "process" : query_filter_key(kind);
}

void filter_describe(const struct filter *filter, char *out, size_t size)
{
	const struct query *query = filter->query;
	SCOPED(file) FILE *text = fmemopen(out, size, "w");

	if (!text)
		out_of_memory();
	for (size_t i = 0; i < query->pid_count; i++)
		fprintf(text, "%s%u", i ? ", " : "pid ", query->pids[i]);
	for (enum query_filter kind = 0; kind < FILTER_COUNT; kind++) {
		for (size_t i = 0; i < query->filters[kind].count; i++) {
			if (!i)
				fprintf(text, "%s%s", ftell(text) ? ", " : "", noun_of(kind));
			fprintf(text, "%s %.100s", i ? " or" : "", query->filters[kind].items[i]);
		}
	}
}

char *filter_explain_nothing(const struct filter *filter)
{
	char *note;
	size_t size;
	FILE *text = xopen_memstream(&note, &size);

	fprintf(text, "no sample passes the filters");
	for (size_t i = 0; i < filter->rejected.count; i++) {
		if (!i)
			fprintf(text, "; that time has, by %s:", noun_of(filter->asked));
		fprintf(text, "%s %.60s", i ? "," : "", filter->rejected.items[i]);
	}
	fclose(text);
	return note;
}
