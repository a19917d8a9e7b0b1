#include "daemon/profile/findings.h"

#include <string.h>

#include "common/text.h"
#include "daemon/profile/leak_identity.h"
#include "daemon/profile/pool_findings.h"

/* HotSpot pools the chunks of its arenas, and empties the pool every 5 s. */
#define ARENA_SECONDS 10.0
/* What is smaller and does not grow needs no cure. */
#define MIN_ADVISED_BYTES (1 << 20)
/* A peak has passed if it was twice what is left, and this much more. */
#define MIN_PEAK_BYTES (16 << 20)
/* The standard deviation of ages over their mean, which is 0.58 for a steady leak. */
#define MIN_AGE_SPREAD 0.1

static const char *const arena_types[] = { "JVM: Arena Chunk", NULL };
static const char *const arena_frames[] = { "Arena::", "Chunk::", "ChunkPool::", NULL };

/* All of the JIT compiler's stacks, and the one of them that held the most at any time. */
struct compilers {
	struct finding sum, highest;
};

static bool has_frame(const struct profile *profile, const struct profile_sample *sample,
		      const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		for (u32 level = 0; level < sample->depth; level++)
			if (text_starts_with(profile_frame(profile, sample->frames[level])->name,
					     *prefixes))
				return true;
	return false;
}

static bool had_peak(const struct trend *trend)
{
	u64 highest = trend_highest_bytes(trend);

	return highest / 2 >= trend->final_bytes && highest - trend->final_bytes >= MIN_PEAK_BYTES;
}

static bool is_empty(const struct finding *finding)
{
	return !finding->value && !finding->count;
}

/* A few mappings whose pages come into use, as a JVM's do while it warms up. */
static bool is_filling_in(const struct finding *finding)
{
	return finding->trend.mapped_bytes && finding->count < MIN_TELLING_SAMPLES &&
	       finding->trend.final_bytes < MIN_ADVISED_BYTES;
}

/* Files that were all mapped at about one time grow only by being read, as an index does. */
static bool is_paging_in(const struct trend *trend)
{
	if (trend->file_bytes <= trend->final_bytes / 2)
		return false;

	double final = (double)trend->final_bytes, mean_age = trend_mean_age_seconds(trend);

	return trend->age_square_sum / final <
	       mean_age * mean_age * (1 + MIN_AGE_SPREAD * MIN_AGE_SPREAD);
}

static void overrule(struct judgement *judgement, enum verdict verdict)
{
	*judgement = (struct judgement){ .verdict = verdict,
					 .mean_age_seconds = judgement->mean_age_seconds,
					 .kept_share = judgement->kept_share };
}

/* For a finding of which the censuses say nothing. */
static void correct_series(const struct profile_info *info, struct finding *finding)
{
	struct judgement *judgement = &finding->judgement;
	struct rate of_mappings =
		trend_rate_of_mappings(&finding->trend, finding->count, info->duration_ns);
	u64 running_ns = profile_running_ns(info);
	u64 tracked_ns = running_ns - MIN(info->leaks.paused_ns, running_ns);

	/* A file or shared memory joins the series only once it has been measured. */
	if (of_mappings.likely > 0 && (judgement->verdict != VERDICT_GROWING ||
				       finding->trend.file_bytes || finding->trend.shared_bytes)) {
		overrule(judgement, VERDICT_GROWING);
		judgement->rate = of_mappings;
	}
	if (judgement->verdict == VERDICT_GROWING &&
	    (is_filling_in(finding) || is_paging_in(&finding->trend)))
		overrule(judgement, VERDICT_LEVEL);
	/* A steady leak went on during the pauses. With bursts, the sizes allow for that already.
	 */
	if (tracked_ns && !info->leaks.bursts) {
		double factor = (double)running_ns / (double)tracked_ns;

		judgement->rate.likely *= factor;
		judgement->rate.high *= factor;
	}
}

/* One compilation can run for minutes, and its arenas still go when it ends. */
static bool is_compilers_work(const struct profile *profile, const struct finding *finding)
{
	/* Bursts may miss most of its chunks, which the census then finds with no stack. */
	if (finding->is_uncaught)
		return profile_info(profile)->leaks.compilation.method[0] &&
		       has_frame(profile, finding->sample, arena_types);
	return (finding->site.owner == LEAK_OF_COMPILER || finding->site.use.pool == POOL_ARENAS) &&
	       (finding->judgement.mean_age_seconds < ARENA_SECONDS ||
		(finding->trend.final_bytes >= MIN_PEAK_BYTES &&
		 has_frame(profile, finding->sample, arena_frames)));
}

static void judge(const struct profile *profile, struct finding *finding)
{
	const struct profile_info *info = profile_info(profile);
	const struct trend *trend = &finding->trend;
	struct judgement *judgement = &finding->judgement;
	bool is_peak = had_peak(trend);

	*judgement = trend_judge(trend, info->leaks.scale, info->duration_ns);
	if (trend->ruling == RULING_NONE)
		correct_series(info, finding);
	pool_findings_correct(info, finding);
	/* The censuses rule it to be growing only by the part that something keeps. */
	finding->waits_for_collection =
		trend->collectable_bytes > trend->final_bytes / 2 &&
		(trend->ruling != RULING_GROWING || finding->site.owner == LEAK_OF_JVM_POOL);
	if (finding->waits_for_collection) {
		is_peak |= judgement->verdict == VERDICT_GROWING ||
			   trend->final_bytes >= MIN_ADVISED_BYTES;
		overrule(judgement, VERDICT_TRANSIENT);
	} else if (is_compilers_work(profile, finding)) {
		is_peak |= trend->final_bytes >= MIN_PEAK_BYTES;
		overrule(judgement, VERDICT_TRANSIENT);
	}
	if (finding->site.owner == LEAK_OF_COMPILER && info->leaks.compilation.method[0])
		finding->compilation = &info->leaks.compilation;
	if (is_peak) {
		finding->peak = trend_peak(trend, info->leaks.scale, info->duration_ns);
		finding->has_cleaner = leak_identity_of(profile, finding->sample).has_cleaner;
	} else if (judgement->verdict >= VERDICT_UNDECIDED && finding->value < MIN_ADVISED_BYTES) {
		finding->site.advice = NULL;
	}
}

enum section finding_section(const struct finding *finding)
{
	enum verdict verdict = finding->judgement.verdict;

	if (verdict <= VERDICT_SUSPECT)
		return verdict == VERDICT_GROWING ? SECTION_GROWING : SECTION_SUSPECT;
	if (finding->peak.bytes)
		return SECTION_PEAK;
	return verdict == VERDICT_UNDECIDED ? SECTION_UNDECIDED : SECTION_REST;
}

static u64 ranked_peak(const struct finding *finding)
{
	return finding_section(finding) == SECTION_PEAK ? finding->peak.bytes : 0;
}

static u32 site_line(const struct finding *finding)
{
	return finding->site.frame ? finding->site.frame->line : 0;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(MIN(a->judgement.verdict, VERDICT_LEVEL), MIN(b->judgement.verdict, VERDICT_LEVEL))
		       ?: COMPARE(ranked_peak(b), ranked_peak(a)) ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->stack, b->stack) ?: COMPARE(site_line(a), site_line(b));
}

static u32 line_at(const struct profile *profile, const struct profile_sample *sample, u32 level)
{
	return level < sample->depth ? profile_frame(profile, sample->frames[level])->line : 0;
}

/* A call has the same line whether its method is interpreted, compiled or inlined. */
static int compare_lines(const void *left, const void *right, void *profile)
{
	const struct profile_sample *a = ((const struct finding *)left)->sample;
	const struct profile_sample *b = ((const struct finding *)right)->sample;
	int order = COMPARE(a->depth, b->depth);

	for (u32 level = 0; !order && level < a->depth; level++)
		order = COMPARE(line_at(profile, a, level), line_at(profile, b, level));
	return order;
}

static int compare_sites(const void *left, const void *right)
{
	return COMPARE(site_line(left), site_line(right));
}

/* A finding for each sequence of lines in @process that holds something or had a peak, by site. */
static finding_list split_by_lines(const struct view *view, const struct view_stack *stack,
				   const struct process_group *process)
{
	SCOPED(findings) finding_list samples = { 0 };
	void *profile = (void *)view->profile;
	finding_list paths = { 0 };

	for (const struct view_source *source = stack->sources; source; source = source->next) {
		const struct profile_sample *sample = source->sample;

		if (source->process != process)
			continue;
		vec_push(&samples, { .stack = stack,
				     .stack_count = 1,
				     .sample = sample,
				     .weight = view_sample_weight(view, sample),
				     .value = sample->value,
				     .count = sample->count,
				     .trend = sample->trend ? *sample->trend
							    : (struct trend){ .final_bytes = 0 } });
	}
	if (samples.count)
		qsort_r(samples.items, samples.count, sizeof(*samples.items), compare_lines,
			profile);
	for (size_t i = 0; i < samples.count;) {
		struct finding path = samples.items[i];

		while (++i < samples.count && !compare_lines(&path, &samples.items[i], profile))
			finding_add(&path, &samples.items[i]);
		if (is_empty(&path) && trend_highest_bytes(&path.trend) < VIEW_MIN_EMPTIED_BYTES)
			continue;
		path.is_uncaught = profile_is_uncaught(view->profile, path.sample);
		if (!path.is_uncaught)
			path.site = leak_site_of(view->profile, path.sample);
		/* The compiler's peak is the sum of many stacks. */
		if (!is_empty(&path) || had_peak(&path.trend) ||
		    path.site.owner == LEAK_OF_COMPILER)
			vec_push(&paths, path);
	}
	vec_sort(&paths, compare_sites);
	return paths;
}

static bool lines_differ(const struct profile *profile, const struct finding *paths, size_t count,
			 u32 level)
{
	for (size_t i = 1; i < count; i++)
		if (line_at(profile, paths[i].sample, level) !=
		    line_at(profile, paths->sample, level))
			return true;
	return false;
}

/* Gives each of @paths, which have one site, the frames where they part. */
static void find_forks(const struct profile *profile, struct finding *paths, size_t count)
{
	for (u32 level = paths->sample->depth; level-- > 0;) {
		if (!lines_differ(profile, paths, count, level))
			continue;
		for (struct finding *path = paths; path < paths + count; path++)
			if (path->fork_count < MAX_FINDING_FORKS &&
			    line_at(profile, path->sample, level))
				path->forks[path->fork_count++] =
					profile_frame(profile, path->sample->frames[level]);
	}
}

/* A leak can reach one site in so many ways that none has the samples for a verdict. Those add up.
 */
static void add_site(const struct profile *profile, struct finding *paths, size_t count,
		     finding_list *findings)
{
	struct finding sparse = { 0 };

	find_forks(profile, paths, count);
	for (const struct finding *path = paths; path < paths + count; path++) {
		if (path->trend.ruling != RULING_NONE || !trend_is_sparse(&path->trend)) {
			vec_push(findings, *path);
		} else if (!sparse.stack) {
			sparse = *path;
		} else {
			finding_add(&sparse, path);
			sparse.fork_count = 0;
		}
	}
	if (sparse.stack)
		vec_push(findings, sparse);
}

static void add_to_compilers(struct compilers *compilers, const struct finding *part)
{
	if (!compilers->sum.stack) {
		*compilers = (struct compilers){ *part, *part };
		return;
	}
	finding_add(&compilers->sum, part);
	if (trend_highest_bytes(&part->trend) > trend_highest_bytes(&compilers->highest.trend))
		compilers->highest = *part;
}

/* What is left after a peak says nothing of it, so then the stack that shows is the peak's. */
static void add_compilers(struct compilers *compilers, finding_list *findings)
{
	struct finding *sum = &compilers->sum;

	if (had_peak(&sum->trend)) {
		sum->stack = compilers->highest.stack;
		sum->sample = compilers->highest.sample;
		sum->site = compilers->highest.site;
	} else if (is_empty(sum)) {
		return;
	}
	vec_push(findings, *sum);
}

static void add_process(const struct view *view, const struct view_stack *stack,
			const struct process_group *process, finding_list *findings,
			struct compilers *compilers, finding_list *pooled)
{
	SCOPED(findings) finding_list paths = split_by_lines(view, stack, process);

	if (paths.count && paths.items->site.use.pool) {
		vec_for_each(path, &paths)
			vec_push(pooled, *path);
		return;
	}
	if (paths.count && paths.items->site.owner == LEAK_OF_COMPILER) {
		for (size_t i = 1; i < paths.count; i++)
			finding_add(paths.items, &paths.items[i]);
		add_to_compilers(compilers, paths.items);
		return;
	}
	for (size_t first = 0, end = 0; first < paths.count; first = end) {
		while (end < paths.count && !compare_sites(&paths.items[first], &paths.items[end]))
			end++;
		add_site(view->profile, &paths.items[first], end - first, findings);
	}
}

/* Each group of processes is judged alone, so verdicts are the same whatever the roots are. */
static void add_stack(const struct view *view, const struct view_stack *stack,
		      finding_list *findings, struct compilers *compilers, finding_list *pooled)
{
	for (const struct view_source *source = stack->sources; source; source = source->next) {
		const struct view_source *first = stack->sources;

		while (first->process != source->process)
			first = first->next;
		if (first == source)
			add_process(view, stack, source->process, findings, compilers, pooled);
	}
}

finding_list findings_of(const struct view *view)
{
	SCOPED(findings) finding_list pooled = { 0 };
	struct compilers compilers = { 0 };
	finding_list findings = { 0 };

	for (const struct view_stack *stack = view->stacks;
	     stack < view->stacks + view->stack_count + view->emptied_count; stack++)
		if (strcmp(view->names[stack->frames[0]], PROFILE_LOST_NAME) != 0)
			add_stack(view, stack, &findings, &compilers, &pooled);
	add_compilers(&compilers, &findings);
	pool_findings_add(view->profile, &pooled, &findings);
	vec_for_each(finding, &findings)
		judge(view->profile, finding);
	vec_sort(&findings, compare_findings);
	return findings;
}
