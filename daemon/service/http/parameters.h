/* What a URL asks for. Its texts last as long as the request. */
#pragma once

#include "daemon/profile/view.h"
#include "daemon/service/http/request.h"
#include "daemon/store/query.h"

/* Each kind takes the parameters of those before it too. */
enum parameter_kind {
	PARAMETERS_OF_QUERY,
	PARAMETERS_OF_VIEW,
	PARAMETERS_OF_RESULT,
};

struct parameters {
	u64 now_unix_ns;
	struct query query;
	struct view_options view;
	const char *format;
	bool is_diff;
	struct query before; /* of a diff: the same filters, and the other range */
};

/* Fails with -EINVAL, and names the parameter. */
int parameters_read(const struct request *request, enum parameter_kind kind, struct parameters *out,
		    struct error *err);
/* As `mixstack query` does: a range is an hour, and one to compare with is as long as it. */
void parameters_complete_ranges(struct parameters *asked);
