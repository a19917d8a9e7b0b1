#include "daemon/store/memory/jvm_run.h"

#include "common/text.h"

#define SHORT_CONTAINER_DIGITS 12

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

json_t *jvm_run_to_json(const struct jvm_run *run)
{
	return json_pack("{ss? sI ss ss? ss? ss? sI}", "id", or_null(run->id.text), "pid",
			 (json_int_t)run->pid, "name", run->name, "main_class",
			 or_null(run->main_class), "unit", or_null(run->unit), "container",
			 or_null(run->container), "start_ms", (json_int_t)run->start_unix_ms);
}

static void take_text(const json_t *object, const char *key, char *out, size_t size)
{
	text_copy_printable(out, size, json_string_value(json_object_get(object, key)) ?: "");
}

bool jvm_run_from_json(const json_t *object, struct jvm_run *out)
{
	json_int_t pid = json_integer_value(json_object_get(object, "pid"));
	json_int_t start_ms = json_integer_value(json_object_get(object, "start_ms"));

	*out = (struct jvm_run){ .pid = pid, .start_unix_ms = start_ms };
	take_text(object, "id", out->id.text, sizeof(out->id.text));
	take_text(object, "name", out->name, sizeof(out->name));
	take_text(object, "main_class", out->main_class, sizeof(out->main_class));
	take_text(object, "unit", out->unit, sizeof(out->unit));
	take_text(object, "container", out->container, sizeof(out->container));
	return *out->id.text && pid > 0 && pid <= INT32_MAX && start_ms >= 0 &&
	       out->start_unix_ms <= INT64_MAX / NS_PER_MS;
}

struct profile_origin jvm_run_origin(const struct jvm_run *run, struct label_set *labels)
{
	*labels = (struct label_set){ { [LABEL_UNIT] = run->unit,
					[LABEL_CONTAINER] = run->container,
					[LABEL_MAIN_CLASS] = run->main_class } };
	return (struct profile_origin){ .process = run->name, .labels = labels, .pid = run->pid };
}

bool jvm_run_is_alive(const struct jvm_run *run)
{
	struct identity identity;
	struct target target;
	struct run_id id = { "" };

	target_init(&target, run->pid);
	if (target_live_thread(run->pid) && identity_read(&target, &identity))
		id = run_id_of_process(&target, &identity);
	target_close(&target);
	return run_id_is_same_process(&id, &run->id);
}

void jvm_run_write(FILE *out, const struct jvm_run *run)
{
	fprintf(out, "pid %u, %s%s%s", run->pid, run->name, *run->main_class ? " " : "",
		run->main_class);
	if (*run->container)
		fprintf(out, ", container %.*s", SHORT_CONTAINER_DIGITS, run->container);
	else if (*run->unit)
		fprintf(out, ", %s", run->unit);
}
