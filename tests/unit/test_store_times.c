/* A range of seconds has the same samples, pauses and waits before and after merges. */
#include <fcntl.h>
#include <zlib.h>

#include "daemon/store/jvm_history.h"
#include "daemon/store/timeline.h"
#include "daemon/store/upkeep.h"
#include "daemon/store/window_times.h"
#include "tests/unit/support/unit.h"

#define START_NS (1700002800 * NS_PER_S) /* on the hour */
#define WINDOW_NS (10 * NS_PER_S)
#define PERIOD_NS (50 * NS_PER_MS)
#define PIDS 3

struct history {
	char path[32];
	struct store_writer *writer;
};

static int open_history(void **state)
{
	struct history *history = xcalloc(1, sizeof(*history));
	struct error err;

	*state = history;
	strcpy(history->path, "/tmp/mixstack-store-XXXXXX");
	return mkdtemp(history->path) ? writer_open(history->path, &history->writer, &err) : -1;
}

static int remove_history(void **state)
{
	SCOPED(free) struct history *history = *state;
	SCOPED(dir) DIR *folder = opendir(history->path);

	for (const struct dirent *file; (file = readdir(folder));)
		unlinkat(dirfd(folder), file->d_name, 0);
	writer_free(history->writer);
	return rmdir(history->path);
}

static u64 at(u64 second)
{
	return START_NS + second * NS_PER_S;
}

static struct profile *window_new(enum profile_event event, u64 second)
{
	struct profile *window = profile_new(event);

	*profile_info(window) = (struct profile_info){ .event = event,
						       .start_unix_ns = at(second),
						       .duration_ns = WINDOW_NS,
						       .period_ns = PERIOD_NS };
	profile_start_log(window, SAMPLE_LOG_DEFAULT_LIMIT, SAMPLE_LOG_FINEST_NS);
	return window;
}

static void add_sample(struct profile *window, u32 pid, struct timed_sample time)
{
	u32 frame = profile_add_frame(window, &(struct named_frame){ .name = "main" });
	struct label_set labels = { { [LABEL_UNIT] = pid == 1 ? "shop.service" : "cart.service" } };
	struct profile_sample sample = {
		.origin = { .process = "java", .labels = &labels, .pid = pid },
		.frames = &frame,
		.depth = 1,
		.value = time.value,
		.count = time.count,
	};

	profile_add_sample_over(window, &sample, &time, 1);
}

static void add_wait(struct profile *window, u32 pid, u64 unix_ns, u64 duration_ns)
{
	u32 frame = profile_add_frame(window, &(struct named_frame){ .name = "enter" });
	struct long_wait wait = { .unix_ns = unix_ns,
				  .duration_ns = duration_ns,
				  .is_for_lock = true,
				  .waiter = {
					  .origin = { "java", "worker", .pid = pid, .tid = pid },
					  .frames = &frame,
					  .depth = 1 } };

	profile_add_long_wait(window, &wait);
}

static void add_pause(struct profile *window, enum pause_kind kind, struct pause_source source,
		      u64 unix_ns, u64 length_ns)
{
	source.process = "java";
	pauses_add(profile_pauses(window), kind,
		   (struct pause){ .source = &source,
				   .start_unix_ns = unix_ns,
				   .span_ns = length_ns,
				   .paused_ns = length_ns });
}

static void store_window(struct history *history, struct profile *window)
{
	struct error err;

	window_times_settle(window);
	writer_add(history->writer, window, 0);
	profile_free(window);
	assert_int_equal(writer_flush(history->writer, &err), 0);
}

/* Returns how many files are left. */
static u64 merge_all(struct history *history)
{
	struct upkeep upkeep = { .max_bytes = INT64_MAX, .max_age_ns = INT64_MAX };
	struct error err;

	while (upkeep_run(&upkeep, history->writer, at(3 * 24 * 3600), UINT64_MAX, &err) > 0)
		continue;
	assert_int_equal(upkeep.damaged_count, 0);
	return upkeep.files;
}

/* A @pid of 0 takes all. NULL if nothing was recorded then. */
static struct profile *ask(struct history *history, enum profile_event event, u64 from, u64 to,
			   u32 pid)
{
	struct query query = { .event = event,
			       .since_unix_ns = at(from),
			       .until_unix_ns = at(to),
			       .pids = { pid },
			       .pid_count = pid != 0,
			       .keeps_times = true };
	struct profile *result = NULL;
	struct error err;

	if (query_run(writer_store(history->writer), &query, &result, &err) < 0 &&
	    err.code != -ENODATA)
		fail_msg("%s", err.text);
	return result;
}

#define RANDOM_SECONDS 120
#define GAP_START 40
#define GAP_END 60

struct truth {
	u64 value[RANDOM_SECONDS][PIDS + 1], count[RANDOM_SECONDS][PIDS + 1];
};

static void add_random_wait(struct profile *window, struct truth *truth)
{
	u64 offset_ns = random() % 10000 * NS_PER_MS + random() % NS_PER_MS;
	u64 span_ns = 1 + random() % MIN(WINDOW_NS - offset_ns, 2 * NS_PER_S);
	u64 begin_ns = profile_info(window)->start_unix_ns + offset_ns;
	u32 pid = 1 + random() % PIDS;

	add_sample(window, pid, (struct timed_sample){ begin_ns, span_ns, 1, .span_ns = span_ns });
	truth->count[(begin_ns - START_NS) / NS_PER_S][pid]++;
	for (u64 second = 0; second < RANDOM_SECONDS; second++)
		if (at(second + 1) > begin_ns && at(second) < begin_ns + span_ns)
			truth->value[second][pid] +=
				MIN(at(second + 1), begin_ns + span_ns) - MAX(at(second), begin_ns);
}

static void check_random_range(struct history *history, const struct truth *truth)
{
	u64 from = random() % RANDOM_SECONDS, to = from + 1 + random() % (RANDOM_SECONDS - from);
	u32 wanted = random() % (PIDS + 1);
	u64 value = 0, count = 0, recorded = 0, first = 0, end = 0;
	SCOPED(profile) struct profile *result = ask(history, EVENT_OFFCPU, from, to, wanted);

	for (u64 second = from; second < to; second++) {
		if (second >= GAP_START && second < GAP_END)
			continue;
		first = recorded++ ? first : second;
		end = second + 1;
		for (u32 pid = 1; pid <= PIDS; pid++) {
			value += !wanted || pid == wanted ? truth->value[second][pid] : 0;
			count += !wanted || pid == wanted ? truth->count[second][pid] : 0;
		}
	}
	assert_int_equal(result != NULL, recorded != 0);
	if (!result)
		return;
	assert_int_equal(profile_totals(result).value, value);
	assert_int_equal(profile_totals(result).count, count);
	assert_int_equal(profile_info(result)->start_unix_ns, at(first));
	assert_int_equal(profile_info(result)->duration_ns, recorded * NS_PER_S);
	assert_int_equal(profile_span_ns(profile_info(result)), at(end) - at(first));
}

/* Every other window has so many waits that they are pooled by the second. */
static void random_ranges_have_their_own_waits(void **state)
{
	struct truth truth = { 0 };

	srandom(1);
	for (u64 second = 0; second < RANDOM_SECONDS; second += 10) {
		if (second >= GAP_START && second < GAP_END)
			continue;

		struct profile *window = window_new(EVENT_OFFCPU, second);

		for (int left = second % 20 ? 500 : 20; left; left--)
			add_random_wait(window, &truth);
		store_window(*state, window);
	}
	for (int is_merged = 0; is_merged < 2; is_merged++) {
		if (is_merged)
			assert_int_equal(merge_all(*state), 1);
		for (int i = 0; i < 100; i++)
			check_random_range(*state, &truth);
		assert_null(ask(*state, EVENT_OFFCPU, GAP_START, GAP_END, 0));
	}
}

static void weight_with_no_time_or_a_false_one_lies_over_its_window(void **state)
{
	struct profile *window = window_new(EVENT_CPU, 10);

	store_window(*state, window_new(EVENT_CPU, 0));
	profile_add_loss(window, "the ring was full", 30, 30);
	add_sample(window, 1, (struct timed_sample){ at(7200), .value = 200 });
	add_sample(window, 1, (struct timed_sample){ at(10) - 20 * NS_PER_MS, .value = 1000 });
	store_window(*state, window);
	assert_int_equal(merge_all(*state), 1);

	SCOPED(profile) struct profile *before = ask(*state, EVENT_CPU, 0, 10, 0);
	SCOPED(profile) struct profile *first = ask(*state, EVENT_CPU, 10, 11, 0);
	SCOPED(profile) struct profile *later = ask(*state, EVENT_CPU, 15, 17, 0);

	assert_int_equal(profile_totals(before).value, 0);
	assert_null(profile_loss(before, 0));
	assert_int_equal(profile_totals(first).value, 3 + 20 + 1000);
	assert_int_equal(profile_totals(later).value, 6 + 40);
	expect_text("the reason", profile_loss(later, 0)->reason, "the ring was full");
	assert_int_equal(profile_loss(later, 0)->value, 6);
}

static void merges_drop_no_long_wait(void **state)
{
	for (u64 second = 0; second < 400; second += 10) {
		struct profile *window = window_new(EVENT_LOCK, second);

		/* The later they are, the longer. */
		for (u64 i = 0; i < 16; i++)
			add_wait(window, 1 + i % 2, at(second + i / 2), (10 + second) * NS_PER_MS);
		store_window(*state, window);
	}
	assert_int_equal(merge_all(*state), 2);

	SCOPED(profile) struct profile *both = ask(*state, EVENT_LOCK, 3, 5, 0);
	SCOPED(profile) struct profile *one = ask(*state, EVENT_LOCK, 0, 400, 2);

	assert_int_equal(profile_long_waits(both)->waits.count, 4);
	assert_int_equal(profile_long_waits(both)->dropped_ns, 0);
	assert_non_null(profile_long_wait(one, 0));
	vec_for_each(wait, &profile_long_waits(one)->waits)
		assert_int_equal(wait->waiter.origin.pid, 2);
}

static u64 paused_ms(struct history *history, enum pause_kind kind, u64 from, u64 to, u32 pid)
{
	SCOPED(profile) struct profile *result = ask(history, EVENT_CPU, from, to, pid);

	return pauses_total(profile_pauses(result), kind).paused_ns / NS_PER_MS;
}

static void pause_is_in_each_range_that_it_overlaps(void **state)
{
	struct profile *first = window_new(EVENT_CPU, 0), *last = window_new(EVENT_CPU, 20);

	for (u32 pid = 1; pid <= PIDS; pid++)
		add_sample(first, pid, (struct timed_sample){ at(1), .value = 1 });
	add_pause(first, PAUSE_SAFEPOINT, (struct pause_source){ .pid = 1 }, at(2), 7 * NS_PER_MS);
	add_pause(first, PAUSE_THROTTLE,
		  (struct pause_source){ .cgroup = "/system.slice/cart.service", .pid = 2 }, at(5),
		  40 * NS_PER_MS);
	/* It is stored two windows after it began. */
	add_pause(last, PAUSE_SAFEPOINT, (struct pause_source){ .pid = 2 }, at(8), 15 * NS_PER_S);
	store_window(*state, first);
	store_window(*state, window_new(EVENT_CPU, 10));
	store_window(*state, last);
	for (int is_merged = 0; is_merged < 2; is_merged++) {
		if (is_merged)
			assert_int_equal(merge_all(*state), 1);
		assert_int_equal(paused_ms(*state, PAUSE_SAFEPOINT, 0, 30, 0), 15007);
		assert_int_equal(paused_ms(*state, PAUSE_SAFEPOINT, 0, 30, 1), 7);
		assert_int_equal(paused_ms(*state, PAUSE_SAFEPOINT, 2, 3, 0), 7);
		assert_int_equal(paused_ms(*state, PAUSE_SAFEPOINT, 3, 8, 0), 0);
		assert_int_equal(paused_ms(*state, PAUSE_SAFEPOINT, 8, 9, 0), 15000);
		assert_int_equal(paused_ms(*state, PAUSE_SAFEPOINT, 23, 30, 0), 0);
		assert_int_equal(paused_ms(*state, PAUSE_THROTTLE, 5, 6, 1), 0);
		assert_int_equal(paused_ms(*state, PAUSE_THROTTLE, 5, 6, 2), 40);
		assert_int_equal(paused_ms(*state, PAUSE_THROTTLE, 5, 6, 3), 40);
		assert_int_equal(paused_ms(*state, PAUSE_THROTTLE, 0, 30, 1), 0);
		assert_int_equal(paused_ms(*state, PAUSE_THROTTLE, 0, 30, 3), 40);
		assert_int_equal(paused_ms(*state, PAUSE_THROTTLE, 6, 9, 0), 0);
	}
}

/* With a right checksum, whatever is accepted has to be safe to tally. */
TEST(changed_index_is_refused_or_in_order)
{
	SCOPED(profile) struct profile *window = window_new(EVENT_CPU, 0);
	SCOPED(seconds) struct seconds seconds = { 0 }, found = { 0 };
	struct error err;
	size_t size;

	add_sample(window, 1, (struct timed_sample){ at(2), 90, .span_ns = 5 * NS_PER_S });
	seconds_add_window(&seconds, profile_info(window));
	seconds_describe(&seconds, window);

	SCOPED(free) u8 *bytes = seconds_encode(&seconds, &size);

	assert_int_equal(seconds_decode(bytes, size, &found, &err), 0);
	assert_int_equal(found.rows.items[6].value, 18);
	srandom(2);
	for (int i = 0; i < 5000; i++) {
		SCOPED(free) u8 *changed = xmemdup(bytes, size);
		u64 total = 0;

		assert_int_equal(seconds_decode(bytes, i % size, &found, &err), -EBADMSG);
		changed[random() % size] ^= 1 + random() % 255;
		assert_int_equal(seconds_decode(changed, size, &found, &err), -EBADMSG);
		memcpy(changed + size - 4, &(u32){ crc32(0, changed, size - 4) }, 4);
		if (seconds_decode(changed, size, &found, &err) < 0)
			continue;
		seconds_describe(&found, window);
		vec_for_each(row, &found.rows)
			total += row->value;
		assert_int_equal(total, 90);
	}
}

static struct query range_of(enum profile_event event, u64 from, u64 to)
{
	return (struct query){ .event = event, .since_unix_ns = at(from), .until_unix_ns = at(to) };
}

/* A @service of NULL takes all. */
static u64 timeline_amount(struct history *history, struct query query, const char *service)
{
	const struct store *store = writer_store(history->writer);
	SCOPED(store_listing) struct store_listing listing = { 0 };
	SCOPED(timeline) struct timeline timeline = { 0 };
	struct error err;
	double amount = 0;

	assert_int_equal(store_list(store, &listing, &err), 0);
	assert_int_equal(timeline_read(&timeline, store, &listing, &query, &err), 0);
	assert_int_equal(timeline.unreadable_files, 0);
	vec_for_each(band, &timeline.bands)
		vec_for_each(part, &band->amounts)
			amount += service && strcmp(band->service, service) == 0 ? part->amount : 0;
	return (u64)(service ? amount : timeline_total(&timeline).amount);
}

/* The index of processes is the frame after that of seconds, whose size is at byte 64. */
static void damage_process_index(struct history *history)
{
	const struct store *store = writer_store(history->writer);
	SCOPED(store_listing) struct store_listing listing = { 0 };
	struct error err;
	size_t size;
	u32 skipped;

	assert_int_equal(store_list(store, &listing, &err), 0);

	const struct store_entry *entry = listing.entries.items;
	SCOPED(free) u8 *index = store_read_process_index(store, entry, &size);
	SCOPED(fd) int fd = openat(store_folder_fd(store), entry->name, O_RDWR);

	assert_non_null(index);
	assert_int_equal(pread(fd, &skipped, sizeof(skipped), 64), sizeof(skipped));
	assert_int_equal(pwrite(fd, "damage", 6, 68 + skipped + 24), 6);
	assert_null(store_read_process_index(store, entry, &size));
}

static struct pause_group all_pauses(struct history *history, u64 from, u64 to, u32 pid)
{
	SCOPED(jvm_history) struct jvm_history jvms = { 0 };
	struct query query = range_of(EVENT_CPU, from, to);
	struct error err;

	assert_int_equal(jvm_history_read(&jvms, writer_store(history->writer), &query, &err), 0);
	vec_for_each(jvm, &jvms.jvms)
		if (jvm->run.pid == pid)
			return jvm->all_pauses;
	return (struct pause_group){ 0 };
}

static void timeline_is_the_same_when_merged_and_without_its_index(void **state)
{
	struct profile *first = window_new(EVENT_CPU, 0), *last = window_new(EVENT_CPU, 10);
	struct query of_cart = range_of(EVENT_CPU, 0, 20);
	struct error err;

	query_set(&of_cart, "service", "cart", 0, &err);
	add_sample(first, 1, (struct timed_sample){ at(2), 90, .span_ns = 5 * NS_PER_S });
	add_sample(first, 2, (struct timed_sample){ at(3) + NS_PER_S / 2, .value = 4 });
	add_sample(last, 3, (struct timed_sample){ at(19), .value = 1 });
	for (u64 ms = 100; ms <= 300; ms += 100)
		add_pause(first, PAUSE_SAFEPOINT, (struct pause_source){ .pid = 1 },
			  at(2) + ms * NS_PER_MS, (ms == 200 ? 7 : 1) * NS_PER_MS);
	add_pause(last, PAUSE_SAFEPOINT, (struct pause_source){ .pid = 2 }, at(8), 5 * NS_PER_S);
	store_window(*state, first);
	store_window(*state, last);
	for (int round = 0; round < 3; round++) {
		if (round == 1)
			assert_int_equal(merge_all(*state), 1);
		if (round == 2)
			damage_process_index(*state);
		assert_int_equal(timeline_amount(*state, range_of(EVENT_CPU, 0, 20), NULL),
				 95 * PERIOD_NS);
		assert_int_equal(timeline_amount(*state, range_of(EVENT_CPU, 3, 5), "shop"),
				 36 * PERIOD_NS);
		assert_int_equal(timeline_amount(*state, range_of(EVENT_CPU, 3, 5), "cart"),
				 4 * PERIOD_NS);
		assert_int_equal(timeline_amount(*state, of_cart, NULL), 5 * PERIOD_NS);

		struct pause_group three = all_pauses(*state, 2, 3, 1);

		assert_int_equal(three.unix_ms, at(2) / NS_PER_MS + 200);
		assert_int_equal(three.longest_us, 7000);
		assert_int_equal(three.paused_us, 9000);
		assert_int_equal(three.count, 3);
		assert_int_equal(all_pauses(*state, 3, 8, 1).count, 0);
		assert_int_equal(all_pauses(*state, 8, 9, 2).longest_us, 5000000);
		assert_int_equal(all_pauses(*state, 12, 13, 2).longest_us, 5000000);
		assert_int_equal(all_pauses(*state, 14, 20, 2).count, 0);
	}
}

TEST(changed_index_of_processes_is_refused_or_fits_its_seconds)
{
	SCOPED(profile) struct profile *window = window_new(EVENT_CPU, 0);
	SCOPED(seconds) struct seconds seconds = { 0 };
	SCOPED(process_index) struct process_index index = { 0 };
	size_t size;

	add_sample(window, 1, (struct timed_sample){ at(2), 90, .span_ns = 5 * NS_PER_S });
	add_sample(window, 2, (struct timed_sample){ at(9), .value = 300 });
	add_pause(window, PAUSE_SAFEPOINT, (struct pause_source){ .pid = 1 }, at(2), NS_PER_MS);
	seconds_add_window(&seconds, profile_info(window));

	SCOPED(free) u8 *bytes = process_index_encode(window, &seconds, &size);

	assert_true(process_index_open(&index, xmemdup(bytes, size), size, &seconds, 390));
	srandom(3);
	for (int i = 0; i < 5000; i++) {
		size_t kept = i % 2 ? size : 1 + random() % size;
		u8 *changed = xmemdup(bytes, kept);
		u64 total = 0;

		changed[random() % kept] ^= 1 + random() % 255;
		if (!process_index_open(&index, changed, kept, &seconds, 390))
			continue;
		while (process_index_next(&index)) {
			vec_for_each(cell, &index.values) {
				assert_in_range(cell->row, 0, 9);
				total += cell->value;
			}
		}
		assert_int_equal(total, 390);
	}
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, open_history, remove_history)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(random_ranges_have_their_own_waits),
		STORE_TEST(weight_with_no_time_or_a_false_one_lies_over_its_window),
		STORE_TEST(merges_drop_no_long_wait),
		STORE_TEST(pause_is_in_each_range_that_it_overlaps),
		STORE_TEST(timeline_is_the_same_when_merged_and_without_its_index),
		cmocka_unit_test(changed_index_is_refused_or_in_order),
		cmocka_unit_test(changed_index_of_processes_is_refused_or_fits_its_seconds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
