#include "daemon/store/query.h"

#include <stdint.h>
#include <sys/sysinfo.h>

#include "common/lock.h"
#include "common/moment.h"
#include "common/values.h"
#include "daemon/store/file.h"
#include "daemon/store/sum.h"

#define MAX_NAMED_FAULTS 5
#define MAX_THREADS 4
#define FILES_PER_THREAD 32
/* Below this, nobody is surprised that a window reaches out of the range. */
#define OVERREACH_WORTH_NAMING_NS (30 * NS_PER_S)
/* A longer range that ends in the future more likely has its ends swapped. */
#define MAX_OPEN_RANGE_NS (12 * 3600ULL * NS_PER_S)
/*
 * A leak report shorter than STUB_NS is passed over for a longer one of any process. One shorter
 * than OWN_STUB_NS is passed over only for a longer one of the same process.
 */
#define STUB_NS (60 * NS_PER_S)
#define OWN_STUB_NS (5 * STUB_NS)
/* A report that ended so long before a stub began says too little about the present. */
#define MAX_STUB_GAP_NS (24 * 3600ULL * NS_PER_S)

const char *query_filter_key(enum query_filter filter)
{
	return (const char *const[]){
		"comm", "name", "unit", "container", "service", "process"
	}[filter];
}

static int add_words(struct query *query, enum query_filter filter, const char *value,
		     struct error *err)
{
	struct query_words *words = &query->filters[filter];
	const char *key = query_filter_key(filter);
	/* A name or a pattern may have commas and spaces of its own. */
	const char *separators = filter == FILTER_UNIT || filter == FILTER_CONTAINER ? ", \t" : "";
	SCOPED(free) char *copy = xstrdup(value);
	char *rest = NULL, *word = strtok_r(copy, separators, &rest);

	if (!word)
		return error_set(err, -EINVAL, "%s is empty (leave it out to take all)", key);
	for (; word; word = strtok_r(NULL, separators, &rest)) {
		if (words->count == QUERY_MAX_WORDS || strlen(word) >= QUERY_WORD_BYTES)
			return error_set(err, -EINVAL, "%s takes up to %d values of %d bytes", key,
					 QUERY_MAX_WORDS, QUERY_WORD_BYTES - 1);
		snprintf(words->items[words->count++], QUERY_WORD_BYTES, "%s", word);
	}
	return 1;
}

static int set_time(struct query *query, const char *key, const char *value, u64 now_unix_ns,
		    struct error *err)
{
	bool is_end = strcmp(key, "until") == 0;

	if (moment_parse(key, value, now_unix_ns,
			 is_end ? &query->until_unix_ns : &query->since_unix_ns, err) < 0)
		return err->code;
	if (is_end)
		query->until_text = value;
	/* At 14:05, "from 14:00 until 14:10" does not end yesterday. */
	if (query->until_text && query->until_unix_ns < query->since_unix_ns &&
	    query->since_unix_ns <= now_unix_ns) {
		u64 next_ns = 0;

		moment_next_clock(query->until_text, query->since_unix_ns, &next_ns);
		if (next_ns && next_ns < query->since_unix_ns + MAX_OPEN_RANGE_NS)
			query->until_unix_ns = next_ns;
	}
	return 1;
}

int query_set(struct query *query, const char *key, const char *value, u64 now_unix_ns,
	      struct error *err)
{
	if (strcmp(key, "event") == 0 && store_kind_named(value) != STORE_PROFILE)
		return error_set(err, -EINVAL,
				 "%s is not a profile (`mixstack query -e %s` shows it)", value,
				 value);
	if (strcmp(key, "event") == 0)
		return event_named(value, &query->event) && query->event != EVENT_OTHER
			       ? 1
			       : error_set(err, -EINVAL,
					   "there is no event '%.100s' (give cpu, leaks, offcpu, "
					   "wall, alloc, lock or ttsp; `mixstack query` also has "
					   "memory and census)",
					   value);
	if (strcmp(key, "since") == 0 || strcmp(key, "until") == 0)
		return set_time(query, key, value, now_unix_ns, err);
	if (strcmp(key, "pid") == 0)
		return value_pids(value, query->pids, &query->pid_count, QUERY_MAX_PIDS, err) ?: 1;
	for (enum query_filter filter = 0; filter < FILTER_COUNT; filter++)
		if (strcmp(key, query_filter_key(filter)) == 0)
			return add_words(query, filter, value, err);
	return 0;
}

bool query_covers(const struct query *query, const struct store_entry *entry)
{
	return entry->event == query->event && entry->end_unix_ns > query->since_unix_ns &&
	       (!query->until_unix_ns || entry->start_unix_ns < query->until_unix_ns) &&
	       (!query->report_id || entry->first == query->report_id);
}

void query_widen_to_seconds(struct query *query)
{
	query->since_unix_ns = query->since_unix_ns / NS_PER_S * NS_PER_S;
	query->until_unix_ns = (query->until_unix_ns + NS_PER_S - 1) / NS_PER_S * NS_PER_S;
}

bool query_has_filter(const struct query *query)
{
	bool has_words = false;

	for (enum query_filter filter = 0; filter < FILTER_COUNT; filter++)
		has_words |= query->filters[filter].count > 0;
	return has_words || query->pid_count;
}

bool query_can_leave_out(const struct error *err)
{
	return err->code == -EBADMSG || err->code == -EPROTONOSUPPORT || err->code == -EIO;
}

int query_check_wanted(const struct query *query, struct error *err)
{
	if (query->is_abandoned && query->is_abandoned(query->asker))
		return error_set(
			err, -ECANCELED,
			"the client has closed its side of the connection (keep it open until "
			"the answer has come)");
	return 0;
}

int query_read(const struct store *store, const struct query *query,
	       const struct store_entry *entry, struct profile **out, struct error *err)
{
	struct query any_time = *query;

	any_time.since_unix_ns = any_time.until_unix_ns = 0;

	SCOPED(sum) struct sum *sum = sum_new(&any_time, 0);

	if (sum_add(sum, store, entry, err) < 0)
		return err->code;
	*out = sum_take(sum);
	return 0;
}

/* What a query has found so far. */
struct search {
	const struct store *store;
	const struct query *query;
	struct store_listing listing;
	VEC(const struct store_entry *) found;
	pthread_mutex_t lock;
	VEC(char *) faults;
};

static void scoped_search(struct search *search)
{
	scoped_store_listing(&search->listing);
	vec_free(&search->found);
	vec_for_each(fault, &search->faults)
		free(*fault);
	vec_free(&search->faults);
}

static int fail_as_empty(const struct search *search, struct error *err)
{
	const char *event = event_type(search->query->event)->name;
	const char *path = store_path(search->store);
	u64 start_ns = UINT64_MAX, end_ns = 0;

	vec_for_each(entry, &search->listing.entries) {
		if (entry->event != search->query->event)
			continue;
		start_ns = MIN(start_ns, entry->start_unix_ns);
		end_ns = MAX(end_ns, entry->end_unix_ns);
	}
	if (search->query->report_id)
		return error_set(err, -ENODATA, "the store %.500s holds no leak report %llu", path,
				 search->query->report_id);
	if (!end_ns)
		return error_set(err, -ENODATA, "the store %.500s holds nothing of the event %s",
				 path, event);
	return error_set(
		err, -ENODATA,
		"the store %.500s holds nothing for that time (its %s data runs from %s to "
		"%s)",
		path, event, moment_text(start_ns).text, moment_text(end_ns).text);
}

/* Returns 0 if the query can go on without the file. */
static int take_fault(struct search *search, const struct error *err)
{
	if (!query_can_leave_out(err))
		return err->code;

	LOCKED(&search->lock);
	vec_push(&search->faults, xasprintf("a file is left out: %s", err->text));
	return 0;
}

static int fail_as_unreadable(const struct search *search, struct error *err)
{
	return error_set(err, -EBADMSG, "nothing from that time can be read; %s",
			 search->faults.items[0]);
}

static u64 length_ns(const struct store_entry *entry)
{
	return entry->end_unix_ns - entry->start_unix_ns;
}

/* Leaves @out NULL if the report is damaged, or is of no process that the query asks for. */
static int read_report(struct search *search, size_t index, struct profile **out, struct error *err)
{
	SCOPED(profile) struct profile *report = NULL;

	if (query_check_wanted(search->query, err) < 0)
		return err->code;
	if (query_read(search->store, search->query, search->found.items[index], &report, err) < 0)
		return take_fault(search, err);
	if (!query_has_filter(search->query) || profile_sample(report, 0))
		*out = MOVE(report);
	return 0;
}

/*
 * A process that still grows is traced again at once, so the newest report may cover only seconds.
 * Replaces such a stub, which is at @index, with an earlier report that is over twice as long.
 */
static int pass_over_stubs(struct search *search, size_t *index, struct profile **report,
			   struct error *err)
{
	const struct store_entry *newest = search->found.items[*index];
	SCOPED(free)
	char *note =
		xasprintf("the newest report, of %s from %s, covers only %s, so this is a fuller "
			  "one before it (--since picks the newest)",
			  profile_info(*report)->target, moment_text(newest->start_unix_ns).text,
			  text_duration(length_ns(newest)).text);

	for (size_t i = *index; i-- > 0;) {
		const struct store_entry *entry = search->found.items[i];
		u64 best_ns = length_ns(search->found.items[*index]);
		SCOPED(profile) struct profile *earlier = NULL;

		if (best_ns >= OWN_STUB_NS || length_ns(entry) <= 2 * best_ns ||
		    entry->end_unix_ns + MAX_STUB_GAP_NS < newest->start_unix_ns)
			continue;
		if (read_report(search, i, &earlier, err) < 0)
			return err->code;
		if (!earlier || (best_ns >= STUB_NS && strcmp(profile_info(earlier)->target,
							      profile_info(*report)->target) != 0))
			continue;
		profile_free(*report);
		*report = MOVE(earlier);
		*index = i;
		profile_add_note(*report, note);
	}
	return 0;
}

static int find_report(struct search *search, struct profile **out, struct error *err)
{
	SCOPED(profile) struct profile *report = NULL;
	size_t index = search->found.count;

	while (!report && index > 0)
		if (read_report(search, --index, &report, err) < 0)
			return err->code;
	if (!report && search->faults.count)
		return fail_as_unreadable(search, err);
	if (!report)
		return error_set(err, -ENODATA,
				 "no leak report from that time is of such a process");
	if (pass_over_stubs(search, &index, &report, err) < 0)
		return err->code;
	if (index)
		profile_add_note(report, "there are earlier leak reports (`mixstack query -e "
					 "leaks --list` shows them, and -p or --until picks one)");
	*out = MOVE(report);
	return 0;
}

static u64 shortest_period_ns(const struct search *search)
{
	struct store_summary summary;
	struct error ignored;
	u64 period_ns = 0;

	vec_for_each(entry, &search->found)
		if (query_check_wanted(search->query, &ignored) == 0 &&
		    store_read_summary(search->store, *entry, &summary, &ignored) == 0 &&
		    (!period_ns || summary.period_ns < period_ns))
			period_ns = summary.period_ns;
	return period_ns;
}

static void note_overreach(const struct query *query, struct profile *profile)
{
	u64 start_ns = profile_info(profile)->start_unix_ns;
	u64 end_ns = start_ns + profile_span_ns(profile_info(profile));

	if (start_ns + OVERREACH_WORTH_NAMING_NS >= query->since_unix_ns &&
	    (!query->until_unix_ns || end_ns <= query->until_unix_ns + OVERREACH_WORTH_NAMING_NS))
		return;

	SCOPED(free)
	char *note = xasprintf("profiles that were stored without times can't be split, so this "
			       "runs from %s to %s",
			       moment_text(start_ns).text, moment_text(end_ns).text);

	profile_add_note(profile, note);
}

/* One thread's part of the files: every @step-th from @first on. */
struct share {
	struct search *search;
	size_t first, step;
	struct sum *sum;
	pthread_t thread;
	struct error err;
	bool has_thread;
};

static void *add_share(void *context)
{
	struct share *share = context;
	struct search *search = share->search;
	struct error err;

	for (size_t i = share->first; i < search->found.count && !share->err.code; i += share->step)
		if (query_check_wanted(search->query, &err) < 0 ||
		    (sum_add(share->sum, search->store, search->found.items[i], &err) < 0 &&
		     take_fault(search, &err) < 0))
			share->err = err;
	return NULL;
}

static int add_later_holdups(struct search *search, struct sum *sum, struct error *err)
{
	const struct query *query = search->query;

	vec_for_each(entry, &search->listing.entries)
		if (query->until_unix_ns && entry->event == query->event &&
		    entry->start_unix_ns >= query->until_unix_ns &&
		    entry->start_unix_ns < query->until_unix_ns + QUERY_HOLDUP_SEARCH_NS &&
		    (query_check_wanted(query, err) < 0 ||
		     sum_add_holdups(sum, search->store, entry, err) < 0) &&
		    !query_can_leave_out(err))
			return err->code;
	return 0;
}

static int add_windows(struct search *search, struct profile **out, struct error *err)
{
	u64 period_ns = shortest_period_ns(search);
	size_t count = MIN(search->found.count / FILES_PER_THREAD + 1,
			   (size_t)MIN(get_nprocs(), MAX_THREADS));
	struct share shares[MAX_THREADS];
	SCOPED(sum) struct sum *sum = sum_new(search->query, period_ns);
	int code = 0;

	for (size_t i = 0; i < count; i++) {
		shares[i] = (struct share){ search, i, count,
					    .sum = i ? sum_new(search->query, period_ns) : sum };
		shares[i].has_thread =
			i && pthread_create(&shares[i].thread, NULL, add_share, &shares[i]) == 0;
	}
	for (struct share *share = shares; share < shares + count; share++) {
		if (share->has_thread)
			pthread_join(share->thread, NULL);
		else
			add_share(share);
		if (share->sum != sum) {
			if (!code && !share->err.code)
				sum_join(sum, share->sum);
			sum_free(share->sum);
		}
		if (share->err.code) {
			*err = share->err;
			code = err->code;
		}
	}
	if (code)
		return code;
	if (search->faults.count == search->found.count ||
	    (search->faults.count && !sum_has_windows(sum)))
		return fail_as_unreadable(search, err);
	/* The range is within a gap of a merged file. */
	if (!sum_has_windows(sum))
		return fail_as_empty(search, err);
	if (add_later_holdups(search, sum, err) < 0)
		return err->code;
	*out = sum_take(sum);
	note_overreach(search->query, *out);
	return 0;
}

static void note_faults(const struct search *search, struct profile *profile)
{
	SCOPED(free) char *total = xasprintf("%zu files are left out in all", search->faults.count);

	for (size_t i = 0; i < MIN(search->faults.count, MAX_NAMED_FAULTS); i++)
		profile_add_note(profile, search->faults.items[i]);
	if (search->faults.count > MAX_NAMED_FAULTS)
		profile_add_note(profile, total);
}

static int attempt(const struct store *store, const struct query *query, struct profile **out,
		   struct error *err)
{
	SCOPED(search)
	struct search search = { .store = store,
				 .query = query,
				 .lock = PTHREAD_MUTEX_INITIALIZER };

	if (store_list(store, &search.listing, err) < 0)
		return err->code;
	vec_for_each(entry, &search.listing.entries)
		if (query_covers(query, entry))
			vec_push(&search.found, entry);
	if (!search.found.count)
		return fail_as_empty(&search, err);
	if ((query->event == EVENT_LEAKS ? find_report : add_windows)(&search, out, err) < 0)
		return err->code;
	note_faults(&search, *out);
	return 0;
}

int query_check_range(const struct query *query, struct error *err)
{
	if (query->until_unix_ns && query->until_unix_ns <= query->since_unix_ns)
		return error_set(err, -EINVAL,
				 "the range ends at %s, which is not after its start, %s",
				 moment_text(query->until_unix_ns).text,
				 moment_text(query->since_unix_ns).text);
	return 0;
}

int query_run(const struct store *store, const struct query *query, struct profile **out,
	      struct error *err)
{
	int code = query_check_range(query, err) ?: -ENOENT;

	for (int i = 0; i < QUERY_MAX_ATTEMPTS && code == -ENOENT; i++)
		code = attempt(store, query, out, err);
	return code;
}
