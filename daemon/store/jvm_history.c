#include "daemon/store/jvm_history.h"

#include "daemon/store/filter.h"
#include "daemon/store/indexed_files.h"

/* The other gaps are only of details. */
#define MISSED_PAUSES \
	(PAUSE_GAP_UNWATCHED | PAUSE_GAP_LATE | PAUSE_GAP_DROPPED | PAUSE_GAP_ONLY_COLLECTIONS)

struct builder {
	struct jvm_history *history;
	struct filter *filter;
	u64 since_ms, until_ms;
};

void scoped_jvm_history(struct jvm_history *history)
{
	vec_for_each(jvm, &history->jvms)
		vec_free(&jvm->pauses);
	vec_free(&history->jvms);
	scoped_growth_report(&history->report);
	scoped_series_set(&history->readings);
}

static struct jvm_run run_of(const struct profile_origin *origin)
{
	const struct label_set *labels = origin->labels;
	struct jvm_run run = { .pid = origin->pid };

	text_copy_printable(run.name, sizeof(run.name), origin->process);
	text_copy_printable(run.main_class, sizeof(run.main_class),
			    label_value(labels, LABEL_MAIN_CLASS));
	text_copy_printable(run.unit, sizeof(run.unit), label_value(labels, LABEL_UNIT));
	text_copy_printable(run.container, sizeof(run.container),
			    label_value(labels, LABEL_CONTAINER));
	return run;
}

/* A pid may have had several owners. NULL if there is no room for another JVM. */
static struct jvm_story *find_jvm(struct jvm_history *history, const struct profile_origin *origin,
				  u64 unix_ms)
{
	struct jvm_run run = run_of(origin);
	struct jvm_story *found = NULL;

	vec_for_each(jvm, &history->jvms)
		if (jvm->run.pid == run.pid && jvm->run.start_unix_ms <= unix_ms &&
		    (!*run.main_class || !*jvm->run.main_class ||
		     strcmp(run.main_class, jvm->run.main_class) == 0) &&
		    (!found || jvm->run.start_unix_ms > found->run.start_unix_ms))
			found = jvm;
	if (found || history->jvms.count >= JVM_HISTORY_MAX_JVMS)
		return found;
	vec_push(&history->jvms, { .run = run });
	return &history->jvms.items[history->jvms.count - 1];
}

static void add_pause(struct jvm_story *jvm, const struct pause_group *pause, u64 step_ms)
{
	if (!jvm->pauses.count ||
	    jvm->pauses.items[jvm->pauses.count - 1].unix_ms / step_ms != pause->unix_ms / step_ms)
		vec_push(&jvm->pauses, { 0 });
	pause_group_add(&jvm->pauses.items[jvm->pauses.count - 1], pause);
	pause_group_add(&jvm->all_pauses, pause);
}

static void add_process(const struct builder *builder, const struct process_index *process)
{
	struct jvm_history *history = builder->history;
	struct jvm_story *jvm = NULL;

	vec_for_each(pause, &process->pauses) {
		if (pause->unix_ms >= builder->until_ms ||
		    pause->unix_ms + pause->longest_us / 1000 < builder->since_ms)
			continue;
		jvm = jvm ?: find_jvm(history, &process->origin, pause->unix_ms);
		history->lacks_pauses |= !jvm;
		if (jvm)
			add_pause(jvm, pause, history->step_ms);
	}
}

static void add_file(struct indexed_file *file, void *context)
{
	const struct builder *builder = context;
	struct process_index *process = &file->processes;

	if (file->entry->start_unix_ns / NS_PER_MS < builder->until_ms)
		builder->history->lacks_pauses |=
			!file->seconds.rows.count || (process->pause_gaps & MISSED_PAUSES);
	while (process_index_next(process))
		if (process->pauses.count && filter_passes(builder->filter, &process->origin))
			add_process(builder, process);
}

static int add_pauses(struct jvm_history *history, const struct store *store,
		      const struct query *query, struct error *err)
{
	SCOPED(store_listing) struct store_listing listing = { 0 };
	SCOPED(filter) struct filter *filter = filter_new(query);
	struct builder builder = { history, filter, query->since_unix_ns / NS_PER_MS,
				   query->until_unix_ns / NS_PER_MS };
	struct query and_later = *query;

	and_later.event = EVENT_CPU;
	and_later.until_unix_ns += QUERY_HOLDUP_SEARCH_NS;

	int result = store_list(store, &listing, err)
			     ?: indexed_files_visit(store, &listing, &and_later, add_file, &builder,
						    err);

	history->lacks_pauses |= result > 0;
	return result < 0 ? result : filter_check(filter, err);
}

static int add_readings(struct jvm_history *history, const struct store *store,
			const struct query *query, struct error *err)
{
	struct query of_memory = *query;

	of_memory.event = EVENT_OTHER;
	if (memory_query_growth(store, &of_memory, &history->readings, &history->report, err) < 0) {
		if (err->code != -EBADMSG && err->code != -E2BIG)
			return err->code == -ENODATA ? 0 : err->code;
		text_make_printable(err->text);
		history->report.notes = json_pack("[s]", err->text);
	}
	vec_for_each(growth, &history->report.jvms)
		vec_push(&history->jvms, { growth->series->run, .growth = growth });
	return 0;
}

static s64 leading_growth(const struct jvm_story *jvm)
{
	return jvm->growth ? growth_of_leader(jvm->growth) : 0;
}

static int by_interest(const void *left, const void *right)
{
	const struct jvm_story *a = left, *b = right;

	return COMPARE(leading_growth(b), leading_growth(a))
		       ?: COMPARE(b->all_pauses.longest_us, a->all_pauses.longest_us)
				  ?: COMPARE(a->run.pid, b->run.pid);
}

int jvm_history_read(struct jvm_history *history, const struct store *store,
		     const struct query *query, struct error *err)
{
	history->step_ms = MAX(
		(query->until_unix_ns - query->since_unix_ns) / NS_PER_MS / JVM_HISTORY_STEPS, 1);
	if (add_readings(history, store, query, err) < 0 ||
	    add_pauses(history, store, query, err) < 0)
		return err->code;
	vec_sort(&history->jvms, by_interest);
	return 0;
}
