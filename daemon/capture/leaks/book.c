#include "daemon/capture/leaks/book.h"

#include <math.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/lock.h"
#include "common/text.h"
#include "daemon/capture/leaks/climb.h"
#include "daemon/capture/leaks/ledger.h"

#define FIRST_STEP_NS (100 * NS_PER_MS)
#define MARKING_PATIENCE_NS (100 * NS_PER_MS)

struct account {
	u64 stack;
	u64 moved_bytes; /* from the ledger to limbo, which BPF's total does not know */
	bool is_checked, is_allocators;
	struct trend trend;
	/* While a report is made: what is old enough. */
	u64 bytes;
	double blocks;
	UT_hash_handle hh;
};

struct tenant {
	u32 serial, pid;
	bool has_ended, is_replaced;
	u64 end_ns;	    /* or when it stalled at its limit */
	struct climb climb; /* under the lock of the tenants */
	struct estate *estate;
	VEC(struct doubtful_block) taken;
	UT_hash_handle hh;
};

struct book {
	const struct mixstack_bpf *bpf;
	struct plans *plans;
	struct workers *workers;
	struct collector *collector;

	/* The thread that reads the ring takes this, so it is never held for long. */
	pthread_mutex_t tenants_lock;
	struct tenant *tenants;

	pthread_mutex_t lock;
	struct account *accounts;
	struct trend_scale scale;
	u64 resident_bytes[TREND_POINTS];
	u64 missed_ns;
	u64 start_ns;
	/* While a report is made. */
	u64 time_ns, born_by_ns;
	const struct tenant *holder; /* of what is being tallied; may be NULL */
};

struct book *book_new(const struct mixstack_bpf *bpf, struct plans *plans, struct workers *workers,
		      struct collector *collector)
{
	struct book *book = xcalloc(1, sizeof(*book));

	*book = (struct book){ bpf, plans, workers, collector, .scale = { FIRST_STEP_NS, 0 } };
	pthread_mutex_init(&book->tenants_lock, NULL);
	pthread_mutex_init(&book->lock, NULL);
	return book;
}

static struct tenant *find_tenant(struct book *book, u32 serial)
{
	LOCKED(&book->tenants_lock);
	struct tenant *tenant;

	HASH_FIND(hh, book->tenants, &serial, sizeof(serial), tenant);
	return tenant;
}

/* None is ever removed, so this is safe while others are added. NULL gives the first. */
static struct tenant *next_tenant(struct book *book, const struct tenant *tenant)
{
	LOCKED(&book->tenants_lock);
	struct tenant *next = tenant ? tenant->hh.next : book->tenants;

	while (next && next->is_replaced)
		next = next->hh.next;
	return next;
}

#define for_each_tenant(tenant, book) \
	for (struct tenant * (tenant) = NULL; ((tenant) = next_tenant(book, tenant));)

static void drop_tenant(struct tenant *tenant)
{
	estate_end(tenant->estate);
	tenant->is_replaced = tenant->has_ended = true;
}

/* A process has one address space at a time, even if we were told of no exec. */
static void drop_older(struct book *book, struct tenant *fresh)
{
	for (struct tenant *other = book->tenants; other; other = other->hh.next)
		if (other->pid == fresh->pid && !other->has_ended)
			drop_tenant(other->serial < fresh->serial ? other : fresh);
}

struct estate *book_estate(struct book *book, u32 pid, u32 serial)
{
	LOCKED(&book->tenants_lock);
	struct tenant *tenant;

	HASH_FIND(hh, book->tenants, &serial, sizeof(serial), tenant);
	if (!tenant) {
		tenant = xcalloc(1, sizeof(*tenant));
		*tenant = (struct tenant){ .serial = serial, .pid = pid };
		tenant->estate = estate_new(pid, book->bpf->rodata->sample_bytes, book->workers,
					    book->collector);
		drop_older(book, tenant);
		HASH_ADD(hh, book->tenants, serial, sizeof(serial), tenant);
	}
	return tenant->estate;
}

/* A leak that is held at the limit has not levelled off. */
static void leave_out_stall(struct book *book, struct tenant *tenant)
{
	u64 stall_ns = climb_stall_ns(&tenant->climb, tenant->end_ns);

	tenant->end_ns -= stall_ns;
	if (stall_ns < NS_PER_S)
		collector_warn(book->collector, "the OOM killer ended pid %u", tenant->pid);
	else
		collector_warn(book->collector,
			       "the OOM killer ended pid %u after %s at its limit, which verdicts "
			       "leave out",
			       tenant->pid, text_duration(stall_ns).text);
}

void book_end_process(struct book *book, u32 pid, bool is_oom_kill)
{
	LOCKED(&book->tenants_lock);

	for (struct tenant *tenant = book->tenants; tenant; tenant = tenant->hh.next) {
		if (tenant->pid != pid || tenant->has_ended)
			continue;
		estate_end(tenant->estate);
		tenant->end_ns = now_ns();
		if (is_oom_kill)
			leave_out_stall(book, tenant);
		tenant->has_ended = true;
	}
}

void book_drop_replaced(struct book *book, u32 serial)
{
	struct tenant *tenant = find_tenant(book, serial);
	LOCKED(&book->tenants_lock);

	if (tenant)
		drop_tenant(tenant);
}

static struct account *account_of(struct book *book, u64 stack, bool create)
{
	struct account *account;

	HASH_FIND(hh, book->accounts, &stack, sizeof(stack), account);
	if (!account && create) {
		account = xcalloc(1, sizeof(*account));
		account->stack = stack;
		HASH_ADD(hh, book->accounts, stack, sizeof(stack), account);
	}
	return account;
}

static void list_block(const struct block_key *key, const struct block *block, void *context)
{
	struct tenant *tenant = find_tenant(context, key->serial);

	if (tenant && !tenant->is_replaced)
		vec_push(&tenant->taken, { *key, *block });
}

static void take_block(const struct block_key *key, const struct block *block, void *context)
{
	struct book *book = context;
	u64 weight = block_weight(key, block->size, book->bpf->rodata->sample_bytes);

	account_of(book, block->stack, true)->moved_bytes += weight;
	if (block->birth_ns > book->missed_ns)
		list_block(key, block, book);
	else
		collector_loss(book->collector, "their frees may have been missed", weight, 1);
}

static void hand_out_blocks(struct book *book, bool take)
{
	LOCKED(&book->lock);
	struct error err;

	if (ledger_each_block(book->bpf, take, take ? take_block : list_block, book, &err) < 0)
		collector_warn(book->collector, "some blocks may have been freed unseen: %s",
			       err.text);
	for_each_tenant(tenant, book) {
		(take ? estate_doubt : estate_mark)(tenant->estate, tenant->taken.items,
						    tenant->taken.count);
		vec_free(&tenant->taken);
	}
	workers_wake(book->workers);
}

/* A block that is still in the ledger after it was marked was live when it was marked. */
void book_doubt_all(struct book *book, u64 missed_ns)
{
	book->missed_ns = missed_ns;
	hand_out_blocks(book, false);
	workers_drain(book->workers, MARKING_PATIENCE_NS);
	hand_out_blocks(book, true);
}

void book_start(struct book *book, u64 time_ns)
{
	book->start_ns = time_ns;
	for_each_tenant(tenant, book)
		estate_restart_footprint(tenant->estate);
	workers_drain(book->workers, MARKING_PATIENCE_NS);
}

void book_refresh(struct book *book, bool at_once)
{
	for_each_tenant(tenant, book)
		if (!tenant->has_ended)
			estate_refresh(tenant->estate, at_once);
	workers_wake(book->workers);
}

static bool is_allocators_frame(const struct named_frame *frame, void *context)
{
	return plans_frame_is_allocators(context, frame);
}

/* NULL for an allocator's own mapping that was made outside a call that we saw begin. */
static struct account *account_of_holding(struct book *book, const struct holding *holding)
{
	struct account *account = account_of(book, holding->stack, true);

	if (holding->mapped_bytes && !account->is_checked)
		account->is_checked = collector_search_callers(book->collector, holding->stack,
							       is_allocators_frame, book->plans,
							       &account->is_allocators);
	return account->is_allocators ? NULL : account;
}

static void take_stack_point(u64 key, const struct ledger_stack *stack, void *context)
{
	struct book *book = context;
	struct account *account = account_of(book, key, stack->live_bytes);

	/* A free on another CPU can get to the total before its block's allocation does. */
	if (account && (s64)(stack->live_bytes - account->moved_bytes) > 0)
		account->trend.live_bytes[book->scale.points] =
			stack->live_bytes - account->moved_bytes;
}

static void take_holding_point(const struct holding *holding, void *context)
{
	struct book *book = context;
	struct account *account = account_of_holding(book, holding);

	if (account)
		account->trend.live_bytes[book->scale.points] += holding->bytes;
}

static void halve_series(u64 *series)
{
	for (size_t i = 0; i < TREND_POINTS; i++)
		series[i] = 2 * i < TREND_POINTS ? series[2 * i] : 0;
}

static void take_tenant_point(struct book *book, struct tenant *tenant)
{
	struct footprint first, last;

	if (!estate_read(tenant->estate, take_holding_point, book, &first, &last))
		return;

	LOCKED(&book->tenants_lock);

	book->resident_bytes[book->scale.points] += last.resident_bytes;
	climb_add_reading(&tenant->climb, now_ns(), last.resident_bytes);
}

static void take_point(struct book *book)
{
	struct error ignored;

	if (book->scale.points == TREND_POINTS) {
		for (struct account *account = book->accounts; account; account = account->hh.next)
			halve_series(account->trend.live_bytes);
		halve_series(book->resident_bytes);
		book->scale = (struct trend_scale){ 2 * book->scale.step_ns, TREND_POINTS / 2 };
	}
	ledger_each_stack(book->bpf, take_stack_point, book, &ignored);
	for_each_tenant(tenant, book)
		take_tenant_point(book, tenant);
	book->scale.points++;
}

u64 book_advance(struct book *book, u64 elapsed_ns)
{
	LOCKED(&book->lock);

	while (book->scale.points * book->scale.step_ns <= elapsed_ns)
		take_point(book);
	return book->scale.points * book->scale.step_ns - elapsed_ns;
}

static void tally_holding(const struct holding *holding, void *context)
{
	struct book *book = context;
	struct account *account = account_of_holding(book, holding);
	u64 end_ns = book->holder && book->holder->end_ns ? MIN(book->holder->end_ns, book->time_ns)
							  : book->time_ns;
	double age = (double)(end_ns - MIN(holding->birth_ns, end_ns)) / NS_PER_S;

	if (!account || holding->birth_ns > book->time_ns)
		return;
	account->trend.lifetime_ns = end_ns - MIN(book->start_ns, end_ns);
	account->trend.final_bytes += holding->bytes;
	account->trend.unproven_bytes += holding->is_unproven ? holding->bytes : 0;
	account->trend.age_sum += (double)holding->bytes * age;
	account->trend.age_square_sum += (double)holding->bytes * age * age;
	account->trend.mapped_bytes += holding->mapped_bytes;
	account->trend.resident_bytes += holding->resident_bytes;
	if (holding->birth_ns <= book->born_by_ns) {
		account->bytes += holding->bytes;
		account->blocks += holding->blocks;
	}
}

static void tally_block(const struct block_key *key, const struct block *block, void *context)
{
	struct book *book = context;
	struct holding holding = holding_of_block(key, block, book->bpf->rodata->sample_bytes);

	book->holder = find_tenant(book, key->serial);
	if (!book->holder || !book->holder->is_replaced)
		tally_holding(&holding, book);
}

static void tally_births(u64 key, const struct ledger_stack *stack, void *context)
{
	struct account *account = account_of(context, key, false);

	if (account)
		account->trend.born_bytes = stack->born_bytes;
}

static void tally_estates(struct book *book, struct leak_info *info)
{
	struct footprint first, last;

	for_each_tenant(tenant, book) {
		book->holder = tenant;
		info->vanished_bytes += estate_vanished_bytes(tenant->estate);
		if (!estate_read(tenant->estate, tally_holding, book, &first, &last))
			continue;
		info->first_resident_bytes += first.resident_bytes;
		info->last_resident_bytes += last.resident_bytes;
		info->heap_growth_bytes += (s64)(last.heap_bytes - first.heap_bytes);
	}
}

/* Hands an account's tally to @profile, and clears it for the next report. */
static void settle(struct book *book, struct account *account, struct profile *profile)
{
	struct leak_info *info = &profile_info(profile)->leaks;
	struct trend *trend = &account->trend;
	struct profile_sample sample = { .value = account->bytes,
					 .count = llround(account->blocks),
					 .trend = trend };
	struct trend kept = { 0 };

	/* One with nothing left is added too: it may be a stack's past, from before a recompile. */
	if (!account->is_allocators &&
	    !collector_add_leak(book->collector, profile, account->stack, sample))
		profile_add_loss(profile, "the stack was not named in time", sample.value,
				 sample.count);
	info->traced_bytes += trend->mapped_bytes ? trend->resident_bytes : trend->final_bytes;
	info->unproven_bytes += trend->unproven_bytes;
	info->mapped_bytes += trend->mapped_bytes;
	info->mapped_resident_bytes += trend->resident_bytes;
	for (int i = 0; i < TREND_POINTS; i++)
		info->live_bytes[i] += kept.live_bytes[i] = trend->live_bytes[i];
	*trend = kept;
	account->bytes = 0;
	account->blocks = 0;
}

void book_report(struct book *book, struct profile *profile, u64 time_ns, u64 born_by_ns)
{
	LOCKED(&book->lock);
	struct leak_info *info = &profile_info(profile)->leaks;
	struct error err;

	book->time_ns = time_ns;
	book->born_by_ns = born_by_ns;
	if (ledger_each_block(book->bpf, false, tally_block, book, &err) < 0 ||
	    ledger_each_stack(book->bpf, tally_births, book, &err) < 0)
		profile_add_note(profile, err.text);
	tally_estates(book, info);
	for (struct account *account = book->accounts; account; account = account->hh.next)
		settle(book, account, profile);
	info->scale = book->scale;
	memcpy(info->resident_bytes, book->resident_bytes, sizeof(info->resident_bytes));
}
