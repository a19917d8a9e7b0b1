#include "daemon/service/http/health.h"

#include "common/clock.h"
#include "common/lock.h"
#include "daemon/service/http/routes.h"

/* A restart of the capture, or a slow disk, is not yet a stall. */
#define STALL_WINDOWS 3
#define STALL_GRACE_NS (5 * NS_PER_S)

void health_read(struct status *status, struct health *out)
{
	const struct status_values *values = &out->values;
	LOCKED(&status->lock);

	out->values = status->values;
	out->window_age_ns = values->last_window_ns ? now_ns() - values->last_window_ns : 0;
	out->is_stalled = out->window_age_ns > STALL_WINDOWS * values->window_ns + STALL_GRACE_NS;
	/* A restart would not mend another host's server, and the store still has the windows. */
	out->is_healthy = !out->is_stalled && !*values->capture_fault && !*values->store_fault;
}

static void add_fault(json_t *faults, const char *part, const char *cause)
{
	char text[STATUS_TEXT_BYTES];

	text_copy_printable(text, sizeof(text), cause);
	if (*text)
		json_object_set_new(faults, part, json_string(text));
}

int route_health(struct request *request, struct error *err)
{
	json_t *faults = json_object();
	struct health health;

	(void)err;
	health_read(request->site->status, &health);

	SCOPED(free)
	char *stall = xasprintf("no window has been closed for %s",
				text_duration(health.window_age_ns).text);

	add_fault(faults, "capture", health.values.capture_fault);
	add_fault(faults, "windows", health.is_stalled ? stall : "");
	add_fault(faults, "store", health.values.store_fault);
	add_fault(faults, "push", health.values.push_fault);
	request_answer_json(request, health.is_healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE,
			    json_pack("{sb so sI sf}", "healthy", health.is_healthy, "faults",
				      faults, "windows", (json_int_t)health.values.windows,
				      "last_window_age_seconds",
				      (double)health.window_age_ns / NS_PER_S));
	return 0;
}
