#include "daemon/formats/leak_text.h"

#include "common/text.h"
#include "daemon/formats/heading.h"
#include "daemon/formats/leak_facts.h"
#include "daemon/formats/stack_text.h"
#include "daemon/profile/findings.h"

#define SHOWN_PER_SECTION 10
#define INDENT "     "
#define LINE_COLUMNS 94
/* A process that died this shortly before the end is what ended the capture. */
#define LAST_MOMENT_NS NS_PER_S

static const char *const section_titles[] = {
	[VERDICT_GROWING] = "Growing: likely leaks",
	[VERDICT_SUSPECT] = "Suspects: not proven, since frees were not watched all the time",
	[VERDICT_LEVEL] =
		"Level or transient: pools, caches, work in flight, or a leak that has stopped",
};

static enum verdict section_of(const struct finding *finding)
{
	return MIN(finding->judgement.verdict, VERDICT_LEVEL);
}

static void write_wrapped(FILE *out, const char *text)
{
	while (*text) {
		const char *space =
			strlen(text) > LINE_COLUMNS ? memrchr(text, ' ', LINE_COLUMNS) : NULL;
		int length = (int)(space ? (size_t)(space - text) : strlen(text));

		fprintf(out, INDENT "%.*s\n", length, text);
		text += length + (space != NULL);
	}
}

static void write_verdict(FILE *out, const struct judgement *judgement)
{
	fputs(verdict_name(judgement->verdict), out);
	if (judgement->verdict == VERDICT_GROWING)
		fprintf(out, " by %s/s", text_bytes((u64)judgement->bytes_per_second).text);
	if (judgement->verdict == VERDICT_SUSPECT)
		fprintf(out, " (%.0f%% of its bytes outlived their window)",
			100 * judgement->kept_share);
}

static void write_site(FILE *out, const struct finding *finding)
{
	const struct named_frame *site = finding->site;

	if (site && site->line)
		fprintf(out, INDENT "at %s (%s:%u)\n", site->name,
			*site->file ? site->file : "line", site->line);
	else if (site)
		fprintf(out, INDENT "at %s\n", site->name);
	else if (finding->owner == FINDING_OF_COMPILER && finding->stack_count > 1)
		fprintf(out,
			INDENT "in the JIT compiler: %s stacks, of which this is the heaviest\n",
			text_count(finding->stack_count).text);
	else if (finding->owner == FINDING_OF_COMPILER)
		fputs(INDENT "in the JIT compiler\n", out);
	else if (finding->owner == FINDING_OF_JVM_POOL)
		fputs(INDENT
		      "in a pool of the JVM's: the stack shows who grew it, not who holds it\n",
		      out);
	else if (finding->owner == FINDING_OF_JVM)
		fputs(INDENT "in the JVM itself, for no Java method\n", out);
}

static void write_holder(FILE *out, const struct view *view, const struct finding *finding)
{
	const struct profile_origin *origin = &view_heaviest_source(finding->stack)->origin;
	u64 lifetime_ns = finding->trend.lifetime_ns;

	if (profile_totals(view->profile).processes > 1)
		fprintf(out, INDENT "%sin %s, pid %u\n",
			finding->stack->sources->next ? "mostly " : "", origin->process,
			origin->pid);
	if (lifetime_ns && lifetime_ns + LAST_MOMENT_NS < profile_info(view->profile)->duration_ns)
		fprintf(out,
			INDENT "as it was when its process exited or hit its limit, after %s\n",
			text_duration(lifetime_ns).text);
}

static void write_finding(FILE *out, const struct view *view, const struct finding *finding,
			  size_t number)
{
	SCOPED(free) char *amount = heading_amount(view, finding->value, finding->count);

	fprintf(out, "\n%3zu. ", number);
	write_verdict(out, &finding->judgement);
	fprintf(out, ": %.1f%%, %s\n", view_percent(view, finding->weight), amount);
	write_site(out, finding);
	write_holder(out, view, finding);
	if (finding->trend.mapped_bytes)
		fprintf(out, INDENT "%s%s reserved, %s resident\n",
			finding->stack_count > 1 ? "its mappings have " : "",
			text_bytes(finding->trend.mapped_bytes).text,
			text_bytes(finding->trend.resident_bytes).text);
	if (finding->trend.unproven_bytes && finding->judgement.verdict != VERDICT_SUSPECT)
		fprintf(out, INDENT "%s of it may have been freed during a pause\n",
			text_bytes(finding->trend.unproven_bytes).text);
	if (finding->advice)
		write_wrapped(out, finding->advice);
	stack_text_write(out, view, finding->stack);
}

void leak_text_write(FILE *out, const struct view *view)
{
	SCOPED(findings) finding_list findings = findings_of(view);
	size_t shown = 0, hidden = 0, in_section = 0;
	u64 hidden_weight = 0;

	if (!findings.count || section_of(findings.items) == VERDICT_LEVEL)
		fprintf(out, "\n%s\n",
			leak_fact_blind_spot(view->profile) ?: "No stack keeps rising.");
	vec_for_each(finding, &findings) {
		if (finding == findings.items || section_of(finding) != section_of(finding - 1)) {
			fprintf(out, "\n%s\n", section_titles[section_of(finding)]);
			in_section = 0;
		}
		if (in_section++ < SHOWN_PER_SECTION) {
			write_finding(out, view, finding, ++shown);
		} else {
			hidden += finding->stack_count;
			hidden_weight += finding->weight;
		}
	}
	if (!hidden)
		return;
	fputc('\n', out);
	stack_text_write_rest(out, view, hidden, "stack", hidden_weight);
	fputs(" The html and folded formats hold them all.\n", out);
}
