/* Reads the ledger's totals over time, and deals with the gaps in it. */
#include <stdatomic.h>

#include "common/lock.h"
#include "daemon/engines/leaks/history_state.h"
#include "daemon/engines/leaks/ledger.h"

#define FIRST_STEP_NS (100 * NS_PER_MS)
/* A peak may pass between two points, so the ledger is read more often than those are taken. */
#define READING_NS (500 * NS_PER_MS)
#define START_PATIENCE_NS (100 * NS_PER_MS)

/* Hands a process what the ledger had of one kind when that was first paused. */
struct handover {
	struct job job;
	struct leak_history *history;
	struct traced_process *traced;
	bool is_of_pairs;
};

struct leak_history *leak_history_new(const struct capture_options *options,
				      const struct mixstack_bpf *bpf, struct plans *plans,
				      struct workers *workers, struct collector *collector)
{
	struct leak_history *history = xcalloc(1, sizeof(*history));

	*history = (struct leak_history){ options, bpf,	      plans,
					  workers, collector, .scale = { FIRST_STEP_NS, 0 } };
	pthread_mutex_init(&history->processes_lock, NULL);
	pthread_mutex_init(&history->lock, NULL);
	return history;
}

struct stack_totals *stack_totals_of(struct leak_history *history, u64 stack, bool create)
{
	struct stack_totals *totals;

	HASH_FIND(hh, history->totals_by_stack, &stack, sizeof(stack), totals);
	if (!totals && create) {
		totals = xcalloc(1, sizeof(*totals));
		totals->stack = stack;
		HASH_ADD(hh, history->totals_by_stack, stack, sizeof(stack), totals);
	}
	return totals;
}

static bool went_with_arena(const struct leak_history *history, const struct block_key *key,
			    const struct block *block)
{
	return arena_resets_effect(&history->resets, key, block) == RESET_FREED_IT;
}

/* It leaves the stack's past too, or a leak that goes on would seem to have been freed once. */
static void lose(struct leak_history *history, struct stack_totals *totals, u64 bytes)
{
	for (u32 i = 0; i < history->scale.points; i++) {
		totals->trend.live_bytes[i] -= MIN(totals->trend.live_bytes[i], bytes);
		totals->trend.high_bytes[i] -= MIN(totals->trend.high_bytes[i], bytes);
	}
	collector_loss(history->collector, "their frees may have been missed", bytes, 1);
}

static void lose_block(const struct block_key *key, const struct block *block, void *context)
{
	struct leak_history *history = context;
	const struct traced_process *traced = traced_process_find(history, key->serial);
	struct stack_totals *totals = stack_totals_of(history, block->stack, true);

	totals->moved_bytes += block->weight;
	/* The censuses go on following a block that is known to be in doubt. */
	if (went_with_arena(history, key, block) ||
	    (traced && traced_process_estimates(traced, key)))
		return;
	totals->lost_bytes += block->weight;
	lose(history, totals, block->weight);
}

static bool is_allocators_frame(const struct named_frame *frame, void *context)
{
	return plans_frame_is_allocators(context, frame);
}

struct stack_totals *stack_totals_of_allocation(struct leak_history *history,
						const struct live_allocation *allocation)
{
	struct stack_totals *totals = stack_totals_of(history, allocation->stack, true);

	if (allocation->mapped_bytes && !totals->is_checked)
		totals->is_checked = collector_search_callers(history->collector, allocation->stack,
							      is_allocators_frame, history->plans,
							      &totals->is_allocators);
	return totals->is_allocators ? NULL : totals;
}

static void lose_if_missed(const struct live_allocation *allocation, void *context)
{
	struct leak_history *history = context;
	struct stack_totals *totals = stack_totals_of_allocation(history, allocation);

	if (totals && allocation->mapped_bytes && allocation->birth_ns <= history->missed_ns)
		lose(history, totals, allocation->bytes);
}

/* Another mapping often takes the place of one that has gone, so nothing would show the change. */
static void lose_missed_mappings(struct leak_history *history)
{
	struct footprint first, last;

	for_each_process(traced, history) {
		if (traced->has_ended)
			continue;
		process_memory_read(traced->memory, lose_if_missed, history, &first, &last);
		process_memory_forget_regions(traced->memory, history->missed_ns);
	}
}

void leak_history_invalidate_all(struct leak_history *history, u64 missed_ns)
{
	LOCKED(&history->lock);
	struct error err;

	if (missed_ns <= history->missed_ns)
		return;
	history->missed_ns = missed_ns;
	lose_missed_mappings(history);
	arena_resets_read(history->bpf, &history->resets);
	if (ledger_each_block(history->bpf, true, lose_block, history, &err) < 0)
		collector_warn(history->collector, "some blocks may have been freed unseen: %s",
			       err.text);
	workers_wake(history->workers);
}

static void list_for_handover(const struct block_key *key, const struct block *block, void *context)
{
	struct handover *handover = context;

	if (key->serial == handover->traced->serial && !key->pair != handover->is_of_pairs &&
	    !went_with_arena(handover->history, key, block))
		traced_process_list(handover->traced,
				    stack_totals_of(handover->history, block->stack, true), key,
				    block);
}

static void hand_over(struct job *job)
{
	SCOPED(free) struct handover *handover = (struct handover *)job;
	struct leak_history *history = handover->history;
	struct traced_process *traced = handover->traced;
	LOCKED(&history->lock);
	struct error ignored;

	arena_resets_read(history->bpf, &history->resets);
	ledger_each_block(history->bpf, false, list_for_handover, handover, &ignored);
	process_memory_follow(traced->memory, traced->listed.items, traced->listed.count);
	leak_history_reset_lists(history);
	workers_wake(history->workers);
}

/* The mirror is on before the ledger is listed, so no block falls between the two. */
void leak_history_pause(struct leak_history *history, u32 pid, enum traced_kind kind, u64 time_ns)
{
	struct traced_process *traced = traced_process_of_pid(history, pid);

	if (!traced)
		return;
	process_memory_pause(traced->memory, kind, time_ns);
	if (!atomic_exchange(&traced->has_paused[kind], true) &&
	    (kind == TRACED_BLOCKS || kind == TRACED_PAIRS)) {
		struct handover *handover = xcalloc(1, sizeof(*handover));

		__atomic_store_n(&history->bpf->bss->ledger_is_mirrored, true, __ATOMIC_SEQ_CST);
		*handover = (struct handover){
			{ .run = hand_over }, history, traced, kind == TRACED_PAIRS
		};
		workers_run(history->workers, &handover->job);
	}
	workers_wake(history->workers);
}

void leak_history_resume(struct leak_history *history, u32 pid, enum traced_kind kind, u64 time_ns,
			 bool see_frees)
{
	struct traced_process *traced = traced_process_of_pid(history, pid);

	if (traced)
		process_memory_resume(traced->memory, kind, time_ns, see_frees);
}

void leak_history_hold_back(struct leak_history *history, u32 pid, enum traced_kind kind)
{
	struct traced_process *traced = traced_process_of_pid(history, pid);

	if (traced)
		process_memory_hold_back(traced->memory, kind);
}

struct probe_advice leak_history_advice(struct leak_history *history, u32 pid)
{
	const struct traced_process *traced = traced_process_of_pid(history, pid);

	return traced ? process_memory_advice(traced->memory) : (struct probe_advice){ 0 };
}

void leak_history_take_block(struct leak_history *history, const struct block_record *record)
{
	struct traced_process *traced = traced_process_find(history, record->key.serial);

	if (traced && traced_process_estimates(traced, &record->key) &&
	    process_memory_take_block(traced->memory, record))
		workers_wake(history->workers);
}

void leak_history_start(struct leak_history *history, u64 time_ns)
{
	history->start_ns = time_ns;
	for_each_process(traced, history)
		process_memory_restart_footprint(traced->memory);
	workers_drain(history->workers, START_PATIENCE_NS);
}

void leak_history_refresh(struct leak_history *history, bool at_once)
{
	for_each_process(traced, history)
		if (!traced->has_ended)
			process_memory_refresh(traced->memory, at_once);
	workers_wake(history->workers);
}

static void read_stack(u64 key, const struct ledger_stack *stack, void *context)
{
	struct stack_totals *totals = stack_totals_of(context, key, stack->live_bytes);

	/* A free on another CPU can get to the total before its block's allocation does. */
	if (totals && (s64)(stack->live_bytes - totals->moved_bytes) > 0)
		totals->live_bytes = stack->live_bytes - totals->moved_bytes;
}

static void discount_if_reset(const struct block_key *key, const struct block *block, void *context)
{
	if (!went_with_arena(context, key, block))
		return;

	struct stack_totals *totals = stack_totals_of(context, block->stack, true);

	totals->live_bytes -= MIN(block->weight, totals->live_bytes);
}

static void read_allocation(const struct live_allocation *allocation, void *context)
{
	struct stack_totals *totals = stack_totals_of_allocation(context, allocation);

	if (totals)
		totals->live_bytes += allocation->bytes;
}

static u64 read_process(struct leak_history *history, struct traced_process *traced)
{
	struct footprint first, last;

	if (!process_memory_read(traced->memory, read_allocation, history, &first, &last))
		return 0;

	LOCKED(&history->processes_lock);

	rss_peak_add_reading(&traced->peak, now_ns(), last.resident_bytes);
	return last.resident_bytes;
}

/* Sets what each stack has now. Returns the resident bytes of all processes. */
static u64 take_reading(struct leak_history *history)
{
	struct error ignored;
	u64 resident_bytes = 0;

	for_each_stack(totals, history) {
		totals->earlier_bytes = totals->live_bytes;
		totals->live_bytes = 0;
	}
	ledger_poll_stacks(history->bpf, &history->stack_keys, read_stack, history);
	arena_resets_read(history->bpf, &history->resets);
	if (history->resets.count)
		ledger_each_block(history->bpf, false, discount_if_reset, history, &ignored);
	for_each_process(traced, history)
		resident_bytes += read_process(history, traced);
	return resident_bytes;
}

/* Of each two points, it keeps the first, or the one that @totals has higher. */
static void halve_series(u64 *series, const u64 *totals)
{
	for (size_t i = 0; i < TREND_POINTS; i++)
		series[i] = 2 * i >= TREND_POINTS
				    ? 0
				    : series[2 * i + (totals && totals[2 * i + 1] > totals[2 * i])];
}

static u64 between(u64 earlier, u64 later, double part)
{
	return (u64)((double)earlier + ((double)later - (double)earlier) * part);
}

/*
 * A report holds up the readings while it waits for a census. If the points that were missed all
 * got the next reading, a steady leak would seem to have jumped and then stopped.
 */
static void take_point(struct leak_history *history, u64 elapsed_ns, u64 resident_bytes)
{
	if (history->scale.points == TREND_POINTS) {
		for_each_stack(totals, history) {
			halve_series(totals->trend.live_bytes, NULL);
			halve_series(totals->trend.high_bytes, history->high_bytes);
		}
		halve_series(history->high_bytes, history->high_bytes);
		halve_series(history->resident_bytes, NULL);
		history->scale =
			(struct trend_scale){ 2 * history->scale.step_ns, TREND_POINTS / 2 };
	}

	u64 point_ns = history->scale.points * history->scale.step_ns;
	double part = history->scale.points && point_ns + history->scale.step_ns <= elapsed_ns
			      ? (double)(point_ns - history->reading_ns) /
					(double)(elapsed_ns - history->reading_ns)
			      : 1;

	for_each_stack(totals, history)
		totals->trend.live_bytes[history->scale.points] =
			between(totals->earlier_bytes, totals->live_bytes, part);
	history->resident_bytes[history->scale.points++] =
		between(history->reading_resident_bytes, resident_bytes, part);
}

static void note_high(struct leak_history *history)
{
	u32 point = history->scale.points - 1;
	u64 bytes = 0;

	for_each_stack(totals, history)
		bytes += totals->live_bytes;
	if (bytes <= history->high_bytes[point])
		return;
	history->high_bytes[point] = bytes;
	for_each_stack(totals, history)
		totals->trend.high_bytes[point] = totals->live_bytes;
}

u64 leak_history_advance(struct leak_history *history)
{
	LOCKED(&history->lock);
	u64 elapsed_ns = now_ns() - history->start_ns;
	u64 resident_bytes = take_reading(history);

	while (history->scale.points * history->scale.step_ns <= elapsed_ns)
		take_point(history, elapsed_ns, resident_bytes);
	history->reading_ns = elapsed_ns;
	history->reading_resident_bytes = resident_bytes;
	note_high(history);
	return MIN(history->scale.points * history->scale.step_ns - elapsed_ns, READING_NS);
}
