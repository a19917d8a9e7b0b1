/* /profile: a range of the store, or a comparison of two, in any format. */
#include "daemon/formats/output.h"
#include "daemon/service/http/download_name.h"
#include "daemon/service/http/parameters.h"
#include "daemon/service/http/routes.h"
#include "daemon/service/http/spool.h"

#define MAX_NOTES 8
#define MAX_NOTE_BYTES 400

static ssize_t read_spool(void *spool, uint64_t position, char *out, size_t size)
{
	(void)position;
	return spool_take(spool, out, size);
}

static void free_spool(void *spool)
{
	spool_free(spool);
}

static int render(const struct parameters *asked, const struct profile *before,
		  const struct profile *profile, struct spool *spool, struct error *err)
{
	if (query_check_wanted(&asked->query, err) < 0)
		return err->code;

	SCOPED(view)
	struct view *view = output_view_new(asked->format, before, profile, asked->view);

	if (query_check_wanted(&asked->query, err) < 0)
		return err->code;
	return spool_add_view(spool, view, asked->format, "", err);
}

static void add_note(struct MHD_Response *response, const char *side, const char *note)
{
	SCOPED(free) char *whole = xasprintf("%s%s", side, note);
	char text[MAX_NOTE_BYTES];

	text_copy_printable(text, sizeof(text), whole);
	MHD_add_response_header(response, "Mixstack-Note", text);
}

/* Folded stacks have no room for what is missing. */
static void add_notes(struct MHD_Response *response, const char *side,
		      const struct profile *profile)
{
	struct measure measure = profile_event_type(profile).value;
	u64 lost = profile_totals(profile).lost;
	SCOPED(free) char *amount = measure_words(&measure, lost);
	SCOPED(free) char *loss = xasprintf("%s lost", amount);
	size_t room = MAX_NOTES - (lost > 0);
	const char *note;

	if (lost)
		add_note(response, side, loss);
	for (size_t i = 0; i < room && (note = profile_note(profile, i)); i++)
		add_note(response, side, note);
}

int route_profile(struct request *request, struct error *err)
{
	SCOPED(spool) struct spool *spool = spool_new(request->site);
	SCOPED(profile) struct profile *profile = NULL;
	SCOPED(profile) struct profile *before = NULL;
	struct parameters asked;

	if (parameters_read(request, PARAMETERS_OF_RESULT, &asked, err) < 0)
		return err->code;
	request_lend_to_query(request, &asked.query);
	parameters_complete_ranges(&asked);
	asked.query.keeps_times = !asked.is_diff && output_holds_times(asked.format);
	if (query_run(request->site->store, &asked.query, &profile, err) < 0)
		return err->code;
	if (asked.is_diff && query_run(request->site->store, &asked.before, &before, err) < 0)
		return error_wrap(err, "the range to compare with");
	if (render(&asked, before, profile, spool, err) < 0)
		return err->code;

	struct MHD_Response *response = MHD_create_response_from_callback(
		spool_bytes(spool), HTTP_BLOCK_BYTES, read_spool, spool, free_spool);
	SCOPED(free) char *name = download_name(before, profile, asked.format);
	SCOPED(free) char *disposition = xasprintf("inline; filename=\"%s\"", name);

	if (!response)
		return error_set(err, -ENOMEM, "there is no memory for the answer");
	spool = NULL;
	MHD_add_response_header(response, "Content-Disposition", disposition);
	if (before)
		add_notes(response, "before: ", before);
	add_notes(response, before ? "after: " : "", profile);
	request_answer(request, MHD_HTTP_OK, output_media_type(asked.format), response);
	return 0;
}
