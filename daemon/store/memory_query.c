#include "daemon/store/memory_query.h"

#include "common/clock.h"
#include "common/moment.h"
#include "daemon/store/file.h"
#include "daemon/store/filter.h"

/* They take 120 bytes each. */
#define MAX_READINGS 2000000
#define MAX_NAMED_FAULTS 5
/* So many of the newest censuses are opened to see which JVMs have one. */
#define MAX_SURVEYED_CENSUSES 200
#define MAX_NAMED_PIDS 8
/* A fuller census is shown in place of the newest if it is no older than this. */
#define SAME_INCIDENT_MS 60000

struct search {
	const struct store *store;
	const struct query *query;
	struct filter *filter;
	struct store_listing listing;
	json_t *notes;
	size_t found_count, fault_count;
};

static void scoped_search(struct search *search)
{
	filter_free(search->filter);
	scoped_store_listing(&search->listing);
}

int memory_query_read(const struct store *store, const struct store_entry *entry,
		      struct series_set *set, struct error *err)
{
	SCOPED(free) char *text = NULL;
	size_t size;

	if (store_read_text(store, entry, &text, &size, err) < 0)
		return err->code;
	return series_set_parse(set, text, size, err) < 0 ? error_wrap(err, "read %s", entry->name)
							  : 0;
}

int memory_query_read_census(const struct store *store, const struct store_entry *entry,
			     struct stored_census *out, struct error *err)
{
	SCOPED(free) char *text = NULL;
	size_t size;

	*out = (struct stored_census){ 0 };
	if (store_read_text(store, entry, &text, &size, err) < 0)
		return err->code;
	return stored_census_parse(text, size, out, err) < 0
		       ? error_wrap(err, "read %s", entry->name)
		       : 0;
}

static bool is_wanted(const struct search *search, const struct store_entry *entry,
		      enum store_kind kind)
{
	return entry->kind == kind && query_covers(search->query, entry);
}

static bool passes(const struct search *search, const struct jvm_run *run)
{
	struct label_set labels;
	struct profile_origin origin = jvm_run_origin(run, &labels);

	return filter_passes(search->filter, &origin);
}

/* Returns 0 if the query can go on without the file. */
static int take_fault(struct search *search, struct error *err)
{
	if (!query_can_leave_out(err))
		return err->code;
	text_make_printable(err->text);
	if (++search->fault_count <= MAX_NAMED_FAULTS)
		json_array_append_new(search->notes,
				      json_sprintf("a file is left out: %s", err->text));
	else if (search->fault_count == MAX_NAMED_FAULTS + 1)
		json_array_append_new(search->notes, json_string("more files are left out too"));
	return 0;
}

static int fail_as_empty(const struct search *search, enum store_kind kind, struct error *err)
{
	const char *noun = kind == STORE_CENSUS ? "census" : "memory reading";
	u64 start_ns = UINT64_MAX, end_ns = 0;
	char asked[QUERY_WORD_BYTES] = "";

	if (search->fault_count && !search->found_count)
		return error_set(err, -EBADMSG, "nothing from that time can be read; %s",
				 json_string_value(json_array_get(search->notes, 0)));
	filter_describe(search->filter, asked, sizeof(asked));
	if (search->found_count && query_has_filter(search->query))
		return error_set(err, -ENODATA, "no %s from that time is of %s%s", noun, asked,
				 search->fault_count ? ", but some files can't be read" : "");
	vec_for_each(entry, &search->listing.memory) {
		if (entry->kind != kind)
			continue;
		start_ns = MIN(start_ns, entry->start_unix_ns);
		end_ns = MAX(end_ns, entry->end_unix_ns);
	}
	if (!end_ns)
		return error_set(err, -ENODATA, "the store %.500s holds no %s (%s)",
				 store_path(search->store), noun,
				 kind == STORE_CENSUS
					 ? "with the leak watch on, the daemon takes one as a "
					   "cgroup nears its limit"
					 : "the daemon reads each JVM among its targets, unless "
					   "[memory] has period = off");
	return error_set(err, -ENODATA,
			 "the store %.500s holds no %s for that time (they run from %s to %s)",
			 store_path(search->store), noun, moment_text(start_ns).text,
			 moment_text(end_ns).text);
}

static int add_file(struct search *search, const struct store_entry *entry, struct series_set *set,
		    struct error *err)
{
	SCOPED(series_set) struct series_set all = { 0 };
	const struct query *query = search->query;

	if (query_check_wanted(query, err) < 0 ||
	    memory_query_read(search->store, entry, &all, err) < 0)
		return take_fault(search, err);
	for (const struct series *series = all.all; series; series = series->hh.next) {
		bool is_asked_for = passes(search, &series->run);

		vec_for_each(reading, &series->readings) {
			u64 unix_ns = reading->figures[FIGURE_UNIX_MS] * NS_PER_MS;

			if (unix_ns < query->since_unix_ns ||
			    unix_ns >= (query->until_unix_ns ?: UINT64_MAX))
				continue;
			search->found_count++;
			if (is_asked_for)
				series_set_add(set, &series->run, reading);
		}
	}
	if (set->reading_count > MAX_READINGS)
		return error_set(
			err, -E2BIG,
			"that time has over %s readings (give a shorter range, or a filter)",
			text_count(MAX_READINGS).text);
	return filter_check(search->filter, err);
}

static int gather_readings(struct search *search, struct series_set *set, struct error *err)
{
	scoped_series_set(set);
	json_array_clear(search->notes);
	search->found_count = search->fault_count = 0;
	if (store_list(search->store, &search->listing, err) < 0)
		return err->code;
	vec_for_each(entry, &search->listing.memory)
		if (is_wanted(search, entry, STORE_READINGS) &&
		    add_file(search, entry, set, err) < 0)
			return err->code;
	return set->all ? 0 : fail_as_empty(search, STORE_READINGS, err);
}

static void find_censuses(const struct search *search, struct growth_report *report)
{
	size_t opened = 0;

	for (size_t i = search->listing.memory.count; i-- > 0 && opened < MAX_SURVEYED_CENSUSES;) {
		const struct store_entry *entry = &search->listing.memory.items[i];
		SCOPED(stored_census) struct stored_census census = { 0 };
		struct error ignored;

		if (!is_wanted(search, entry, STORE_CENSUS))
			continue;
		opened++;
		if (memory_query_read_census(search->store, entry, &census, &ignored) < 0)
			continue;
		vec_for_each(jvm, &report->jvms)
			if (strcmp(jvm->series->run.id.text, census.cause.run.id.text) == 0)
				jvm->census_unix_ms = jvm->census_unix_ms ?: census.unix_ms;
	}
}

int memory_query_growth(const struct store *store, const struct query *query,
			struct series_set *set, struct growth_report *report, struct error *err)
{
	SCOPED(json) json_t *notes = json_array();
	SCOPED(search) struct search search = { store, query, filter_new(query), .notes = notes };
	int code = query_check_range(query, err) ?: -ENOENT;

	for (int i = 0; i < QUERY_MAX_ATTEMPTS && code == -ENOENT; i++)
		code = gather_readings(&search, set, err);
	if (code < 0)
		return code;
	growth_report_init(report, set);
	report->since_unix_ms = query->since_unix_ns / NS_PER_MS;
	report->until_unix_ms = (query->until_unix_ns ?: clock_ns(CLOCK_REALTIME)) / NS_PER_MS;
	report->notes = MOVE(notes);
	vec_for_each(jvm, &report->jvms)
		jvm->is_alive = jvm_run_is_alive(&jvm->series->run);
	find_censuses(&search, report);
	return 0;
}

/* What is known of the censuses that pass the filters, going from the newest back. */
struct choice {
	struct stored_census *best;
	u64 newest_unix_ms;
	size_t count;
	u32 other_pids[MAX_NAMED_PIDS];
	size_t other_pid_count;
};

static void note_other_pid(struct choice *choice, u32 pid)
{
	bool is_known = pid == choice->best->cause.run.pid;

	for (size_t i = 0; i < choice->other_pid_count; i++)
		is_known |= choice->other_pids[i] == pid;
	if (!is_known && choice->other_pid_count < MAX_NAMED_PIDS)
		choice->other_pids[choice->other_pid_count++] = pid;
}

/* The last census before a kill is often only begun. This swaps @census with the one it beats. */
static void consider(struct choice *choice, struct stored_census *census)
{
	struct stored_census *best = choice->best, beaten = *best;

	if (!choice->count++) {
		choice->newest_unix_ms = census->unix_ms;
	} else if (strcmp(census->cause.run.id.text, best->cause.run.id.text) != 0 ||
		   census->extent <= best->extent || best->extent >= EXTENT_BLOCKS ||
		   census->unix_ms + SAME_INCIDENT_MS < choice->newest_unix_ms) {
		note_other_pid(choice, census->cause.run.pid);
		return;
	}
	*best = *census;
	*census = beaten;
}

static void explain_choice(const struct choice *choice, json_t *notes)
{
	char pids[MAX_NAMED_PIDS * sizeof(", 4294967295")] = "";

	for (size_t i = 0, used = 0; i < choice->other_pid_count; i++)
		used += snprintf(pids + used, sizeof(pids) - used, "%s%u", i ? ", " : "",
				 choice->other_pids[i]);
	if (choice->best->unix_ms != choice->newest_unix_ms)
		json_array_append_new(
			notes, json_sprintf("the newest census, from %s, is not whole, so this is "
					    "a fuller one before it",
					    moment_text(choice->newest_unix_ms * NS_PER_MS).text));
	if (*pids)
		json_array_append_new(
			notes,
			json_sprintf("other pids have a census too, and -p picks one: %s", pids));
	if (choice->count > 1)
		json_array_append_new(
			notes, json_string("there are other censuses (`mixstack query -e census "
					   "--list` shows them, and --until picks one)"));
}

int memory_query_census(const struct store *store, const struct query *query,
			struct stored_census *out, json_t *notes, struct error *err)
{
	SCOPED(search) struct search search = { store, query, filter_new(query), .notes = notes };
	struct choice choice = { .best = out };
	size_t surveyed = 0;

	if (query_check_range(query, err) < 0 || store_list(store, &search.listing, err) < 0)
		return err->code;
	for (size_t i = search.listing.memory.count; i-- > 0 && surveyed < MAX_SURVEYED_CENSUSES;) {
		const struct store_entry *entry = &search.listing.memory.items[i];
		SCOPED(stored_census) struct stored_census census = { 0 };

		if (!is_wanted(&search, entry, STORE_CENSUS))
			continue;
		surveyed += choice.count > 0;
		if (memory_query_read_census(store, entry, &census, err) < 0) {
			if (err->code != -ENOENT && take_fault(&search, err) < 0)
				return err->code;
			continue;
		}
		search.found_count++;
		if (passes(&search, &census.cause.run))
			consider(&choice, &census);
	}
	if (filter_check(search.filter, err) < 0)
		return err->code;
	if (!choice.count)
		return fail_as_empty(&search, STORE_CENSUS, err);
	explain_choice(&choice, notes);
	return 0;
}
