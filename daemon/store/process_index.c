#include "daemon/store/process_index.h"

#include <stdint.h>

#define LAST_UNIX_MS (INT64_MAX / NS_PER_MS)

/* A profile stores each text once, so these can be compared as bytes. */
struct process_key {
	const char *name;
	const struct label_set *labels;
	u64 pid;
};

struct process {
	struct process_key key;
	u64 value;
	u32 last_entry; /* in the log, or ID_NONE */
};

struct encoder {
	FILE *out;
	const struct sample_log *log; /* NULL if there are no rows */
	struct seconds scratch;	      /* whose values are 0 between processes */
	VEC(struct process) processes;
	struct id_table table;
	u32 *earlier_entry; /* for each entry of the log, the one before it of its process */
};

void pause_group_add(struct pause_group *sum, const struct pause_group *more)
{
	if (!sum->count || more->longest_us > sum->longest_us) {
		sum->unix_ms = more->unix_ms;
		sum->longest_us = more->longest_us;
	}
	sum->paused_us += more->paused_us;
	sum->count += more->count;
}

static void put_varint(FILE *out, u64 number)
{
	for (; number >= 0x80; number >>= 7)
		fputc_unlocked((u8)(number | 0x80), out);
	fputc_unlocked((u8)number, out);
}

static void put_process(FILE *out, struct process_key key)
{
	put_varint(out, key.pid);
	fprintf(out, "%s%c", key.pid && key.name ? key.name : "", 0);
	fprintf(out, "%s%c%s%c%s%c", label_value(key.labels, LABEL_UNIT), 0,
		label_value(key.labels, LABEL_CONTAINER), 0,
		label_value(key.labels, LABEL_MAIN_CLASS), 0);
}

static u32 find_process(struct encoder *encoder, const struct profile_origin *origin)
{
	struct process_key key = { origin->process, origin->labels, origin->pid };
	u32 hash = id_hash(&key, sizeof(key));
	u32 found = id_table_find(&encoder->table, hash, id,
				  !memcmp(&encoder->processes.items[id].key, &key, sizeof(key)));

	if (found != ID_NONE)
		return found;
	id_table_add(&encoder->table, hash, encoder->processes.count);
	vec_push(&encoder->processes, { key, .last_entry = ID_NONE });
	return encoder->processes.count - 1;
}

static void sort_by_process(struct encoder *encoder, const struct profile *profile)
{
	SCOPED(free) u32 *owners = xcalloc(profile_sample_count(profile), sizeof(*owners));
	const struct sample_log *log = encoder->log;
	const struct profile_sample *sample;

	for (size_t i = 0; (sample = profile_sample(profile, i)); i++) {
		owners[i] = find_process(encoder, &sample->origin);
		encoder->processes.items[owners[i]].value += sample->value;
	}
	encoder->earlier_entry = log ? xcalloc(log->entries.count, sizeof(u32)) : NULL;
	for (size_t i = 0; log && i < log->entries.count; i++) {
		struct process *owner =
			&encoder->processes.items[owners[log->entries.items[i].sample]];

		encoder->earlier_entry[i] = owner->last_entry;
		owner->last_entry = i;
	}
}

/* Most processes are short, so only the rows that this one touches are looked at. */
static void put_timed_values(struct encoder *encoder, const struct process *process)
{
	struct row_range touched = { SIZE_MAX, 0 };

	for (u32 i = process->last_entry; i != ID_NONE; i = encoder->earlier_entry[i]) {
		struct row_range own =
			seconds_add_entry(&encoder->scratch, &encoder->log->entries.items[i]);

		touched = (struct row_range){ MIN(touched.first, own.first),
					      MAX(touched.end, own.end) };
	}
	for (size_t row = touched.first, next = 0; row < touched.end; row++) {
		u64 *value = &encoder->scratch.rows.items[row].value;

		if (!*value)
			continue;
		put_varint(encoder->out, *value);
		put_varint(encoder->out, row - next);
		next = row + 1;
		*value = 0;
	}
}

static void put_values(struct encoder *encoder, const struct process *process)
{
	put_process(encoder->out, process->key);
	if (encoder->log) {
		put_timed_values(encoder, process);
	} else if (process->value) {
		put_varint(encoder->out, process->value);
		put_varint(encoder->out, 0);
	}
	put_varint(encoder->out, 0); /* no more values */
	put_varint(encoder->out, 0); /* no pauses */
}

static int by_process_and_time(const void *left, const void *right)
{
	const struct pause *a = left, *b = right;

	return COMPARE(a->source->pid, b->source->pid) ?: pauses_compare_by_time(a, b);
}

/* Writes those from @first on that are of its process, and returns the one after them. */
static const struct pause *put_pauses_of_one(FILE *out, const struct pause *first,
					     const struct pause *end)
{
	const struct pause_source *source = first->source;
	const struct pause *next = first;
	u64 last_ms = 0;

	put_process(out, (struct process_key){ source->process, source->labels, source->pid });
	put_varint(out, 0);
	while (next < end && next->source->pid == source->pid) {
		u64 unix_s = next->start_unix_ns / NS_PER_S;
		struct pause_group sum = { 0 };

		for (; next < end && next->source->pid == source->pid &&
		       next->start_unix_ns / NS_PER_S == unix_s;
		     next++)
			pause_group_add(&sum,
					&(struct pause_group){ next->start_unix_ns / NS_PER_MS,
							       next->longest_ns / NS_PER_US,
							       next->paused_ns / NS_PER_US,
							       MAX(next->count, 1) });
		put_varint(out, sum.count);
		put_varint(out, sum.unix_ms - last_ms);
		put_varint(out, sum.longest_us);
		put_varint(out, sum.paused_us - MIN(sum.longest_us, sum.paused_us));
		last_ms = sum.unix_ms;
	}
	put_varint(out, 0);
	return next;
}

static void put_pauses(FILE *out, const struct pauses *pauses)
{
	size_t count = pauses->lists[PAUSE_SAFEPOINT].count;
	SCOPED(free)
	struct pause *sorted = pauses_sorted(pauses, PAUSE_SAFEPOINT, by_process_and_time);

	for (const struct pause *next = sorted; count && next < sorted + count;)
		next = put_pauses_of_one(out, next, sorted + count);
}

u8 *process_index_encode(const struct profile *profile, const struct seconds *seconds, size_t *size)
{
	char *bytes;
	struct encoder encoder = { .out = xopen_memstream(&bytes, size),
				   .log = seconds->rows.count ? profile_log(profile) : NULL };

	vec_for_each(row, &seconds->rows)
		vec_push(&encoder.scratch.rows, { .unix_s = row->unix_s });
	sort_by_process(&encoder, profile);
	put_varint(encoder.out, profile_pauses(profile)->gaps);
	vec_for_each(process, &encoder.processes)
		put_values(&encoder, process);
	put_pauses(encoder.out, profile_pauses(profile));
	fclose(encoder.out);

	scoped_seconds(&encoder.scratch);
	vec_free(&encoder.processes);
	id_table_free(&encoder.table);
	free(encoder.earlier_entry);
	return (u8 *)bytes;
}

void scoped_process_index(struct process_index *index)
{
	free(index->bytes);
	vec_free(&index->values);
	vec_free(&index->pauses);
}

static const char *take_text(struct reader *in)
{
	size_t length = strnlen((const char *)in->bytes + in->at, in->size - in->at);

	return (const char *)reader_take(in, length + 1) ?: "";
}

static void take_pauses(struct process_index *index)
{
	struct reader *in = &index->in;

	index->pauses.count = 0;
	for (struct pause_group group = { 0 }; (group.count = reader_varint(in));) {
		group.unix_ms += reader_varint(in);
		group.longest_us = reader_varint(in);
		group.paused_us = group.longest_us + reader_varint(in);
		in->failed |= group.unix_ms > LAST_UNIX_MS || group.longest_us > PAUSE_MAX_VALUE;
		vec_push(&index->pauses, group);
	}
}

bool process_index_next(struct process_index *index)
{
	struct reader *in = &index->in;

	if (in->at == in->size)
		return false;

	u32 pid = reader_varint(in);
	const char *name = take_text(in);

	index->origin = (struct profile_origin){ .process = pid ? name : NULL,
						 .labels = &index->labels,
						 .pid = pid };
	index->labels.values[LABEL_UNIT] = take_text(in);
	index->labels.values[LABEL_CONTAINER] = take_text(in);
	index->labels.values[LABEL_MAIN_CLASS] = take_text(in);
	index->values.count = 0;
	for (u64 row = 0, value; (value = reader_varint(in)); row++) {
		row += reader_varint(in);
		vec_push(&index->values, { row, value });
	}
	take_pauses(index);
	return !in->failed;
}

static void rewind_index(struct process_index *index)
{
	reader_seek(&index->in, 0);
	index->pause_gaps = reader_varint(&index->in);
}

bool process_index_open(struct process_index *index, u8 *bytes, size_t size,
			const struct seconds *seconds, u64 total)
{
	free(index->bytes);
	index->bytes = bytes;
	index->in = reader_of(bytes, size);
	for (rewind_index(index); process_index_next(index);) {
		vec_for_each(cell, &index->values) {
			index->in.failed |= cell->row >= MAX(seconds->rows.count, 1);
			total -= cell->value;
		}
	}
	rewind_index(index);
	return !index->in.failed && !total;
}
