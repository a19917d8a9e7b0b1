#include "daemon/capture/events/waits.h"

#include "common/hash.h"
#include "include/events.h"

#define RUN_QUEUE_NAME "[runqueue]"
/* A wait that goes on is reported every few seconds. One that is not has had a record dropped. */
#define FORGOTTEN_NS (120 * NS_PER_S)

enum stack_state {
	STACK_AWAITED,
	STACK_NAMED,
	STACK_MISSED,
	STACK_UNWANTED,
};

struct wait {
	u64 id;
	u64 touched_ns;
	u64 blocked_ns, queued_ns, timed_ns, count;
	bool is_over;
	enum stack_state state;
	struct stack_record record;
	u32 *frames; /* the leaf first */
	size_t depth;
	UT_hash_handle hh;
};

static struct wait *find_or_add(struct waits *waits, u64 id, u64 time_ns)
{
	struct wait *wait;

	HASH_FIND(hh, waits->by_id, &id, sizeof(id), wait);
	if (!wait) {
		wait = xcalloc(1, sizeof(*wait));
		wait->id = id;
		HASH_ADD(hh, waits->by_id, id, sizeof(id), wait);
	}
	wait->touched_ns = MAX(wait->touched_ns, time_ns);
	return wait;
}

static void submit(const struct waits *waits, struct wait *wait, u64 ns, const char *leaf)
{
	if (!ns)
		return;
	naming_begin(waits->naming);
	if (leaf)
		naming_add(waits->naming, &(struct named_frame){ leaf, "", 0, FRAME_STUB });
	for (size_t i = 0; i < wait->depth; i++)
		vec_push(&waits->naming->frames, wait->frames[i]);
	wait->record.value = ns;
	naming_submit(waits->naming, &wait->record, waits->labels, wait->count);
	wait->count = 0;
}

static void place_time(const struct waits *waits, struct wait *wait)
{
	u64 ns = wait->timed_ns, weight = MAX(wait->blocked_ns + wait->queued_ns, 1);
	u64 queued_ns =
		waits->splits_queue ? (u64)((unsigned __int128)ns * wait->queued_ns / weight) : 0;

	if (wait->state == STACK_NAMED) {
		submit(waits, wait, ns - queued_ns, NULL);
		submit(waits, wait, queued_ns, RUN_QUEUE_NAME);
	} else if (wait->state != STACK_UNWANTED) {
		collector_loss(waits->naming->collector, "a wait ended before its stack was read",
			       ns, wait->count);
	}
	wait->blocked_ns = wait->queued_ns = wait->timed_ns = wait->count = 0;
	__atomic_sub_fetch(waits->unplaced_value, ns, __ATOMIC_RELAXED);
}

static void finish(void *opaque, u64 ns, void *waits)
{
	struct wait *wait = opaque;

	wait->timed_ns = ns;
	place_time(waits, wait);
	free(wait->frames);
	free(wait);
}

void waits_init(struct waits *waits, struct naming *naming, const struct labels *labels,
		u64 *unplaced_value, bool splits_queue)
{
	*waits = (struct waits){ naming, labels, unplaced_value, splits_queue,
				 .estimates = { finish, waits, NULL } };
}

static void forget(struct waits *waits, struct wait *wait)
{
	/* NOLINTNEXTLINE(clang-analyzer-*): it does not follow uthash. */
	HASH_DEL(waits->by_id, wait);
	finish(wait, wait->timed_ns, waits);
}

static void forget_before(struct waits *waits, u64 time_ns)
{
	struct wait *wait, *following;

	HASH_ITER(hh, waits->by_id, wait, following)
		if (wait->touched_ns < time_ns)
			forget(waits, wait);
	estimates_settle_all(&waits->estimates);
}

static void settle(struct waits *waits, struct wait *wait)
{
	u64 time_ns = wait->touched_ns;

	if (wait->state != STACK_AWAITED && wait->is_over)
		forget(waits, wait);
	else if (wait->state != STACK_AWAITED)
		place_time(waits, wait);
	/* After we were stopped, each wait gets a whole period to be heard of again. */
	if (time_ns >= waits->next_purge_ns) {
		forget_before(waits,
			      waits->next_purge_ns - MIN(waits->next_purge_ns, FORGOTTEN_NS));
		waits->next_purge_ns = time_ns + FORGOTTEN_NS;
	}
}

void waits_take_stack(struct waits *waits, const struct stack_record *record)
{
	struct wait *wait = find_or_add(waits, record->key, record->header.time_ns);

	free(wait->frames);
	wait->state = STACK_NAMED;
	wait->record = *record;
	wait->depth = waits->naming->frames.count;
	wait->frames = xmemdup(waits->naming->frames.items, wait->depth * sizeof(*wait->frames));
	settle(waits, wait);
}

void waits_give_up(struct waits *waits, const struct stack_record *record, bool counts)
{
	struct wait *wait = find_or_add(waits, record->key, record->header.time_ns);

	wait->state = counts ? STACK_MISSED : STACK_UNWANTED;
	settle(waits, wait);
}

static void take_rest(struct waits *waits, const struct wait_record *record)
{
	if (estimates_settle(&waits->estimates, wait_thread(record->id), record->timed_ns))
		return;
	collector_loss(waits->naming->collector, "none of a thread's frequent waits was sampled",
		       record->timed_ns, 0);
	__atomic_sub_fetch(waits->unplaced_value, record->timed_ns, __ATOMIC_RELAXED);
}

void waits_take_time(struct waits *waits, const struct wait_record *record)
{
	if (record->kind == WAIT_REST) {
		take_rest(waits, record);
		return;
	}

	struct wait *wait = find_or_add(waits, record->id, record->header.time_ns);

	wait->blocked_ns += record->blocked_ns;
	wait->queued_ns += record->queued_ns;
	wait->timed_ns += record->timed_ns;
	wait->count += record->count;
	wait->is_over |= record->is_over;
	/* One whose stack is late might miss its thread's rest, so it keeps the time that it
	 * brought. */
	if (record->kind != WAIT_SAMPLED || wait->state == STACK_AWAITED) {
		settle(waits, wait);
		return;
	}
	HASH_DEL(waits->by_id, wait);
	estimates_add(&waits->estimates, wait_thread(wait->id), wait,
		      wait->blocked_ns + wait->queued_ns, wait->timed_ns);
}

void waits_clear(struct waits *waits)
{
	forget_before(waits, ~0ULL);
}
