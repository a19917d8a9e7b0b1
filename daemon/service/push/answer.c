#include "daemon/service/push/answer.h"

#include <jansson.h>

#include "common/alloc.h"
#include "common/text.h"

DEFINE_SCOPED(json, json_t *, json_decref)

/* Pyroscope explains each of its own errors in JSON, so @message is NULL for anyone else's. */
static enum answer_kind kind_of(long status, const char *content_type, const char *message)
{
	/* A login page says 200 to anything. */
	if (status / 100 == 2)
		return content_type && strcasestr(content_type, "html") ? ANSWER_MISDIRECTED
									: ANSWER_TAKEN;
	/* A proxy's 400, such as for plain HTTP on a TLS port, says nothing about the profile. */
	if (status == 413 || (status == 400 && message))
		return ANSWER_REFUSED;
	/* Waiting for room for one new series would hold up all those that the server has. */
	if (status == 429 && message && strstr(message, "series limit"))
		return ANSWER_REFUSED;
	if (status == 401 || status == 403 || status == 407)
		return ANSWER_DENIED;
	return status == 408 || status == 429 || status >= 500 ? ANSWER_BUSY : ANSWER_MISDIRECTED;
}

/* An error may quote the request's headers. */
static bool may_hold_secret(const struct push_config *config, const char *message)
{
	return (*config->token && strstr(message, config->token)) ||
	       (*config->password &&
		(strstr(message, config->password) || strcasestr(message, "basic ")));
}

static const char *explanation(const struct push_config *config, enum answer_kind kind, long status,
			       const char *message)
{
	if (kind == ANSWER_DENIED)
		return "check the user, password, token and tenant";
	if (kind == ANSWER_MISDIRECTED)
		return status / 100 == 3 ? "redirects are not followed, so check the URL"
					 : "that is not Pyroscope's answer, so check the URL";
	return message && !may_hold_secret(config, message) ? message : "";
}

struct answer answer_judge(const struct push_config *config, long status, const char *content_type,
			   const char *body, size_t size)
{
	SCOPED(json) json_t *error = json_loadb(body, size, 0, NULL);
	const char *message = json_is_string(json_object_get(error, "code"))
				      ? json_string_value(json_object_get(error, "message")) ?: ""
				      : NULL;
	struct answer answer = { .kind = kind_of(status, content_type, message) };
	const char *why = explanation(config, answer.kind, status, message);
	SCOPED(free) char *reason = xasprintf("HTTP %ld%s%s", status, *why ? ": " : "", why);

	text_copy_printable(answer.reason, sizeof(answer.reason), reason);
	return answer;
}
