/* What a leak report concludes of each stack: its verdict, whose code it is, and the usual cure. */
#pragma once

#include "common/vec.h"
#include "daemon/profile/view.h"

/* Fewer sampled blocks than this can seem to rise by chance. */
#define MIN_TELLING_SAMPLES 8

enum finding_owner {
	FINDING_OF_PROGRAM,
	FINDING_OF_JVM,
	FINDING_OF_JVM_POOL, /* which hands it on to other threads */
	FINDING_OF_COMPILER, /* the JIT's; its many small stacks make one finding */
};

struct finding {
	const struct view_stack *stack; /* the heaviest, if it has several */
	size_t stack_count;
	u64 weight, value, count; /* as in a view_stack */
	struct trend trend;
	struct judgement judgement;
	/* The application's frame that is nearest to the leaf; NULL if it is all the runtime's. */
	const struct named_frame *site;
	enum finding_owner owner;
	const char *advice; /* or NULL */
};

typedef VEC(struct finding) finding_list;

/* The growing first, then the suspects, then the rest, each by weight. Lost weight has none. */
finding_list findings_of(const struct view *view);

static inline void scoped_findings(finding_list *findings)
{
	vec_free(findings);
}
