/* /jvms: each JVM's memory by part, and its pauses, over a range. */
#include "daemon/profile/service_name.h"
#include "daemon/service/http/parameters.h"
#include "daemon/service/http/routes.h"
#include "daemon/store/jvm_history.h"
#include "daemon/store/memory/growth_words.h"

#define MAX_LISTED_JVMS 100

/* Of each step it keeps the largest reading, so that no spike is lost, and also the ends. */
static json_t *describe_readings(const struct series *series, u64 step_ms)
{
	const struct reading *first = series->readings.items;
	const struct reading *last = first + series->readings.count - 1;
	VEC(struct reading) kept = { 0 };
	json_t *columns = json_object();

	vec_for_each(reading, &series->readings) {
		u64 *latest = kept.count > 1 ? kept.items[kept.count - 1].figures : NULL;

		if (!latest || reading == last ||
		    latest[FIGURE_UNIX_MS] / step_ms != reading->figures[FIGURE_UNIX_MS] / step_ms)
			vec_push(&kept, *reading);
		else if (reading->figures[FIGURE_RESIDENT] > latest[FIGURE_RESIDENT])
			kept.items[kept.count - 1] = *reading;
	}
	series_add_columns(columns, kept.items, kept.count);
	vec_free(&kept);
	return columns;
}

static json_t *describe_memory(const struct jvm_growth *growth, u64 step_ms)
{
	bool has_grown = growth->leader != FIGURE_COUNT;

	return json_pack("{ss? sI so so so}", "grew_most",
			 has_grown ? figure_key(growth->leader) : NULL, "growth_bytes",
			 (json_int_t)growth_of_leader(growth), "findings", growth_findings(growth),
			 "notes", growth_notes(growth), "series",
			 describe_readings(growth->series, step_ms));
}

static json_t *describe_pauses(const struct pause_group *group)
{
	return json_pack("{sI sI sI sI}", "time_ms", (json_int_t)group->unix_ms, "longest_us",
			 (json_int_t)group->longest_us, "paused_us", (json_int_t)group->paused_us,
			 "count", (json_int_t)group->count);
}

static json_t *describe_jvm(const struct jvm_story *jvm, u64 step_ms)
{
	struct label_set labels;
	struct profile_origin origin = jvm_run_origin(&jvm->run, &labels);
	SCOPED(free) char *service = service_name_of(&origin);
	json_t *object = jvm_run_to_json(&jvm->run), *pauses = json_array();

	vec_for_each(group, &jvm->pauses)
		json_array_append_new(pauses, describe_pauses(group));
	json_object_update_new(object,
			       json_pack("{ss so? so}", "service", service, "memory",
					 jvm->growth ? describe_memory(jvm->growth, step_ms) : NULL,
					 "pauses", pauses));
	return object;
}

static int describe(const struct store *store, const struct query *query, json_t **out,
		    struct error *err)
{
	SCOPED(jvm_history) struct jvm_history history = { 0 };

	if (jvm_history_read(&history, store, query, err) < 0)
		return err->code;

	size_t count = MIN(history.jvms.count, MAX_LISTED_JVMS);
	json_t *jvms = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(jvms, describe_jvm(&history.jvms.items[i], history.step_ms));
	*out = json_pack(
		"{sI sI sI so sI sb so}", "since_ms", json_ms(query->since_unix_ns), "until_ms",
		json_ms(query->until_unix_ns), "step_ms", (json_int_t)history.step_ms, "jvms", jvms,
		"unlisted_jvms", (json_int_t)(history.jvms.count - count), "lacks_pauses",
		history.lacks_pauses, "notes", json_incref(history.report.notes) ?: json_array());
	return 0;
}

int route_jvms(struct request *request, struct error *err)
{
	struct parameters asked;
	json_t *answer = NULL;
	int code = -ENOENT;

	if (parameters_read(request, PARAMETERS_OF_QUERY, &asked, err) < 0 ||
	    parameters_close_range(&asked, err) < 0)
		return err->code;
	if (asked.query.event != EVENT_CPU)
		return error_set(err, -EINVAL, "event: memory and pauses are of no event");
	request_lend_to_query(request, &asked.query);
	for (int i = 0; i < QUERY_MAX_ATTEMPTS && code == -ENOENT; i++)
		code = describe(request->site->store, &asked.query, &answer, err);
	if (code == 0)
		request_answer_json(request, MHD_HTTP_OK, answer);
	return code;
}
