/* /stream: each window's folded stacks, and a blank line, as the window is stored. */
#include "common/log.h"
#include "daemon/service/http/client_limits.h"
#include "daemon/service/http/parameters.h"
#include "daemon/service/http/routes.h"
#include "daemon/service/http/spool.h"
#include "daemon/store/follower.h"

#define LOOK_AT_CLIENT_MS 250

struct stream {
	struct request request;
	struct parameters asked;
	struct follower *follower;
	struct spool *spool; /* never more than one window, so a slow client just falls behind */
};

static void stream_free(void *context)
{
	struct stream *stream = context;

	if (stream->follower)
		follower_free(stream->follower);
	spool_free(stream->spool);
	stream->request.site->streams--;
	free(stream);
}

DEFINE_SCOPED(stream, struct stream *, stream_free)

static int spool_next_window(struct stream *stream, struct error *err)
{
	SCOPED(profile) struct profile *window = NULL;
	int result = follower_next(stream->follower, LOOK_AT_CLIENT_MS, &window, err);

	if (result <= 0)
		return result;

	SCOPED(view) struct view *view = view_new(window, &stream->asked.view);
	return spool_add_view(stream->spool, view, "folded", "\n", err);
}

static ssize_t stream_read(void *context, uint64_t position, char *out, size_t size)
{
	struct stream *stream = context;
	struct error err;

	(void)position;
	while (!spool_bytes(stream->spool)) {
		if (request_is_abandoned(&stream->request))
			return MHD_CONTENT_READER_END_WITH_ERROR;
		if (spool_next_window(stream, &err) < 0) {
			log_warning("ended a stream: %s", err.text);
			return MHD_CONTENT_READER_END_WITH_ERROR;
		}
		request_restart_idle_time(&stream->request);
	}
	return spool_take(stream->spool, out, size);
}

int route_stream(struct request *request, struct error *err)
{
	if (slot_take(&request->site->streams, HTTP_MAX_STREAMS, "streams", err) < 0)
		return err->code;

	SCOPED(stream) struct stream *stream = xcalloc(1, sizeof(*stream));

	stream->request = *request;
	stream->spool = spool_new(request->site);
	if (parameters_read(request, PARAMETERS_OF_VIEW, &stream->asked, err) < 0)
		return err->code;
	if (stream->asked.query.until_unix_ns)
		return error_set(err, -EINVAL, "until: a stream has no end (use /profile)");
	if (follower_new(request->site->store, &stream->asked.query, &stream->follower, err) < 0)
		return err->code;

	struct MHD_Response *response = MHD_create_response_from_callback(
		MHD_SIZE_UNKNOWN, HTTP_BLOCK_BYTES, stream_read, stream, stream_free);

	if (!response)
		return error_set(err, -ENOMEM, "there is no memory for the answer");
	stream = NULL;
	request_answer(request, MHD_HTTP_OK, HTTP_PLAIN_TEXT, response);
	return 0;
}
