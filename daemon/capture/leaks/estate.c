#include "daemon/capture/leaks/estate.h"

#include <fcntl.h>

#include "common/clock.h"
#include "common/lock.h"
#include "daemon/capture/leaks/limbo.h"
#include "daemon/capture/leaks/regions.h"
#include "symbolizer/hotspot/standalone.h"
#include "symbolizer/resident.h"

/* A reading holds the process's lock on its mappings, so it gets one part in this many of the time.
 */
#define READING_SHARE 50
#define MAX_QUEUED_CHORES 200000

struct chore {
	struct job job;
	struct estate *estate;
	void (*run)(struct estate *, const struct chore *);
	size_t size;
	u64 data[];
};

struct estate {
	struct strand *strand;
	struct collector *collector;
	u32 queued_chores;
	bool is_refreshing;

	/* The strand's. */
	struct target target;
	struct standalone_jvm java;
	region_list regions;
	struct limbo limbo;
	u64 heap[2];
	u64 next_reading_ns;
	u64 repeated_bytes; /* as of the last reading */
	bool has_ended;

	pthread_mutex_t lock;
	holding_list holdings;
	struct footprint first, last;
	bool has_footprint;
	u64 vanished_bytes;
};

static void run_chore(struct job *job)
{
	SCOPED(free) struct chore *chore = (struct chore *)job;

	chore->run(chore->estate, chore);
	__atomic_sub_fetch(&chore->estate->queued_chores, 1, __ATOMIC_RELAXED);
}

static void post(struct estate *estate, void (*run)(struct estate *, const struct chore *),
		 const void *data, size_t size)
{
	struct chore *chore = xreallocarray(NULL, sizeof(*chore) + size, 1);

	*chore = (struct chore){ .job.run = run_chore, .estate = estate, .run = run, .size = size };
	if (size)
		memcpy(chore->data, data, size);
	__atomic_add_fetch(&estate->queued_chores, 1, __ATOMIC_RELAXED);
	strand_post(estate->strand, &chore->job);
}

static void read_footprint(struct estate *estate)
{
	struct resident resident;
	struct error ignored;

	if (resident_read(&estate->target, estate->java.jvm, &resident, &ignored) < 0 ||
	    !resident.total)
		return;

	estate->repeated_bytes = resident.repeated_bytes;

	LOCKED(&estate->lock);
	estate->last = (struct footprint){
		resident.total - resident.repeated_bytes,
		resident.bytes[RESIDENT_JAVA_HEAP] - resident.repeated_bytes,
	};
	estate->first = estate->has_footprint ? estate->first : estate->last;
	estate->has_footprint = true;
}

/* The total alone costs next to nothing, and keeps the last reading of a dying process fresh. */
static void read_total(struct estate *estate)
{
	SCOPED(fd) int fd = target_open_proc(&estate->target, "statm", O_RDONLY);
	char text[128] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return;

	u64 bytes = strtoull(text + strcspn(text, " "), NULL, 10) * PAGE_BYTES;
	LOCKED(&estate->lock);

	if (bytes > estate->repeated_bytes)
		estate->last.resident_bytes = bytes - estate->repeated_bytes;
}

static bool open_memory(struct estate *estate)
{
	struct error ignored;

	return !estate->has_ended && target_open_memory(&estate->target, &ignored) == 0;
}

static void read_process(struct estate *estate)
{
	struct error ignored;

	/* The JVM may be yet to start. */
	if (!estate->java.jvm) {
		standalone_jvm_clear(&estate->java);
		standalone_jvm_open(&estate->java, estate->target.pid, &ignored);
	}

	/* By the clock, one preemption on a busy machine would put off the next for seconds. */
	u64 begin_ns = now_ns(), begin_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	/* If the thread whose folder this is has exited, the next reading takes another's. */
	scoped_fd(&estate->target.proc_fd);
	estate->target.proc_fd = -1;
	read_footprint(estate);
	regions_measure(&estate->regions, &estate->target);
	if (open_memory(estate))
		limbo_check(&estate->limbo, &estate->target);
	estate->next_reading_ns =
		begin_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_cpu_ns) * READING_SHARE;
}

static void publish(struct estate *estate)
{
	LOCKED(&estate->lock);

	estate->holdings.count = 0;
	regions_list(&estate->regions, &estate->holdings);
	estate->vanished_bytes = limbo_list(&estate->limbo, &estate->holdings);
}

static void on_refresh(struct estate *estate, const struct chore *chore)
{
	__atomic_store_n(&estate->is_refreshing, false, __ATOMIC_RELAXED);
	regions_cut(&estate->regions, estate->heap[0], estate->heap[1], UINT64_MAX);
	if (!estate->has_ended && (chore->data[0] || now_ns() >= estate->next_reading_ns))
		read_process(estate);
	else if (!estate->has_ended)
		read_total(estate);
	publish(estate);
}

void estate_refresh(struct estate *estate, bool at_once)
{
	if (!__atomic_exchange_n(&estate->is_refreshing, true, __ATOMIC_RELAXED) || at_once)
		post(estate, on_refresh, &(u64){ at_once }, sizeof(u64));
}

struct estate *estate_new(u32 pid, u64 sample_bytes, struct workers *workers,
			  struct collector *collector)
{
	struct estate *estate = xcalloc(1, sizeof(*estate));

	estate->strand = strand_new(workers_share(workers, target_user(pid)), false);
	estate->collector = collector;
	estate->limbo.sample_bytes = sample_bytes;
	target_init(&estate->target, pid);
	target_init(&estate->java.target, pid);
	pthread_mutex_init(&estate->lock, NULL);
	estate_refresh(estate, true);
	return estate;
}

static void on_region(struct estate *estate, const struct chore *chore)
{
	const struct region_record *change = (const void *)chore->data;

	if (!regions_apply(&estate->regions, change))
		collector_loss(estate->collector, "the table of mappings was full",
			       change->flags & REGION_IS_RESERVATION ? 0 : change->size, 1);
}

void estate_change_region(struct estate *estate, const struct region_record *change)
{
	if (__atomic_load_n(&estate->queued_chores, __ATOMIC_RELAXED) < MAX_QUEUED_CHORES)
		post(estate, on_region, change, sizeof(*change));
	else
		collector_warn(
			estate->collector,
			"the mappings of pid %u are out of date, since its memory did not answer",
			change->header.pid);
}

static void on_heap(struct estate *estate, const struct chore *chore)
{
	memcpy(estate->heap, chore->data, sizeof(estate->heap));
}

void estate_set_heap(struct estate *estate, u64 begin, u64 end)
{
	post(estate, on_heap, (u64[]){ begin, end }, sizeof(estate->heap));
}

#define for_each_block(each, chore)                                             \
	for (const struct doubtful_block *(each) = (const void *)(chore)->data; \
	     (const u8 *)(each) < (const u8 *)(chore)->data + (chore)->size; (each)++)

static void on_mark(struct estate *estate, const struct chore *chore)
{
	if (open_memory(estate))
		for_each_block(live, chore)
			limbo_mark(&estate->limbo, &estate->target, &live->key, &live->block);
}

void estate_mark(struct estate *estate, const struct doubtful_block *blocks, size_t count)
{
	post(estate, on_mark, blocks, count * sizeof(*blocks));
}

static void on_doubt(struct estate *estate, const struct chore *chore)
{
	for_each_block(taken, chore)
		if (!limbo_add(&estate->limbo, &taken->key, &taken->block))
			collector_loss(estate->collector, "too many blocks were live at a pause",
				       block_weight(&taken->key, taken->block.size,
						    estate->limbo.sample_bytes),
				       1);
	limbo_drop_marks(&estate->limbo);
	vec_for_each(region, &estate->regions)
		region->is_unproven = true;
	publish(estate);
}

void estate_doubt(struct estate *estate, const struct doubtful_block *blocks, size_t count)
{
	post(estate, on_doubt, blocks, count * sizeof(*blocks));
}

static void on_restart(struct estate *estate, const struct chore *chore)
{
	(void)chore;
	if (!estate->has_ended)
		read_total(estate);

	LOCKED(&estate->lock);
	estate->first = estate->last;
}

void estate_restart_footprint(struct estate *estate)
{
	post(estate, on_restart, NULL, 0);
}

static void on_end(struct estate *estate, const struct chore *chore)
{
	(void)chore;
	estate->has_ended = true;
	standalone_jvm_clear(&estate->java);
	target_close(&estate->target);
}

void estate_end(struct estate *estate)
{
	post(estate, on_end, NULL, 0);
	estate_refresh(estate, true);
}

bool estate_read(struct estate *estate, void (*visit)(const struct holding *, void *),
		 void *context, struct footprint *first, struct footprint *last)
{
	LOCKED(&estate->lock);

	vec_for_each(holding, &estate->holdings)
		visit(holding, context);
	*first = estate->first;
	*last = estate->last;
	return estate->has_footprint;
}

u64 estate_vanished_bytes(struct estate *estate)
{
	LOCKED(&estate->lock);
	return estate->vanished_bytes;
}
