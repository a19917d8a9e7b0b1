#include "daemon/engines/leaks/lane.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"

#define MAX_REMOVAL_NS (3 * NS_PER_S)
/*
 * A single link's breakpoint outlasts its program, which BPF can't meter, by a grace period
 * (perf_event_detach_bpf_prog() in kernel/trace/bpf_trace.c). That takes about this long.
 */
#define SLOW_REMOVAL_NS (60 * NS_PER_MS)
/* A lane with single links is first tried with one probe, which may cost this part of the time. */
#define SCOUTING_NS (30 * NS_PER_MS)
#define SCOUTING_BUDGETS 2
/* Below this part of the time in traps, a grace period more of them does no harm. */
#define INTENSE_DIVISOR 20

/* A slow path whose traps cost this part of malloc's is not probed, and is tried again later. */
#define MAX_SLOW_COST_SHARE 0.75
#define DROPPED_NS (60 * NS_PER_S)

_Static_assert(TRACED_KIND_COUNT == LANES_PER_PROCESS && TRACED_LARGE_BLOCKS == LARGE_LANE,
	       "a lane's number gives its kind");

void lane_init(struct probe_lane *lane, struct lane_context *context, u32 index, u32 pid)
{
	struct lane_state *state = &context->uprobes->lanes[index];
	enum traced_kind kind = index % LANES_PER_PROCESS;

	*state = (struct lane_state){ .pid = pid,
				      .stretch = state->stretch + 1,
				      .closed_ns = now_ns(),
				      .is_large = kind == TRACED_LARGE_BLOCKS };
	*lane = (struct probe_lane){ context,
				     state,
				     pid,
				     kind,
				     .is_intense = true,
				     .is_seen = kind != TRACED_LARGE_BLOCKS,
				     .links = { context->uprobes, context->collector,
						.state = state } };
	lane->outage_ns = guard_outage_ns();
	pacer_init(&lane->pacer, context->uprobes, index, pid);
	budget_add_account(&context->budget, &lane->account);
	lane->account.is_minor = kind == TRACED_LARGE_BLOCKS;
}

static struct lane_meter read_meter(const struct probe_lane *lane)
{
	const struct lane_meter *meter = &lane->state->meter;

	/* Each part is read before its whole. */
	u64 following_ns = LANE_READ(meter->following_ns),
	    cpu_bound_ns = LANE_READ(meter->cpu_bound_ns);

	return (struct lane_meter){ .spent_ns = LANE_READ(meter->spent_ns) + lane->unmetered_ns,
				    .cold_ns = LANE_READ(meter->cold_ns),
				    .following_ns = following_ns,
				    .cpu_bound_ns = cpu_bound_ns,
				    .crowded_ns = LANE_READ(meter->crowded_ns),
				    .queued_ns = LANE_READ(meter->queued_ns),
				    .guard_ns = LANE_READ(meter->guard_ns),
				    .calls = LANE_READ(meter->calls),
				    .bytes = LANE_READ(meter->bytes) };
}

static struct lane_meter gained_since(const struct lane_meter *then, const struct lane_meter *now)
{
	return (struct lane_meter){ .spent_ns = now->spent_ns - then->spent_ns,
				    .cold_ns = now->cold_ns - then->cold_ns,
				    .following_ns = now->following_ns - then->following_ns,
				    .cpu_bound_ns = now->cpu_bound_ns - then->cpu_bound_ns,
				    .crowded_ns = now->crowded_ns - then->crowded_ns,
				    .queued_ns = now->queued_ns - then->queued_ns,
				    .guard_ns = now->guard_ns - then->guard_ns,
				    .calls = now->calls - then->calls,
				    .bytes = now->bytes - then->bytes };
}

/* Returns what the probes of its hot functions have cost since the last call. */
static u64 charge(struct probe_lane *lane)
{
	struct budget *budget = &lane->context->budget;
	struct lane_meter meter = read_meter(lane), cost = gained_since(&lane->charged, &meter);

	budget_charge(budget, &lane->account, &cost);
	lane->charged = meter;
	LANE_WRITE(lane->state->cold_limit_ns,
		   budget->limit ? meter.cold_ns + lane->account.cold_credit_ns : UINT64_MAX);
	return cost.spent_ns;
}

static void set_limits(struct probe_lane *lane, struct cost_limits limits)
{
	u64 spent_ns = lane->charged.spent_ns - lane->unmetered_ns;

	LANE_WRITE(lane->state->spent_limit_ns, spent_ns + limits.lane_ns);
	LANE_WRITE(lane->state->quota_limit_ns, spent_ns + limits.quota_ns);
	LANE_WRITE(lane->state->stall_limit_ns, limits.thread_ns);
	LANE_WRITE(lane->state->quota, limits.quota);
}

/* A lane can pause while the probes are first attached, which is no part of the capture. */
static u64 unseen_span_ns(const struct probe_lane *lane, u64 time_ns)
{
	u64 start_ns = lane->context->start_ns;

	if (lane->is_seen || !lane->unseen_since_ns || !start_ns)
		return 0;
	return time_ns - MIN(MAX(lane->unseen_since_ns, start_ns), time_ns);
}

static void tell_seen(struct probe_lane *lane, u64 time_ns, bool sees_frees)
{
	if (lane->is_seen)
		return;
	lane->unseen_ns += unseen_span_ns(lane, time_ns);
	lane->is_seen = true;
	leak_history_resume(lane->context->history, lane->pid, lane->kind, time_ns, sees_frees);
}

static void tell_unseen(struct probe_lane *lane)
{
	if (!lane->is_seen)
		return;
	lane->is_seen = false;
	lane->unseen_since_ns =
		MAX(LANE_READ(lane->state->closed_ns), LANE_READ(lane->state->opened_ns));
	leak_history_pause(lane->context->history, lane->pid, lane->kind, lane->unseen_since_ns);
}

void lane_notice_pause(struct probe_lane *lane)
{
	if (lane->end_ns || !LANE_READ(lane->state->closed_ns))
		return;
	if (lane->phase == LANE_BURSTING)
		tell_unseen(lane);
	if (lane->phase != LANE_EXACT)
		return;
	charge(lane);
	tell_unseen(lane);
	if (!lane->account.is_paused)
		call_rate_pause(&lane->rate, lane->unseen_since_ns);
	budget_set_paused(&lane->context->budget, &lane->account, true);
	/* If it has closed again before it opened, it has to be found quiet anew. */
	lane->account.quiet_ns = 0;
	lane->phase = LANE_PAUSED;
	lane->must_sort = lane->is_intense = true;
	lane->owes_removal = lane->is_single && LANE_READ(lane->state->opened_ns);
}

void lane_interrupt(struct probe_lane *lane)
{
	lane_notice_pause(lane);
	lane_state_close(lane->state, now_ns());
	lane->interruptions++;
	if (lane->phase == LANE_BURSTING) {
		tell_unseen(lane);
		lane->phase = LANE_PAUSED;
	} else if (lane->phase == LANE_EXACT) {
		lane->phase = LANE_STARTING;
	}
}

void lane_switch(struct probe_lane *lane, bool is_on)
{
	if (is_on == (lane->phase != LANE_OFF))
		return;
	if (!is_on) {
		lane_interrupt(lane);
		tell_unseen(lane);
	}
	/* The threads have just lost all that they may, so bursts find out whether it is quiet. */
	if (is_on && lane->kind == TRACED_LARGE_BLOCKS) {
		budget_set_paused(&lane->context->budget, &lane->account, true);
		call_rate_pause(&lane->rate, now_ns());
		lane->was_busy = false;
	}
	lane->phase = !is_on ? LANE_OFF : lane->account.is_paused ? LANE_PAUSED : LANE_STARTING;
}

/* The time that its traps would take if its probes stayed on, or 0 if that is not yet known. */
static double trap_load(const struct probe_lane *lane)
{
	return call_rate_of_late(&lane->rate) * (double)lane->burst_trap_ns /
	       (double)MAX(lane->burst_calls, 1);
}

/* Unlike the load, this holds for threads that the traps keep from reaching their own pace. */
static double bytes_per_trap_ns(const struct probe_lane *lane)
{
	return (double)lane->burst_bytes / (double)MAX(lane->burst_trap_ns, 1);
}

/* With single links, a burst has one probe. That can't tell both a block's size and its address. */
bool lane_helps(struct probe_lane *large, const struct probe_lane *blocks)
{
	u64 time_ns = large->context->budget.time_ns;
	double most_load = MAX_SLOW_COST_SHARE * trap_load(blocks);
	bool is_too_busy =
		most_load > 0 && trap_load(large) > most_load &&
		MAX_SLOW_COST_SHARE * bytes_per_trap_ns(large) < bytes_per_trap_ns(blocks);

	if (large->phase == LANE_PAUSED && large->was_busy && (large->is_single || is_too_busy)) {
		log_debug("the slow path in pid %u is too busy to be of help", large->pid);
		large->dropped_until_ns = time_ns + DROPPED_NS;
	}
	return blocks->account.is_paused && time_ns >= large->dropped_until_ns;
}

/* Rates are for the time in which mixstack ran, so a pause must not count any other. */
static void skip_outage(struct probe_lane *lane)
{
	u64 skipped_ns = MAX(guard_outage_ns(), lane->outage_ns) - lane->outage_ns;

	if (!skipped_ns)
		return;
	lane->outage_ns += skipped_ns;
	call_rate_skip(&lane->rate, skipped_ns, now_ns());
	if (!lane->is_seen && lane->unseen_since_ns)
		lane->unseen_since_ns = MIN(lane->unseen_since_ns + skipped_ns, now_ns());
}

void lane_end(struct probe_lane *lane)
{
	lane_interrupt(lane);
	skip_outage(lane);
	charge(lane);
	budget_remove_account(&lane->context->budget, &lane->account);
	lane->phase = LANE_OFF;
	lane->end_ns = now_ns();
}

bool lane_step(struct probe_lane *lane, u64 elapsed_ns)
{
	struct budget *budget = &lane->context->budget;
	u64 spent_ns = charge(lane), closed_ns = LANE_READ(lane->state->closed_ns);

	lane->is_ignored = closed_ns && closed_ns + MAX_REMOVAL_NS < budget->time_ns &&
			   budget->limit && (double)spent_ns > budget->limit * (double)elapsed_ns;
	lane_notice_pause(lane);
	skip_outage(lane);
	if (lane->phase == LANE_EXACT)
		set_limits(lane, budget_exact_limits(budget, &lane->account));
	if (lane->phase != LANE_PAUSED)
		return lane->phase == LANE_STARTING;

	struct probe_advice advice = leak_history_advice(lane->context->history, lane->pid);

	lane->account.is_spared = advice.spares[lane->kind];
	lane->account.wants_frees = advice.wants_frees;
	lane->account.seeks_rare_caller = advice.seeks_rare_caller;
	lane->account.seeks_siblings = advice.seeks_siblings && lane->kind == TRACED_BLOCKS;

	enum budget_step step = budget_next_step(budget, &lane->account, lane->is_single);

	if (step != STEP_WAIT)
		lane->phase = step == STEP_EXACT ? LANE_STARTING : LANE_BURSTING;
	return step != STEP_WAIT || lane->must_sort || LANE_READ(lane->state->cold_alarm_ns);
}

/* From here on BPF can close it, even before it has opened. */
static void prepare(struct probe_lane *lane, bool is_burst, struct cost_limits limits)
{
	struct lane_state *state = lane->state;

	set_limits(lane, limits);
	LANE_WRITE(state->opened_ns, 0);
	state->stretch++;
	state->is_burst = is_burst;
	state->is_narrow = false;
	state->cpus = state->lag_ns = 0;
	LANE_WRITE(state->closed_ns, 0);
	if (LANE_READ(state->cold_alarm_ns))
		lane_state_close(state, now_ns());
}

static u32 make_exact(struct probe_lane *lane)
{
	struct lane_context *context = lane->context;
	bool is_starting = lane->phase == LANE_STARTING;
	u32 interruptions = lane->interruptions;

	charge(lane);

	struct cost_limits limits = budget_exact_limits(&context->budget, &lane->account);

	if (is_starting)
		prepare(lane, false, limits);
	pthread_mutex_unlock(&context->lock);

	u32 new_files = lane_links_attach_all(&lane->links);

	pthread_mutex_lock(&context->lock);
	if (!is_starting || interruptions != lane->interruptions)
		return new_files;
	lane->phase = LANE_EXACT;
	if (!LANE_READ(lane->state->closed_ns)) {
		u64 time_ns = now_ns();

		if (lane->account.is_paused)
			log_debug("a lane of pid %u is exact again", lane->pid);
		budget_set_paused(&context->budget, &lane->account, false);
		set_limits(lane, budget_exact_limits(&context->budget, &lane->account));
		call_rate_end_pause(&lane->rate, time_ns);
		tell_seen(lane, time_ns, lane->kind != TRACED_LARGE_BLOCKS);
		if (lane->kind == TRACED_LARGE_BLOCKS)
			log_debug("the probe on the slow path in pid %u stays on", lane->pid);
		LANE_WRITE(lane->state->opened_ns, time_ns);
	}
	lane_notice_pause(lane);
	return new_files;
}

/* The threads are taken to go on as they did in the burst. */
static void add_slow_removal(struct probe_lane *lane, const struct burst_calls *seen)
{
	u64 cost_ns = (u64)((double)seen->spent_ns / (double)seen->open_ns * SLOW_REMOVAL_NS);

	lane->unmetered_ns += cost_ns;
	lane->longest_stall_ns =
		MAX(lane->longest_stall_ns, (seen->spent_ns + cost_ns) / MAX(seen->cpus, 1));
}

static void settle_burst(struct probe_lane *lane, const struct burst_plan *burst,
			 const struct lane_meter *before)
{
	struct lane_state *state = lane->state;
	struct lane_meter after = read_meter(lane), gain = gained_since(before, &after);
	u64 closed_ns = LANE_READ(state->closed_ns),
	    opened_ns = LANE_READ(state->opened_ns) ?: closed_ns;
	struct burst_calls seen = { .calls = gain.calls * burst->turns,
				    .bytes = gain.bytes,
				    .is_spare = burst->sees_frees && lane->kind == TRACED_BLOCKS,
				    .end_ns = closed_ns,
				    .open_ns = closed_ns - MIN(opened_ns, closed_ns),
				    .spent_ns = gain.spent_ns,
				    .cpu_bound_ns = gain.cpu_bound_ns,
				    .crowded_ns = gain.crowded_ns,
				    .queued_ns = gain.queued_ns,
				    .lag_ns = LANE_READ(state->lag_ns),
				    .cpus = __builtin_popcountll(LANE_READ(state->cpus)) };

	budget_end_burst(&lane->context->budget, &lane->account,
			 (struct burst_cost){ seen.open_ns, gain.spent_ns * burst->turns,
					      gain.following_ns * burst->turns, burst->sees_frees,
					      burst->is_narrow });
	lane->was_busy = seen.open_ns && !lane->account.quiet_ns;
	if ((burst->ends_late || lane->owes_removal) && seen.open_ns)
		add_slow_removal(lane, &seen);
	lane->owes_removal = false;
	lane->is_intense =
		seen.spent_ns > seen.open_ns / INTENSE_DIVISOR || seen.lag_ns > seen.spent_ns / 2;
	charge(lane);
	log_debug("a burst in pid %u was open for %s, saw %llu calls%s, and cost %s, %s of it for "
		  "stacks; threads waited %s for a CPU",
		  lane->pid, text_duration(seen.open_ns).text, gain.calls,
		  burst->sees_frees ? " and the frees" : "", text_duration(gain.spent_ns).text,
		  text_duration(gain.following_ns).text, text_duration(gain.queued_ns).text);
	if (!seen.open_ns || !burst->admits)
		return;
	lane->burst_calls += gain.calls;
	lane->burst_bytes += gain.bytes;
	lane->burst_trap_ns += gain.spent_ns - gain.following_ns;
	if (burst->is_narrow)
		return;
	lane->bursts++;
	if (burst_is_held_back(&seen))
		leak_history_hold_back(lane->context->history, lane->pid, lane->kind);
	lane->freeless_ns += burst->sees_frees ? 0 : seen.open_ns;
	pacer_settle(&lane->pacer, &seen, lane->account.wants_longest_burst);
	call_rate_add_burst(&lane->rate, &seen, lane->account.quiet_ns);
}

static bool draw_frees(struct probe_lane *lane)
{
	if (lane->kind != TRACED_BLOCKS)
		return lane->kind != TRACED_LARGE_BLOCKS;
	return budget_draw_frees(&lane->context->budget, &lane->account);
}

static void run_burst(struct probe_lane *lane)
{
	struct lane_context *context = lane->context;
	struct burst_plan burst = { budget_longest_burst_ns(&context->budget, &lane->account),
				    .sees_frees = draw_frees(lane),
				    .is_narrow =
					    budget_draw_narrow(&context->budget, &lane->account),
				    .admits = true, .is_primed = lane->is_intense };
	u32 interruptions = lane->interruptions;

	if (lane->kind == TRACED_BLOCKS && !lane->is_single && !burst.is_narrow) {
		pthread_mutex_unlock(&context->lock);
		pacer_begin(&lane->pacer);
		pthread_mutex_lock(&context->lock);
	}
	if (interruptions != lane->interruptions)
		return;
	lane->account.wants_longest_burst = !burst.sees_frees && pacer_wants_round(&lane->pacer);
	charge(lane);

	struct lane_meter before = lane->charged;

	prepare(lane, true, budget_burst_limits(&context->budget, &lane->account));
	pthread_mutex_unlock(&context->lock);
	lane_links_begin_burst(&lane->links, &burst);
	pthread_mutex_lock(&context->lock);

	u64 opened_ns = LANE_READ(lane->state->opened_ns),
	    closed_ns = LANE_READ(lane->state->closed_ns);

	if (interruptions == lane->interruptions && burst.admits && !burst.is_narrow && opened_ns &&
	    (!closed_ns || closed_ns > opened_ns))
		tell_seen(lane, opened_ns, burst.sees_frees);
	pthread_mutex_unlock(&context->lock);
	lane_links_end_burst(&lane->links);
	pthread_mutex_lock(&context->lock);
	if (interruptions != lane->interruptions)
		return;
	tell_unseen(lane);
	settle_burst(lane, &burst, &before);
	lane->phase = LANE_PAUSED;
	ring_reader_hurry(context->reader);
}

/* Single links are so slow to go that a busy allocator must not get them all, even once. */
static void scout(struct probe_lane *lane)
{
	struct lane_context *context = lane->context;
	struct burst_plan burst = { .longest_ns = SCOUTING_NS };
	struct cost_limits limits = budget_burst_limits(&context->budget, &lane->account);
	u32 interruptions = lane->interruptions;

	lane->has_scouted = true;
	charge(lane);
	limits.lane_ns = (u64)(SCOUTING_BUDGETS * context->budget.limit * SCOUTING_NS);
	prepare(lane, true, limits);
	pthread_mutex_unlock(&context->lock);
	lane_links_attach_cold(&lane->links);
	lane_links_begin_burst(&lane->links, &burst);
	lane_links_end_burst(&lane->links);
	pthread_mutex_lock(&context->lock);
	LANE_WRITE(lane->state->opened_ns, 0);
	if (interruptions != lane->interruptions ||
	    (LANE_READ(lane->state->meter.spent_ns) <= lane->state->spent_limit_ns &&
	     !LANE_READ(lane->state->cold_alarm_ns)))
		return;
	lane->phase = LANE_EXACT;
	lane_notice_pause(lane);
}

u32 lane_work(struct probe_lane *lane)
{
	pthread_mutex_t *lock = &lane->context->lock;
	enum lane_phase phase = lane->phase;
	bool has_closed = lane->must_sort;
	uprobe_links old = { 0 };

	if (phase == LANE_EXACT)
		return make_exact(lane);
	lane->must_sort = false;
	lane->is_single = lane_links_are_single(&lane->links);
	pthread_mutex_unlock(lock);
	lane_links_sort(&lane->links, has_closed);
	if (phase == LANE_OFF)
		lane_links_retire(&lane->links, &old);
	uprobes_detach(&old);
	if (phase == LANE_BURSTING)
		lane_links_attach_cold(&lane->links);
	pthread_mutex_lock(lock);
	if (phase == LANE_BURSTING && lane->phase == phase) {
		run_burst(lane);
		pthread_mutex_unlock(lock);
		pacer_end(&lane->pacer);
		pthread_mutex_lock(lock);
	}
	if (phase == LANE_STARTING && lane->phase == phase && lane->kind == TRACED_BLOCKS &&
	    lane->is_single && lane->context->budget.limit && !lane->has_scouted)
		scout(lane);
	return phase == LANE_STARTING && lane->phase == phase ? make_exact(lane) : 0;
}

void lane_describe(const struct probe_lane *lane, struct leak_info *info, double *least_calls)
{
	u64 time_ns = lane->end_ns ?: now_ns();
	struct lane_meter meter = read_meter(lane);
	struct call_estimate estimate = call_rate_estimate(&lane->rate, time_ns);
	u64 unseen_ns = lane->unseen_ns + unseen_span_ns(lane, time_ns);

	info->probe_ns += meter.spent_ns + meter.cold_ns;
	info->tracking_probe_ns += meter.spent_ns - lane->unmetered_ns;
	info->longest_stall_ns = MAX(MAX(info->longest_stall_ns, lane->longest_stall_ns),
				     LANE_READ(lane->state->longest_stall_ns));
	/* Its calls are among those that the lane of all blocks stands for. */
	if (lane->kind == TRACED_LARGE_BLOCKS)
		return;
	info->paused_ns = MAX(info->paused_ns, unseen_ns);
	info->blind_ns = MAX(info->blind_ns, unseen_ns + lane->freeless_ns);
	info->bursts += lane->bursts;
	info->calls += meter.calls - lane->burst_calls + (u64)estimate.calls;
	info->allocated_bytes += meter.bytes - lane->burst_bytes + (u64)estimate.bytes;
	*least_calls += estimate.least_calls;
}
