#include "daemon/service/http/parameters.h"

#include "common/clock.h"
#include "daemon/formats/output.h"
#include "daemon/service/http/client_limits.h"

#define COMPARE_PREFIX "compare_"
#define DEFAULT_RANGE_NS (3600 * NS_PER_S)

struct reading {
	enum parameter_kind kind;
	struct parameters *out;
	struct error *err;
	int result;
};

static int check_pattern_length(const char *key, const char *text, struct error *err)
{
	if (!*text || strlen(text) > HTTP_MAX_PATTERN_BYTES)
		return error_set(err, -EINVAL, "%s: a pattern has 1 to %d bytes", key,
				 HTTP_MAX_PATTERN_BYTES);
	return 0;
}

/* Each take_ function returns 1 if it took @key, 0 if that is none of its own, or -EINVAL. */
static int take_switch(const char *key, const char *value, bool *out, struct error *err)
{
	*out = !*value || strcmp(value, "1") == 0 || strcmp(value, "true") == 0;
	if (!*out && strcmp(value, "0") != 0 && strcmp(value, "false") != 0)
		return error_set(err, -EINVAL, "%s: '%.100s' is none of 1, true, 0 and false", key,
				 value);
	return 1;
}

static int take_view(const char *key, const char *value, struct view_options *view,
		     struct error *err)
{
	const struct {
		const char *key;
		bool *place;
	} switches[] = {
		{ "threads", &view->threads }, { "pools", &view->pools },
		{ "lines", &view->lines },     { "annotate", &view->annotate },
		{ "count", &view->count },     { "java", &view->java },
		{ "no_idle", &view->no_idle }, { "signatures", &view->signatures },
	};
	bool excludes = strcmp(key, "exclude") == 0;

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (strcmp(key, switches[i].key) == 0)
			return take_switch(key, value, switches[i].place, err);
	if (strcmp(key, "sort") == 0)
		return view_parse_sort(value, &view->by_total, err) < 0 ? error_wrap(err, "sort")
									: 1;
	if (!excludes && strcmp(key, "include") != 0)
		return 0;
	if (check_pattern_length(key, value, err) < 0)
		return err->code;
	if (view->filter_count == VIEW_MAX_FILTERS)
		return error_set(err, -EINVAL, "include and exclude can be given at most %d times",
				 VIEW_MAX_FILTERS);
	view->filters[view->filter_count++] = (struct view_filter){ value, excludes };
	return 1;
}

static int take_split(const char *value, struct parameters *out, struct error *err)
{
	out->is_by_process = strcmp(value, "process") == 0;
	if (!out->is_by_process && strcmp(value, "service") != 0)
		return error_set(err, -EINVAL, "by: '%.100s' is neither service nor process",
				 value);
	return 1;
}

static int take_report(const char *value, struct query *query, struct error *err)
{
	query->report_id = strtoull(value, NULL, 10);
	if (!query->report_id || value[strspn(value, "0123456789")])
		return error_set(err, -EINVAL, "report: '%.100s' is not the id of a leak report",
				 value);
	return 1;
}

static int take_result(const char *key, const char *value, struct parameters *out,
		       struct error *err)
{
	if (strcmp(key, "format") == 0) {
		out->format = value;
		return 1;
	}
	if (strcmp(key, "report") == 0)
		return take_report(value, &out->query, err);
	if (strcmp(key, "absolute") == 0)
		return take_switch(key, value, &out->view.absolute, err);
	if (strcmp(key, COMPARE_PREFIX "since") != 0 && strcmp(key, COMPARE_PREFIX "until") != 0)
		return 0;
	out->is_diff = true;
	if (query_set(&out->before, key + strlen(COMPARE_PREFIX), value, out->now_unix_ns, err) < 0)
		return error_wrap(err, "%s", key);
	return 1;
}

static int take(const struct reading *reading, const char *key, const char *value)
{
	struct parameters *out = reading->out;
	struct error *err = reading->err;

	if ((strcmp(key, "name") == 0 || strcmp(key, "process") == 0) &&
	    check_pattern_length(key, value, err) < 0)
		return err->code;

	int taken = query_set(&out->query, key, value, out->now_unix_ns, err);

	if (!taken && reading->kind == PARAMETERS_OF_TIMELINE && strcmp(key, "by") == 0)
		taken = take_split(value, out, err);
	if (!taken && reading->kind >= PARAMETERS_OF_VIEW)
		taken = take_view(key, value, &out->view, err);
	if (!taken && reading->kind >= PARAMETERS_OF_RESULT)
		taken = take_result(key, value, out, err);
	return taken ?: error_set(err, -EINVAL, "unknown parameter '%.100s'", key);
}

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind source, const char *key,
				    size_t key_bytes, const char *value, size_t value_bytes)
{
	struct reading *reading = context;

	(void)source;
	value = value ?: "";
	if (strlen(key) != key_bytes || strlen(value) != value_bytes)
		reading->result = error_set(reading->err, -EINVAL, "%.100s: it has a NUL", key);
	else if (*key || *value)
		reading->result = take(reading, key, value);
	return reading->result < 0 ? MHD_NO : MHD_YES;
}

int parameters_read(const struct request *request, enum parameter_kind kind, struct parameters *out,
		    struct error *err)
{
	struct reading reading = { .kind = kind, .out = out, .err = err };

	*out = (struct parameters){ .now_unix_ns = clock_ns(CLOCK_REALTIME), .format = "folded" };
	MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, on_parameter,
				    &reading);
	if (reading.result < 0)
		return reading.result;
	if (out->query.report_id && out->query.event != EVENT_LEAKS)
		return error_set(err, -EINVAL, "report: it goes with event=leaks");
	if (out->view.count && !event_type(out->query.event)->count.type)
		return error_set(err, -EINVAL, "count: %s has no counts beside its values",
				 event_type(out->query.event)->name);
	return output_check_format(out->format, out->is_diff, err);
}

void parameters_complete_ranges(struct parameters *asked)
{
	struct query *query = &asked->query;
	u64 end_ns = query->until_unix_ns ?: asked->now_unix_ns;
	u64 since_ns = asked->before.since_unix_ns, until_ns = asked->before.until_unix_ns;

	/* Leaks have no default range, since the last report is wanted however old it is. */
	if (!query->since_unix_ns && query->event != EVENT_LEAKS)
		query->since_unix_ns = end_ns - MIN(end_ns, DEFAULT_RANGE_NS);

	u64 length_ns = end_ns - MIN(end_ns, query->since_unix_ns);

	asked->before = *query;
	asked->before.since_unix_ns = since_ns ?: until_ns - MIN(until_ns, length_ns);
	asked->before.until_unix_ns = until_ns ?: since_ns + length_ns;
}

int parameters_close_range(struct parameters *asked, struct error *err)
{
	struct query *query = &asked->query;

	parameters_complete_ranges(asked);
	query->until_unix_ns = query->until_unix_ns ?: asked->now_unix_ns;
	if (query->since_unix_ns >= query->until_unix_ns)
		return error_set(err, -EINVAL, "since: the range ends before it begins");
	return 0;
}
