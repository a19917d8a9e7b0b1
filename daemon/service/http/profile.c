/* /profile: a range of the store, or a comparison of two, in any format. */
#include "daemon/formats/output.h"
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

static int render(const struct store *store, const struct parameters *asked,
		  const struct profile *profile, struct spool *spool, struct error *err)
{
	SCOPED(profile) struct profile *before = NULL;

	if (asked->is_diff && query_run(store, &asked->before, &before, err) < 0)
		return error_wrap(err, "the range to compare with");

	SCOPED(view)
	struct view *view = before ? view_new_diff(before, profile, &asked->view)
				   : view_new(profile, &asked->view);
	return spool_add_view(spool, view, asked->format, "", err);
}

/* Folded stacks have no room for what is missing. */
static void add_notes(struct MHD_Response *response, const struct profile *profile)
{
	char text[MAX_NOTE_BYTES];
	const char *note;

	for (size_t i = 0; i < MAX_NOTES && (note = profile_note(profile, i)); i++) {
		text_copy_printable(text, sizeof(text), note);
		MHD_add_response_header(response, "Mixstack-Note", text);
	}
}

int route_profile(struct request *request, struct error *err)
{
	SCOPED(spool) struct spool *spool = spool_new(request->site);
	SCOPED(profile) struct profile *profile = NULL;
	struct parameters asked;

	if (parameters_read(request, PARAMETERS_OF_RESULT, &asked, err) < 0)
		return err->code;
	parameters_complete_ranges(&asked);
	if (query_run(request->site->store, &asked.query, &profile, err) < 0 ||
	    render(request->site->store, &asked, profile, spool, err) < 0)
		return err->code;

	struct MHD_Response *response = MHD_create_response_from_callback(
		spool_bytes(spool), HTTP_BLOCK_BYTES, read_spool, spool, free_spool);
	SCOPED(free)
	char *disposition =
		xasprintf("inline; filename=\"%s%s\"", event_type(asked.query.event)->name,
			  output_extension(asked.format));

	if (!response)
		return error_set(err, -ENOMEM, "there is no memory for the answer");
	spool = NULL;
	MHD_add_response_header(response, "Content-Disposition", disposition);
	add_notes(response, profile);
	request_answer(request, MHD_HTTP_OK, output_media_type(asked.format), response);
	return 0;
}
