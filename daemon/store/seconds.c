#include "daemon/store/seconds.h"

#include <stdint.h>
#include <zlib.h>

#include "common/reader.h"

/* Times are kept below this, so that they fit in nanoseconds with room to add. */
#define LAST_UNIX_S (INT64_MAX / NS_PER_S)

/* The rows follow, and then a CRC-32 of all before it. */
struct head {
	struct seconds_load load;
	u64 first_holdup_unix_ns;
};

static int compare_rows(const void *left, const void *right)
{
	const struct second *a = left, *b = right;

	return COMPARE(a->unix_s, b->unix_s);
}

static void join_rows(struct seconds *seconds)
{
	struct second *rows = seconds->rows.items;
	size_t kept = 0;

	vec_sort(&seconds->rows, compare_rows);
	for (size_t i = 0; i < seconds->rows.count; i++) {
		if (kept && rows[kept - 1].unix_s == rows[i].unix_s)
			rows[kept - 1].recorded_ns += rows[i].recorded_ns;
		else
			rows[kept++] = rows[i];
	}
	seconds->rows.count = kept;
}

void seconds_add_window(struct seconds *seconds, const struct profile_info *window)
{
	u64 end_ns = window->start_unix_ns + window->duration_ns;

	for (u64 from_ns = window->start_unix_ns, to_ns; from_ns < end_ns; from_ns = to_ns) {
		to_ns = MIN((from_ns / NS_PER_S + 1) * NS_PER_S, end_ns);
		vec_push(&seconds->rows,
			 { .unix_s = from_ns / NS_PER_S, .recorded_ns = to_ns - from_ns });
	}
	join_rows(seconds);
}

void seconds_add(struct seconds *seconds, const struct seconds *part)
{
	vec_for_each(row, &part->rows)
		vec_push(&seconds->rows, *row);
	join_rows(seconds);
}

/* A row takes all up to the next one, and the first also what is before it, so nothing is lost. */
struct row_range seconds_add_entry(struct seconds *seconds, const struct timed_sample *entry)
{
	struct second *first = seconds->rows.items, *last = first + seconds->rows.count - 1;
	struct second *row = vec_floor(&seconds->rows, unix_s, entry->unix_ns / NS_PER_S) ?: first;
	size_t first_touched = row - first;

	for (u64 from_ns = 0, to_ns; from_ns <= entry->unix_ns + entry->span_ns; from_ns = to_ns) {
		to_ns = row < last ? row[1].unix_s * NS_PER_S : UINT64_MAX;
		row++->value += timed_sample_part(entry, from_ns, to_ns).value;
	}
	return (struct row_range){ first_touched, row - first };
}

static void note_holdup(struct seconds *seconds, u64 unix_ns)
{
	seconds->first_holdup_unix_ns = MIN(seconds->first_holdup_unix_ns ?: unix_ns, unix_ns);
}

void seconds_describe(struct seconds *seconds, const struct profile *profile)
{
	const struct sample_log *log = profile_log(profile);

	if (!log || seconds->rows.count > SECONDS_MAX_ROWS)
		seconds->rows.count = 0;
	if (!seconds->rows.count)
		return;
	vec_for_each(row, &seconds->rows)
		row->value = 0;
	vec_for_each(entry, &log->entries)
		seconds_add_entry(seconds, entry);

	seconds->load = (struct seconds_load){ .log_entries = log->entries.count };
	seconds->first_holdup_unix_ns = 0;
	vec_for_each(wait, &profile_long_waits(profile)->waits) {
		if (wait->is_routine)
			continue;
		seconds->load.long_waits++;
		note_holdup(seconds, wait->unix_ns);
	}
	for (int kind = 0; kind < PAUSE_KIND_COUNT; kind++) {
		vec_for_each(pause, &profile_pauses(profile)->lists[kind]) {
			seconds->load.pauses++;
			note_holdup(seconds, pause->start_unix_ns);
		}
	}
}

static size_t encoded_bytes(size_t row_count)
{
	return sizeof(struct head) + row_count * sizeof(struct second) + sizeof(u32);
}

size_t seconds_max_bytes(void)
{
	return encoded_bytes(SECONDS_MAX_ROWS);
}

u8 *seconds_encode(const struct seconds *seconds, size_t *size)
{
	struct head head = { seconds->load, seconds->first_holdup_unix_ns };
	size_t checked = encoded_bytes(seconds->rows.count) - sizeof(u32);
	u8 *bytes = xcalloc(checked + sizeof(u32), 1);

	memcpy(bytes, &head, sizeof(head));
	memcpy(bytes + sizeof(head), seconds->rows.items, checked - sizeof(head));

	u32 crc = crc32(0, bytes, checked);

	memcpy(bytes + checked, &crc, sizeof(crc));
	*size = checked + sizeof(crc);
	return bytes;
}

int seconds_decode(const u8 *bytes, size_t size, struct seconds *out, struct error *err)
{
	struct reader in = reader_of(bytes, size);
	size_t count = (size - MIN(size, encoded_bytes(0))) / sizeof(struct second);
	struct head head;

	if (size != encoded_bytes(count) || reader_uint_at(&in, size - sizeof(u32), sizeof(u32)) !=
						    crc32(0, bytes, size - sizeof(u32)))
		return error_set(err, -EBADMSG, "its index of seconds does not match its checksum");
	memcpy(&head, bytes, sizeof(head));
	out->load = head.load;
	out->first_holdup_unix_ns = head.first_holdup_unix_ns;
	out->rows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct second row;

		memcpy(&row, bytes + sizeof(head) + i * sizeof(row), sizeof(row));
		if (row.unix_s >= LAST_UNIX_S || (i && row.unix_s <= out->rows.items[i - 1].unix_s))
			return error_set(err, -EBADMSG, "its index of seconds is out of order");
		vec_push(&out->rows, row);
	}
	return 0;
}
