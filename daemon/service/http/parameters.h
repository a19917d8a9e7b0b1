/* What a URL asks for. Its texts last as long as the request. */
#pragma once

#include "daemon/profile/view.h"
#include "daemon/service/http/request.h"
#include "daemon/store/query.h"

/* Each kind takes the parameters of a query too, and a result also those of a view. */
enum parameter_kind {
	PARAMETERS_OF_QUERY,
	PARAMETERS_OF_TIMELINE,
	PARAMETERS_OF_VIEW,
	PARAMETERS_OF_RESULT,
};

struct parameters {
	u64 now_unix_ns;
	struct query query;
	struct view_options view;
	const char *format;
	bool is_by_process; /* of a timeline */
	bool is_diff;
	struct query before; /* of a diff: the same filters, and the other range */
};

/* Fails with -EINVAL, and names the parameter. */
int parameters_read(const struct request *request, enum parameter_kind kind, struct parameters *out,
		    struct error *err);
/* As `mixstack query` does: a range is an hour, and one to compare with is as long as it. */
void parameters_complete_ranges(struct parameters *asked);
/* The same, and a range with no end gets now as its end. Fails with -EINVAL if it is empty. */
int parameters_close_range(struct parameters *asked, struct error *err);
