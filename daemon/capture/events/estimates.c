#include "daemon/capture/events/estimates.h"

#include "common/hash.h"
#include "common/vec.h"

/* A small batch would favour short waits, so some are always left for the next. */
#define BATCH 32
#define MAX_HELD 48

struct estimate {
	void *wait;
	u64 weight, timed_ns;
};

struct thread_estimates {
	u32 thread;
	VEC(struct estimate) held;
	UT_hash_handle hh;
};

static void place_oldest(const struct estimates *estimates, struct thread_estimates *own,
			 size_t count, u64 left_ns)
{
	struct estimate *held = own->held.items;
	u64 left_weight = 0;

	for (size_t i = 0; i < count; i++) {
		left_weight += held[i].weight;
		left_ns += held[i].timed_ns;
	}
	for (size_t i = 0; i < count; i++) {
		u64 ns = (u64)((unsigned __int128)left_ns * held[i].weight / left_weight);

		estimates->place(held[i].wait, ns, estimates->context);
		left_weight -= held[i].weight;
		left_ns -= ns;
	}
	own->held.count -= count;
	memmove(held, held + count, own->held.count * sizeof(*held));
}

void estimates_add(struct estimates *estimates, u32 thread, void *wait, u64 weight, u64 timed_ns)
{
	struct thread_estimates *own;

	HASH_FIND(hh, estimates->by_thread, &thread, sizeof(thread), own);
	if (!own) {
		own = xcalloc(1, sizeof(*own));
		own->thread = thread;
		HASH_ADD(hh, estimates->by_thread, thread, sizeof(thread), own);
	}
	vec_push(&own->held, { wait, MAX(weight, 1), timed_ns });
	if (own->held.count == MAX_HELD)
		place_oldest(estimates, own, BATCH, 0);
}

bool estimates_settle(struct estimates *estimates, u32 thread, u64 rest_ns)
{
	struct thread_estimates *own;

	HASH_FIND(hh, estimates->by_thread, &thread, sizeof(thread), own);
	if (!own)
		return false;
	place_oldest(estimates, own, own->held.count, rest_ns);
	HASH_DEL(estimates->by_thread, own);
	vec_free(&own->held);
	free(own);
	return true;
}

void estimates_settle_all(struct estimates *estimates)
{
	while (estimates->by_thread)
		/* NOLINTNEXTLINE(clang-analyzer-*): it does not follow uthash. */
		estimates_settle(estimates, estimates->by_thread->thread, 0);
}
