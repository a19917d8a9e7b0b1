/* What a leak report concludes of each stack: its verdict, whose code it is, and the usual cure. */
#pragma once

#include "common/vec.h"
#include "daemon/profile/view.h"

struct finding {
	const struct view_stack *stack;
	struct trend trend;
	struct judgement judgement;
	/* The application's frame that is nearest to the leaf; NULL if it is all the runtime's. */
	const struct named_frame *site;
	bool is_jvms_own;
	const char *advice; /* or NULL */
};

typedef VEC(struct finding) finding_list;

/* The growing stacks first, then the suspects, then the rest, each by weight. Lost weight has none.
 */
finding_list findings_of(const struct view *view);

static inline void scoped_findings(finding_list *findings)
{
	vec_free(findings);
}
