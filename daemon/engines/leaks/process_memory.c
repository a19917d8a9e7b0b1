#include "daemon/engines/leaks/process_memory.h"

#include <fcntl.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/page_size.h"
#include "daemon/engines/leaks/compiler_watch.h"
#include "daemon/engines/leaks/regions.h"
#include "symbolizer/hotspot/standalone.h"
#include "symbolizer/resident.h"

/* A reading holds the process's lock on its mappings, so it gets one part in this many of the time.
 */
#define READING_SHARE 100
/* Once the series' points are further apart, it gets less. */
#define LATE_READING_SHARE 400
#define EARLY_NS (8 * NS_PER_S)
#define MAX_QUEUED_CHORES 200000
#define MAX_QUEUED_BLOCKS 200000
#define MAX_LISTED_REGIONS 2048

struct chore {
	struct job job;
	struct process_memory *memory;
	void (*run)(struct process_memory *, const struct chore *);
	size_t size;
	u64 data[];
};

struct process_memory {
	const struct capture_options *options;
	struct work_queue *queue;
	struct collector *collector;
	_Atomic u64 finished_chores;
	u32 queued_chores;
	bool is_refreshing;
	struct progress progress;
	/* The governor takes this, and must not wait behind a report. */
	pthread_mutex_t advice_lock;
	struct probe_advice advice;

	/* The queue's. */
	struct target target;
	struct standalone_jvm java;
	region_list regions;
	struct heap_watch *watch; /* NULL once it can have nothing to say */
	struct compiler_watch compilers;
	u64 heap[2];
	u64 forgotten_ns; /* regions that were mapped by then are left out */
	u64 first_reading_ns, next_reading_ns;
	u64 repeated_bytes; /* as of the last reading */
	bool has_ended;

	pthread_mutex_t lock;
	live_allocation_list allocations;
	struct footprint first, last;
	bool has_footprint;
	struct largest_compilation compilation;
	VEC(struct block_record) inbox;
	struct heap_findings findings;
	bool has_findings;
};

/* They share the time for censuses. */
static _Atomic u32 live_count;

static void run_chore(struct job *job)
{
	SCOPED(free) struct chore *chore = (struct chore *)job;

	chore->run(chore->memory, chore);
	chore->memory->finished_chores++;
	__atomic_sub_fetch(&chore->memory->queued_chores, 1, __ATOMIC_RELAXED);
}

static void post(struct process_memory *memory,
		 void (*run)(struct process_memory *, const struct chore *), const void *data,
		 size_t size)
{
	struct chore *chore = xreallocarray(NULL, sizeof(*chore) + size, 1);

	*chore = (struct chore){ .job.run = run_chore, .memory = memory, .run = run, .size = size };
	if (size)
		memcpy(chore->data, data, size);
	__atomic_add_fetch(&memory->queued_chores, 1, __ATOMIC_RELAXED);
	work_queue_post(memory->queue, &chore->job);
}

static void read_footprint(struct process_memory *memory)
{
	struct resident resident;
	struct error ignored;

	if (resident_read(&memory->target, memory->java.jvm, &resident, &ignored) < 0 ||
	    !resident.total)
		return;

	memory->repeated_bytes = resident.repeated_bytes;

	LOCKED(&memory->lock);
	memory->last = (struct footprint){
		resident.total - resident.repeated_bytes,
		resident.bytes[RESIDENT_JAVA_HEAP] - resident.repeated_bytes,
	};
	memory->first = memory->has_footprint ? memory->first : memory->last;
	memory->has_footprint = true;
}

/* The total alone costs next to nothing, and keeps the last reading of a dying process fresh. */
static void read_total(struct process_memory *memory)
{
	SCOPED(fd) int fd = target_open_proc(&memory->target, "statm", O_RDONLY);
	char text[128] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return;

	u64 bytes = strtoull(text + strcspn(text, " "), NULL, 10) * page_bytes();
	LOCKED(&memory->lock);

	if (bytes > memory->repeated_bytes)
		memory->last.resident_bytes = bytes - memory->repeated_bytes;
}

static struct heap_subject subject_of(struct process_memory *memory)
{
	struct error ignored;
	bool is_open = !memory->has_ended && target_open_memory(&memory->target, &ignored) == 0;
	LOCKED(&memory->lock);

	return (struct heap_subject){ is_open ? &memory->target : NULL,
				      memory->java.jvm,
				      &memory->progress,
				      memory->last.resident_bytes -
					      MIN(memory->last.heap_bytes,
						  memory->last.resident_bytes),
				      MAX(live_count, 1U),
				      capture_options_sharers(memory->options),
				      memory->options->duration_ns };
}

/* Only the chore that calls this gets the records, so that they stay in order. */
static void empty_inbox(struct process_memory *memory)
{
	pthread_mutex_lock(&memory->lock);
	typeof(memory->inbox) records = memory->inbox;

	memory->inbox = (typeof(records)){ 0 };
	pthread_mutex_unlock(&memory->lock);
	vec_for_each(record, &records)
		if (memory->watch)
			heap_watch_take_record(memory->watch, record);
	vec_free(&records);
}

static void tend_heap(struct process_memory *memory)
{
	struct heap_subject subject = subject_of(memory);

	heap_watch_tend(memory->watch, &subject);
	LOCKED(&memory->advice_lock);
	memory->advice = heap_watch_advice(memory->watch);
}

static void read_process(struct process_memory *memory)
{
	struct error ignored;

	/* The JVM may be yet to start. */
	if (!memory->java.jvm) {
		standalone_jvm_clear(&memory->java);
		standalone_jvm_open(&memory->java, memory->target.pid, &ignored);
	}

	/* By the clock, one preemption on a busy machine would put off the next for seconds. */
	u64 begin_ns = now_ns(), begin_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	/* If the thread whose folder this is has exited, the next reading takes another's. */
	scoped_fd(&memory->target.proc_fd);
	memory->target.proc_fd = -1;
	/* Only a Java heap takes the parts to tell. */
	if (memory->java.jvm || !memory->has_footprint)
		read_footprint(memory);
	else
		read_total(memory);
	regions_measure(&memory->regions, &memory->target);
	memory->first_reading_ns = memory->first_reading_ns ?: begin_ns;

	u64 share =
		begin_ns - memory->first_reading_ns < EARLY_NS ? READING_SHARE : LATE_READING_SHARE;

	memory->next_reading_ns = begin_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_cpu_ns) *
						     share *
						     capture_options_sharers(memory->options);
}

static void publish(struct process_memory *memory)
{
	/* Some may have been on their way through the ring. */
	regions_forget(&memory->regions, memory->forgotten_ns);

	LOCKED(&memory->lock);

	memory->allocations.count = 0;
	regions_list(&memory->regions, &memory->allocations);
	memory->compilation = memory->compilers.largest;
}

static void on_refresh(struct process_memory *memory, const struct chore *chore)
{
	__atomic_store_n(&memory->is_refreshing, false, __ATOMIC_RELAXED);
	regions_cut(&memory->regions, memory->heap[0], memory->heap[1], UINT64_MAX);
	if (!memory->has_ended && (chore->data[0] || now_ns() >= memory->next_reading_ns))
		read_process(memory);
	else if (!memory->has_ended)
		read_total(memory);
	if (!memory->has_ended && memory->java.jvm)
		compiler_watch_poll(&memory->compilers, memory->java.jvm);
	publish(memory);
	/* The first reading comes before the probes, and the last is followed by a census anyway.
	 */
	if (!memory->has_ended && !chore->data[0])
		tend_heap(memory);
}

void process_memory_refresh(struct process_memory *memory, bool at_once)
{
	if (!__atomic_exchange_n(&memory->is_refreshing, true, __ATOMIC_RELAXED) || at_once)
		post(memory, on_refresh, &(u64){ at_once }, sizeof(u64));
}

struct process_memory *process_memory_new(u32 pid, const struct capture_options *options,
					  const struct mixstack_bpf *bpf, struct workers *workers,
					  struct collector *collector)
{
	struct process_memory *memory = xcalloc(1, sizeof(*memory));

	memory->queue = work_queue_new(workers_quota(workers, target_user(pid)), false);
	memory->options = options;
	memory->collector = collector;
	memory->watch = heap_watch_new(bpf, collector);
	live_count++;
	target_init(&memory->target, pid);
	target_spare_pages(&memory->target);
	target_init(&memory->java.target, pid);
	pthread_mutex_init(&memory->lock, NULL);
	pthread_mutex_init(&memory->advice_lock, NULL);
	process_memory_refresh(memory, true);
	return memory;
}

static void on_region(struct process_memory *memory, const struct chore *chore)
{
	const struct region_record *change = (const void *)chore->data;

	if (!regions_apply(&memory->regions, change))
		collector_loss(memory->collector, "the table of mappings was full",
			       change->flags & REGION_IS_RESERVATION ? 0 : change->size, 1);
}

void process_memory_change_region(struct process_memory *memory, const struct region_record *change)
{
	if (__atomic_load_n(&memory->queued_chores, __ATOMIC_RELAXED) < MAX_QUEUED_CHORES)
		post(memory, on_region, change, sizeof(*change));
	else
		collector_warn(
			memory->collector,
			"the mappings of pid %u are out of date, since its memory did not answer",
			change->header.pid);
}

static void on_heap(struct process_memory *memory, const struct chore *chore)
{
	memcpy(memory->heap, chore->data, sizeof(memory->heap));
}

void process_memory_set_heap(struct process_memory *memory, u64 begin, u64 end)
{
	post(memory, on_heap, (u64[]){ begin, end }, sizeof(memory->heap));
}

struct probe_change {
	enum traced_kind kind;
	u64 time_ns;
	bool is_pause, sees_frees;
};

static enum lane lane_of_kind(enum traced_kind kind)
{
	return kind == TRACED_BLOCKS  ? LANE_BLOCKS
	       : kind == TRACED_PAIRS ? LANE_PAIRS
				      : LANE_LARGE_BLOCKS;
}

static void on_hold_back(struct process_memory *memory, const struct chore *chore)
{
	const enum traced_kind *kind = (const void *)chore->data;

	if (memory->watch && *kind != TRACED_MAPPINGS)
		heap_watch_hold_back(memory->watch, lane_of_kind(*kind));
}

void process_memory_hold_back(struct process_memory *memory, enum traced_kind kind)
{
	post(memory, on_hold_back, &kind, sizeof(kind));
}

static void on_probe_change(struct process_memory *memory, const struct chore *chore)
{
	const struct probe_change *change = (const void *)chore->data;
	enum lane lane = lane_of_kind(change->kind);

	if (change->kind == TRACED_MAPPINGS) {
		vec_for_each(region, &memory->regions)
			region->is_unproven |= change->is_pause;
	} else if (memory->watch && change->is_pause) {
		heap_watch_pause(memory->watch, lane, change->time_ns);
	} else if (memory->watch) {
		heap_watch_resume(memory->watch, lane, change->time_ns, change->sees_frees);
	}
}

void process_memory_pause(struct process_memory *memory, enum traced_kind kind, u64 time_ns)
{
	post(memory, on_probe_change, &(struct probe_change){ kind, time_ns, true, false },
	     sizeof(struct probe_change));
}

void process_memory_resume(struct process_memory *memory, enum traced_kind kind, u64 time_ns,
			   bool sees_frees)
{
	post(memory, on_probe_change, &(struct probe_change){ kind, time_ns, false, sees_frees },
	     sizeof(struct probe_change));
}

/* The chore's data are blocks from the ledger, or none if it is for the inbox alone. */
static void on_blocks(struct process_memory *memory, const struct chore *chore)
{
	const struct ledger_entry *entries = (const void *)chore->data;
	struct heap_subject subject = subject_of(memory);

	for (size_t i = 0; memory->watch && i < chore->size / sizeof(*entries); i++)
		heap_watch_catch(memory->watch, &entries[i]);
	empty_inbox(memory);
	if (memory->watch)
		heap_watch_look(memory->watch, &subject);
}

void process_memory_follow(struct process_memory *memory, const struct ledger_entry *entries,
			   size_t count)
{
	post(memory, on_blocks, entries, count * sizeof(*entries));
}

bool process_memory_take_block(struct process_memory *memory, const struct block_record *record)
{
	pthread_mutex_lock(&memory->lock);
	size_t count = memory->inbox.count;

	if (count < MAX_QUEUED_BLOCKS)
		vec_push(&memory->inbox, *record);
	pthread_mutex_unlock(&memory->lock);
	if (!count)
		post(memory, on_blocks, NULL, 0);
	return !count;
}

struct probe_advice process_memory_advice(struct process_memory *memory)
{
	LOCKED(&memory->advice_lock);
	return memory->advice;
}

/* A cleaner may unmap a file, as one may free a block. */
static void list_mapped_files(const region_list *regions, ledger_entry_list *entries)
{
	u32 copies = regions->count / MAX_LISTED_REGIONS + 1;

	for (size_t i = 0; i < regions->count; i += copies) {
		const struct region *region = &regions->items[i];
		u64 bytes = MAX(region->resident_bytes, page_bytes());

		if (region->is_measured && region->flags & REGION_HAS_INODE)
			vec_push(entries, { { .address = region->begin },
					    { region->stack, region->end - region->begin,
					      .birth_ns = region->birth_ns, .weight = bytes },
					    copies,
					    true });
	}
}

/* The first entry has only the time. */
static void on_conclude(struct process_memory *memory, const struct chore *chore)
{
	const struct ledger_entry *blocks = (const void *)chore->data;
	struct heap_subject subject = subject_of(memory);
	struct heap_findings findings = { 0 };
	ledger_entry_list entries = { 0 };

	for (size_t i = 1; i < chore->size / sizeof(*blocks); i++)
		vec_push(&entries, blocks[i]);
	list_mapped_files(&memory->regions, &entries);
	empty_inbox(memory);
	if (memory->watch)
		heap_watch_conclude(memory->watch, &subject, blocks->block.birth_ns, entries.items,
				    entries.count, &findings);
	vec_free(&entries);

	LOCKED(&memory->lock);

	heap_findings_clear(&memory->findings);
	memory->findings = findings;
	memory->has_findings = true;
}

void process_memory_conclude(struct process_memory *memory, u64 end_ns,
			     const struct ledger_entry *entries, size_t count)
{
	SCOPED(free) struct ledger_entry *data = xcalloc(count + 1, sizeof(*data));

	data->block.birth_ns = end_ns;
	if (count)
		memcpy(data + 1, entries, count * sizeof(*entries));
	post(memory, on_conclude, data, (count + 1) * sizeof(*data));
}

bool process_memory_take_findings(struct process_memory *memory, struct heap_findings *out)
{
	LOCKED(&memory->lock);
	bool has_findings = memory->has_findings;

	*out = memory->findings;
	memory->findings = (struct heap_findings){ 0 };
	memory->has_findings = false;
	return has_findings;
}

u64 process_memory_progress(struct process_memory *memory)
{
	LOCKED(&memory->lock);

	return memory->has_findings ? 0
				    : 1 + memory->finished_chores + memory->progress.done_bytes +
					      memory->progress.total_bytes;
}

static void on_forget(struct process_memory *memory, const struct chore *chore)
{
	memory->forgotten_ns = chore->data[0];
	publish(memory);
}

void process_memory_forget_regions(struct process_memory *memory, u64 time_ns)
{
	post(memory, on_forget, &time_ns, sizeof(time_ns));
}

static void on_restart(struct process_memory *memory, const struct chore *chore)
{
	(void)chore;
	if (memory->has_ended)
		return;
	read_total(memory);
	pthread_mutex_lock(&memory->lock);
	memory->first = memory->last;
	pthread_mutex_unlock(&memory->lock);
	tend_heap(memory);
}

void process_memory_restart_footprint(struct process_memory *memory)
{
	post(memory, on_restart, NULL, 0);
}

static void on_end(struct process_memory *memory, const struct chore *chore)
{
	(void)chore;
	if (memory->has_ended)
		return;
	memory->has_ended = true;
	live_count--;
	empty_inbox(memory);
	if (!heap_watch_has_evidence(memory->watch))
		heap_watch_free(MOVE(memory->watch));
	standalone_jvm_clear(&memory->java);
	target_close(&memory->target);
}

void process_memory_end(struct process_memory *memory)
{
	post(memory, on_end, NULL, 0);
	process_memory_refresh(memory, true);
}

bool process_memory_read(struct process_memory *memory,
			 void (*visit)(const struct live_allocation *, void *), void *context,
			 struct footprint *first, struct footprint *last)
{
	LOCKED(&memory->lock);

	vec_for_each(allocation, &memory->allocations)
		visit(allocation, context);
	*first = memory->first;
	*last = memory->last;
	return memory->has_footprint;
}

void process_memory_add_compilation(struct process_memory *memory,
				    struct largest_compilation *largest)
{
	LOCKED(&memory->lock);

	if (memory->compilation.bytes > largest->bytes)
		*largest = memory->compilation;
}
