#include "daemon/formats/leak_text.h"

#include "common/text.h"
#include "daemon/formats/facts/finding_facts.h"
#include "daemon/formats/facts/heading.h"
#include "daemon/formats/facts/leak_conclusion.h"
#include "daemon/formats/facts/leak_facts.h"
#include "daemon/formats/stack_text.h"
#include "daemon/profile/findings.h"

#define SHOWN_PER_SECTION 10
/* A JVM always has some stacks with a sample or two, and they would fill the report. */
#define SHOWN_SMALL_UNDECIDED 3
#define SMALL_BYTES (1 << 20)
#define INDENT "     "
#define LINE_COLUMNS 94
/* A process that died this shortly before the end is what ended the capture. */
#define LAST_MOMENT_NS NS_PER_S

static const char *const section_titles[] = {
	[SECTION_GROWING] = "Growing: likely leaks",
	[SECTION_SUSPECT] = "Suspects: not proven, since frees were not watched all the time",
	[SECTION_PEAK] = "Peaks: memory that goes again, but counts towards a limit while it lasts",
	[SECTION_UNDECIDED] = "Undecided: too little evidence",
	[SECTION_REST] =
		"Level or transient: pools, caches, work in flight, or a leak that has stopped",
};

static void write_wrapped(FILE *out, const char *indent, const char *text)
{
	while (*text) {
		const char *space =
			strlen(text) > LINE_COLUMNS ? memrchr(text, ' ', LINE_COLUMNS) : NULL;
		int length = (int)(space ? (size_t)(space - text) : strlen(text));

		fprintf(out, "%s%.*s\n", indent, length, text);
		text += length + (space != NULL);
	}
}

static void write_verdict(FILE *out, const struct finding *finding)
{
	const struct judgement *judgement = &finding->judgement;
	const struct rate *rate = &judgement->rate;
	SCOPED(free) char *peak = finding_fact_peak(finding);

	fputs(verdict_name(judgement->verdict), out);
	if (judgement->verdict == VERDICT_GROWING)
		fprintf(out, " by %s/s (%s/s to %s/s)", text_bytes((u64)rate->likely).text,
			text_bytes((u64)rate->low).text, text_bytes((u64)rate->high).text);
	else if (judgement->verdict == VERDICT_SUSPECT && finding->trend.ruling == RULING_NONE)
		fprintf(out, " (%.0f%% of its bytes were still live when tracing paused)",
			100 * judgement->kept_share);
	else if (judgement->verdict == VERDICT_SUSPECT && rate->likely >= 1)
		fprintf(out, " (perhaps %s/s)", text_bytes((u64)rate->likely).text);
	else if (rate->high >= 1)
		fprintf(out, " (up to %s/s)", text_bytes((u64)rate->high).text);
	if (peak)
		fprintf(out, ", %s", peak);
}

static void write_place(FILE *out, const char *preposition, const struct named_frame *frame)
{
	SCOPED(free) char *place = leak_fact_place(frame);

	fprintf(out, INDENT "%s %s\n", preposition, place);
}

static void write_site(FILE *out, const struct finding *finding)
{
	SCOPED(free) char *native = leak_fact_native(&finding->site);

	if (finding->site.frame)
		write_place(out, "at", finding->site.frame);
	else if (finding->site.owner == LEAK_OF_COMPILER && finding->stack_count > 1)
		fprintf(out,
			INDENT "in the JIT compiler: %s stacks, of which this is the heaviest\n",
			text_count(finding->stack_count).text);
	else if (finding->site.owner == LEAK_OF_COMPILER)
		fputs(INDENT "in the JIT compiler\n", out);
	else if (finding->site.owner == LEAK_OF_JVM_POOL)
		fprintf(out, INDENT "in %s, which all callers share\n",
			jvm_pool_name(finding->site.use.pool));
	else if (finding->site.owner == LEAK_OF_JVM)
		fputs(INDENT "in the JVM itself, with no Java method on the stack\n", out);
	if (native)
		fprintf(out, INDENT "%s\n", native);
	for (u32 i = 0; i < finding->fork_count; i++)
		write_place(out, "through", finding->forks[i]);
}

static void write_process(FILE *out, const struct finding *finding,
			  const struct process_group *process)
{
	fprintf(out, INDENT "%sin %s", finding->has_many_processes && process->pid ? "mostly " : "",
		process->service);
	if (strcmp(process->service, process->program) != 0)
		fprintf(out, " (%s)", process->program);
	if (process->pid)
		fprintf(out, ", pid %u\n", process->pid);
	else
		fprintf(out, ", %s processes\n", text_count(process->process_count).text);
}

static void write_holder(FILE *out, const struct view *view, const struct finding *finding)
{
	const struct process_group *process =
		process_groups_find(&view->processes, &finding->sample->origin);
	u64 lifetime_ns = finding->trend.lifetime_ns;

	if (process)
		write_process(out, finding, process);
	if (lifetime_ns && lifetime_ns + LAST_MOMENT_NS < profile_info(view->profile)->duration_ns)
		fprintf(out,
			INDENT
			"measured when its process exited or hit its memory limit, after %s\n",
			text_duration(lifetime_ns).text);
}

static void write_amount(FILE *out, const struct view *view, const struct finding *finding)
{
	SCOPED(free)
	char *amount = heading_amount_as(view, finding->value, finding->count,
					 finding_is_estimate(view, finding));

	if (!finding->value && !finding->count)
		fputs(": nothing is left\n", out);
	else
		fprintf(out, ": %s%.1f%%, %s\n", finding->peak.bytes ? "now " : "",
			view_percent(view, finding->weight), amount);
}

/* Who grew a pool need not be who keeps its contents, so only the JVM's own frames are shown. */
static void write_stack(FILE *out, const struct view *view, const struct finding *finding)
{
	struct view_stack stack = *finding->stack;

	if (finding->site.owner == LEAK_OF_JVM_POOL) {
		stack.depth = MIN(stack.depth, finding->site.use.jvm_depth);
		stack.frames += finding->stack->depth - stack.depth;
	}
	stack_text_write(out, view, &stack);
}

static void write_finding(FILE *out, const struct view *view, const struct finding *finding,
			  size_t number)
{
	SCOPED(remarks) remark_list remarks = finding_remarks(view, finding);
	SCOPED(free)
	char *uncaught = finding->is_uncaught ? finding_fact_uncaught(view, finding) : NULL;

	fprintf(out, "\n%3zu. ", number);
	write_verdict(out, finding);
	write_amount(out, view, finding);
	if (uncaught)
		fprintf(out, INDENT "in %s\n", uncaught);
	write_site(out, finding);
	write_holder(out, view, finding);
	if (finding->trend.mapped_bytes)
		fprintf(out, INDENT "%s%s reserved, %s resident\n",
			finding->stack_count > 1 ? "its mappings have " : "",
			text_bytes(finding->trend.mapped_bytes).text,
			text_bytes(finding->trend.resident_bytes).text);
	if (finding_doubted_bytes(finding))
		fprintf(out, INDENT "%s of it may have been freed during a pause\n",
			text_bytes(finding_doubted_bytes(finding)).text);
	vec_for_each(remark, &remarks)
		write_wrapped(out, INDENT, *remark);
	if (finding->site.advice)
		write_wrapped(out, INDENT, finding->site.advice);
	if (!uncaught)
		write_stack(out, view, finding);
}

/* How many of its section may be shown, if it is to be one of them. */
static size_t room_for(const struct finding *finding)
{
	return finding_section(finding) == SECTION_UNDECIDED &&
			       finding->judgement.doubt != DOUBT_SHORT_CAPTURE &&
			       finding->value < SMALL_BYTES
		       ? SHOWN_SMALL_UNDECIDED
		       : SHOWN_PER_SECTION;
}

void leak_text_write(FILE *out, const struct view *view)
{
	SCOPED(findings) finding_list findings = findings_of(view);
	SCOPED(conclusion) struct leak_conclusion conclusion = leak_conclude(view, &findings);
	size_t shown = 0, hidden = 0;
	u64 hidden_weight = 0;

	fputc('\n', out);
	write_wrapped(out, "", conclusion.text);
	for (enum section section = 0; section < SECTION_COUNT; section++) {
		size_t in_section = 0;

		vec_for_each(finding, &findings) {
			if (finding_section(finding) != section)
				continue;
			if (!in_section)
				fprintf(out, "\n%s\n", section_titles[section]);
			if (in_section++ < room_for(finding)) {
				write_finding(out, view, finding, ++shown);
			} else {
				hidden += finding->stack_count;
				hidden_weight += finding->weight;
			}
		}
	}
	if (!hidden)
		return;
	fputc('\n', out);
	stack_text_write_rest(out, view, hidden, "stack", hidden_weight);
	fputs(" The html and json formats hold them all.\n", out);
}
