/* /timeline: one event over a range by service, its leak reports, and what it could be filtered by.
 */
#include "daemon/store/timeline.h"

#include "daemon/formats/json_stream.h"
#include "daemon/service/http/leak_reports.h"
#include "daemon/service/http/parameters.h"
#include "daemon/service/http/routes.h"
#include "daemon/service/http/zones.h"

#define MAX_BANDS 32
#define MAX_NAMES 200

/* A rate is in cores, threads or bytes a second, and an amount in seconds or bytes. */
struct units {
	const char *rate_name;
	double rate_scale, amount_scale;
};

static struct units units_of(enum profile_event event)
{
	if (strcmp(event_type(event)->value.unit, "bytes") == 0)
		return (struct units){ "bytes_per_second", NS_PER_S, 1 };
	return (struct units){ event == EVENT_CPU ? "cores" : "threads", 1, 1.0 / NS_PER_S };
}

static json_t *describe_point(const struct timeline_point *point, struct units units)
{
	double rate = point->amount / (double)point->sampled_ns;

	return json_pack("{sI sI sI sf sf}", "start_ms", json_ms(point->start_unix_ns), "end_ms",
			 json_ms(point->end_unix_ns), "sampled_ms", json_ms(point->sampled_ns),
			 units.rate_name, rate * units.rate_scale, "peak",
			 MAX(point->peak_rate, rate) * units.rate_scale);
}

static json_t *list_points(const struct timeline *timeline, struct units units)
{
	json_t *points = json_array();

	vec_for_each(point, &timeline->points)
		json_array_append_new(points, describe_point(point, units));
	return points;
}

static json_t *describe_total(const struct timeline *timeline, struct units units)
{
	struct timeline_point total = timeline_total(timeline);

	if (!total.sampled_ns)
		return json_null();

	json_t *object = describe_point(&total, units);

	json_object_update_new(object, json_pack("{sI sf}", "peak_ms",
						 json_ms(total.peak_unix_ns ?: total.start_unix_ns),
						 "amount", total.amount * units.amount_scale));
	return object;
}

static json_t *list_rates(const struct timeline *timeline, const struct timeline_band *band,
			  struct units units)
{
	SCOPED(free) double *amounts = xcalloc(timeline->points.count, sizeof(*amounts));
	json_t *rates = json_array();

	vec_for_each(part, &band->amounts)
		amounts[part->point] += part->amount;
	for (size_t i = 0; i < timeline->points.count; i++)
		json_array_append_new(rates,
				      json_real(amounts[i] * units.rate_scale /
						(double)timeline->points.items[i].sampled_ns));
	return rates;
}

static json_t *list_members(const struct timeline_band *band)
{
	json_t *members = json_array();

	vec_for_each(member, &band->members)
		json_array_append_new(members,
				      json_pack("{sI ss ss?}", "pid", (json_int_t)member->pid,
						"name", member->name, "main_class",
						*member->main_class ? member->main_class : NULL));
	return members;
}

static json_t *list_services(const struct timeline *timeline, struct units units)
{
	json_t *services = json_array();

	for (size_t i = 0; i < MIN(timeline->bands.count, MAX_BANDS); i++) {
		const struct tallied_name *ranked = &timeline->ranking.names.items[i];
		const struct timeline_band *band = &timeline->bands.items[ranked->id];

		json_array_append_new(services,
				      json_pack("{ss so sb sf so}", "name", band->service,
						"processes", list_members(band),
						"has_more_processes", band->has_more_members,
						"amount", ranked->weight * units.amount_scale,
						"rates", list_rates(timeline, band, units)));
	}
	return services;
}

static json_t *list_names(const struct timeline *timeline)
{
	static const char *const keys[NAMES_KIND_COUNT] = { "services", "jvms", "processes",
							    "units", "containers" };
	json_t *lists = json_object();

	for (int kind = 0; kind < NAMES_KIND_COUNT; kind++) {
		json_t *list = json_array();

		vec_for_each(tallied, &timeline->names[kind].names)
			if (json_array_size(list) < MAX_NAMES)
				json_array_append_new(list, json_string(tallied->name));
		json_object_set_new(lists, keys[kind], list);
	}
	return lists;
}

static json_t *list_events(const struct store_listing *listing, struct query query)
{
	json_t *events = json_array();

	for (query.event = 0; query.event < EVENT_OTHER; query.event++) {
		bool is_recorded = false;

		vec_for_each(entry, &listing->entries)
			is_recorded |= query_covers(&query, entry);
		if (is_recorded && query.event != EVENT_LEAKS)
			json_array_append_new(events, json_string(event_type(query.event)->name));
	}
	return events;
}

static int describe(const struct store *store, const struct parameters *asked, json_t **out,
		    struct error *err)
{
	const struct query *query = &asked->query;
	SCOPED(timeline) struct timeline timeline = { .is_by_process = asked->is_by_process };
	SCOPED(store_listing) struct store_listing listing = { 0 };
	SCOPED(json) json_t *reports = json_array();
	struct units units = units_of(query->event);

	if (store_list(store, &listing, err) < 0 ||
	    timeline_read(&timeline, store, &listing, query, err) < 0)
		return err->code;

	int unreadable = leak_reports_describe(store, &listing, query, reports, err);

	if (unreadable < 0)
		return unreadable;
	*out = json_pack("{sI sI sI so so ss ss ss so so so sO so si}", "since_ms",
			 json_ms(query->since_unix_ns), "until_ms", json_ms(query->until_unix_ns),
			 "now_ms", json_ms(asked->now_unix_ns), "zones",
			 zones_describe(query->since_unix_ns, query->until_unix_ns), "events",
			 list_events(&listing, *query), "event", event_type(query->event)->name,
			 "by", asked->is_by_process ? "process" : "service", "rate",
			 units.rate_name, "total", describe_total(&timeline, units), "points",
			 list_points(&timeline, units), "services", list_services(&timeline, units),
			 "leak_reports", reports, "names", list_names(&timeline),
			 "unreadable_files", timeline.unreadable_files + unreadable);
	return 0;
}

int route_timeline(struct request *request, struct error *err)
{
	struct parameters asked;
	json_t *answer = NULL;
	int code = -ENOENT;

	if (parameters_read(request, PARAMETERS_OF_TIMELINE, &asked, err) < 0 ||
	    parameters_close_range(&asked, err) < 0)
		return err->code;
	if (asked.query.event == EVENT_LEAKS)
		return error_set(err, -EINVAL, "event: every timeline lists the leak reports");
	request_lend_to_query(request, &asked.query);
	for (int i = 0; i < QUERY_MAX_ATTEMPTS && code == -ENOENT; i++)
		code = describe(request->site->store, &asked, &answer, err);
	if (code == 0)
		request_answer_json(request, MHD_HTTP_OK, answer);
	return code;
}
