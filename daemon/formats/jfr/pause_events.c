#include "daemon/formats/jfr/pause_events.h"

/* Readers relate events by these. The JVM's own numbers are not known. */
struct numbering {
	u64 safepoint, collection;
};

static void put_collection(struct jfr_chunk *chunk, const struct pause *pause, u32 thread, u64 id)
{
	u64 begin_ns = pause->start_unix_ns + pause->reach_ns;
	u64 length_ns = pause->paused_ns - pause->reach_ns;

	jfr_begin_event(chunk, JFR_GARBAGE_COLLECTION, begin_ns);
	JFR_PUT_NUMBERS(&chunk->fields, length_ns, thread, id);
	jfr_put_string(&chunk->fields, pause->source->operation);
	jfr_put_string(&chunk->fields, pause->source->cause);
	JFR_PUT_NUMBERS(&chunk->fields, length_ns, length_ns);
	jfr_end_event(chunk);

	jfr_begin_event(chunk, JFR_GC_PAUSE, begin_ns);
	JFR_PUT_NUMBERS(&chunk->fields, length_ns, thread, id);
	jfr_put_string(&chunk->fields, "GC Pause");
	jfr_end_event(chunk);
}

static void put_safepoint(struct jfr_chunk *chunk, const struct pause *pause, u32 thread, u64 id)
{
	jfr_begin_event(chunk, JFR_SAFEPOINT_BEGIN, pause->start_unix_ns);
	JFR_PUT_NUMBERS(&chunk->fields, pause->reach_ns, thread, id, JFR_NO_INT, JFR_NO_INT);
	jfr_end_event(chunk);

	jfr_begin_event(chunk, JFR_SAFEPOINT_SYNCHRONIZATION, pause->start_unix_ns);
	JFR_PUT_NUMBERS(&chunk->fields, pause->reach_ns, thread, id);
	jfr_end_event(chunk);

	jfr_begin_event(chunk, JFR_SAFEPOINT_END, pause->start_unix_ns + pause->paused_ns);
	JFR_PUT_NUMBERS(&chunk->fields, 0, thread, id);
	jfr_end_event(chunk);
}

/* As in the JDK's own files, an operation begins once the threads have stopped. */
static void put_pause(struct jfr_chunk *chunk, struct pause pause, struct numbering *last)
{
	const struct pause_source *source = pause.source;
	u32 thread = jfr_pools_thread(
		chunk->pools, &(struct profile_origin){ source->process, .labels = source->labels,
							.pid = source->pid });

	pause.reach_ns = MIN(pause.reach_ns, pause.paused_ns);
	last->safepoint++;
	if (pause.reach_ns)
		put_safepoint(chunk, &pause, thread, last->safepoint);
	jfr_begin_event(chunk, JFR_VM_OPERATION, pause.start_unix_ns + pause.reach_ns);
	JFR_PUT_NUMBERS(&chunk->fields, pause.paused_ns - pause.reach_ns, thread);
	jfr_put_string(&chunk->fields, *source->operation ? source->operation : "Unknown");
	JFR_PUT_NUMBERS(&chunk->fields, true, last->safepoint);
	jfr_end_event(chunk);
	if (*source->cause)
		put_collection(chunk, &pause, thread, ++last->collection);
}

static u64 nth_share(u64 amount, u64 index, u64 count)
{
	return jfr_share(amount, index + 1, count) - jfr_share(amount, index, count);
}

static void put_safepoints(struct jfr_chunk *chunk, const struct pauses *pauses)
{
	SCOPED(free)
	struct pause *sorted = pauses_sorted(pauses, PAUSE_SAFEPOINT, pauses_compare_by_time);
	u64 total = pauses_total(pauses, PAUSE_SAFEPOINT).count;
	struct numbering last = { 0 };

	for (const struct pause *sum = sorted; sum < sorted + pauses->lists[PAUSE_SAFEPOINT].count;
	     sum++) {
		u64 count = jfr_piece_count(sum->count, total);

		for (u64 i = 0; i < count; i++)
			put_pause(
				chunk,
				(struct pause){ .source = sum->source,
						.start_unix_ns = sum->start_unix_ns +
								 jfr_share(sum->span_ns, i, count),
						.paused_ns = nth_share(sum->paused_ns, i, count),
						.reach_ns = nth_share(sum->reach_ns, i, count) },
				&last);
	}
	if (total > JFR_MAX_PIECES)
		jfr_put_warning(chunk,
				"there were so many pauses that an event may stand for several");
}

/* The JDK's event has a cgroup's counters, which only rise. Ours start with the recording. */
static void put_throttling(struct jfr_chunk *chunk, const struct pauses *pauses)
{
	SCOPED(free)
	struct pause *sorted = pauses_sorted(pauses, PAUSE_THROTTLE, pauses_compare_by_source);
	struct pause sum = { 0 };

	for (const struct pause *each = sorted; each < sorted + pauses->lists[PAUSE_THROTTLE].count;
	     each++) {
		if (each > sorted && each->source->index != each[-1].source->index)
			sum = (struct pause){ 0 };
		sum.count += each->count;
		sum.paused_ns += each->paused_ns;
		jfr_begin_event(chunk, JFR_CPU_THROTTLING, each->start_unix_ns + each->span_ns);
		JFR_PUT_NUMBERS(&chunk->fields, JFR_NO_VALUE, sum.count, sum.paused_ns);
		jfr_put_string(&chunk->fields, each->source->cgroup);
		jfr_end_event(chunk);
	}
}

void jfr_put_pauses(struct jfr_chunk *chunk, const struct pauses *pauses)
{
	put_safepoints(chunk, pauses);
	put_throttling(chunk, pauses);
}
