#include "daemon/engines/waits/process_waits.h"

#include <bpf/bpf.h>

#include "common/clock.h"
#include "daemon/capture/ring_reader.h"
#include "daemon/engines/waits/resumes.h"

#define RING_BYTES (8ULL << 20)
/*
 * To read a sleeping thread's name, we wait for a garbage collection to end, but for at most this
 * long in each period.
 */
#define GC_PATIENCE_NS NS_PER_S
#define GC_PERIOD_NS (10 * NS_PER_S)
#define GC_POLL_US 2000

static struct waits *waits_of(const struct process *process)
{
	return &((struct process_waits *)process->engine_state)->waits;
}

void process_waits_configure(struct mixstack_bpf *bpf, const struct capture_options *options)
{
	bpf->rodata->min_wait_ns = options->min_wait_ns;
	bpf->rodata->waits_keep_times = options->keeps_times;
	programs_grow_ring(bpf, RING_BYTES);
	bpf_program__set_autoload(bpf->progs.on_switch, true);

	struct btf *kernel = btf__load_vmlinux_btf();

	resumes_choose_program(bpf, kernel);
	/* Without this allocator, which came in Linux 6.1, the scheduler can't safely allocate. */
	if (kernel && btf__find_by_name_kind(kernel, "bpf_mem_alloc", BTF_KIND_STRUCT) > 0)
		bpf_map__set_map_flags(bpf->maps.thread_waits, BPF_F_NO_PREALLOC);
	btf__free(kernel);
}

void process_waits_init(struct process *process, bool splits_queue)
{
	waits_init(waits_of(process), &process->naming, &process->labels,
		   &process->context->unplaced_value, splits_queue);
	waits_of(process)->min_wait_ns = process->context->engine->options->min_wait_ns;
}

void process_waits_clear(struct process *process)
{
	waits_clear(waits_of(process));
}

static void on_wait(struct process *process, struct task *task)
{
	waits_take_time(waits_of(process), (const struct wait_time_record *)task->data);
}

static void on_hold(struct process *process, struct task *task)
{
	holds_add(&waits_of(process)->holds, &process->naming,
		  (const struct hold_record *)task->data);
}

bool process_waits_take_hold(struct engine *engine, const struct record_header *header)
{
	if (header->type != RECORD_HOLD)
		return false;

	struct process *process = tracker_find_sender(&engine->reader->tracker, header);

	if (process)
		process_add_record(process, on_hold, header, sizeof(struct hold_record), 0);
	return true;
}

/* A wait can outlast its address space, which an exec or an exit on another thread ends. */
bool process_waits_post(struct engine *engine, const struct record_header *header)
{
	const struct wait_time_record *wait = (const void *)header;
	struct process *process = tracker_find_sender(&engine->reader->tracker, header);

	if (process)
		process_add_record(process, on_wait, wait, sizeof(*wait), wait_record_ns(wait));
	return process;
}

bool process_waits_take_record(struct engine *engine, const struct record_header *header,
			       size_t size)
{
	const struct wait_time_record *wait = (const void *)header;

	(void)size;
	if (header->type != RECORD_WAIT)
		return process_waits_take_hold(engine, header);
	if (!process_waits_post(engine, header))
		collector_loss(engine->context->collector,
			       "the process exited or called exec before its wait was reported",
			       wait_record_ns(wait), wait->own.count + wait->passed.count);
	return true;
}

bool process_still_waits(const struct process *process, u64 id)
{
	struct thread_wait wait;
	u32 thread = wait_thread(id);

	return bpf_map_lookup_elem(bpf_map__fd(process->context->bpf->maps.thread_waits), &thread,
				   &wait) == 0 &&
	       wait.id == id && wait.since_ns;
}

/*
 * If a sleeper has run since, what was read of it is not where it waited. BPF has then sent its
 * stack again.
 */
static bool has_run_since(const struct process *process, const struct stack_record *record)
{
	return record->is_asleep && !process_still_waits(process, record->key);
}

bool process_waits_want_stack(struct process *process, const struct stack_record *record)
{
	return record->header.type != RECORD_WAIT_STACK ||
	       (waits_want_stack(waits_of(process), record) && !has_run_since(process, record));
}

void process_waits_ignore(struct process *process, const struct stack_record *record)
{
	if (!has_run_since(process, record))
		waits_ignore(waits_of(process), record);
}

/* This polls, since a JVM tells no other process when a collection ends. */
static void await_collection(struct process *process)
{
	struct process_waits *state = process->engine_state;

	while (jvm_is_collecting(process_jvm(process))) {
		u64 now = now_ns();

		if (now >= state->gc_wait_began_ns + GC_PERIOD_NS)
			state->gc_wait_began_ns = now;
		if (now >= state->gc_wait_began_ns + GC_PATIENCE_NS)
			return;
		usleep(GC_POLL_US);
	}
}

/* A thread that has not run since its stack was taken has not changed its name either. */
void process_waits_name_thread(struct process *process, struct stack_record *record)
{
	struct thread_name_text text;

	if (record->header.type != RECORD_WAIT_STACK || !record->thread_pointer ||
	    !process_jvm(process) || (record->name.hash && !record->name.is_past))
		return;
	if (record->is_asleep)
		await_collection(process);

	struct code_view code = process_view(process, process->space);

	replay_thread_name(&code, record->thread_pointer, &text);
	if (!text.name.hash || !process_still_waits(process, record->key))
		return;
	record->name = text.name;
	collector_thread(process->context->collector, record, text.bytes);
}

static void spare_second_walk(const struct process *process, u64 id)
{
	__atomic_store_n(&process->context->bpf->bss->waits_read[wait_thread(id) % READ_WAIT_SLOTS],
			 id, __ATOMIC_RELAXED);
}

bool process_waits_take_stack(struct process *process, const struct stack_record *record)
{
	if (record->header.type == RECORD_HOLDER_STACK) {
		struct held_stack *stack = naming_hold(&process->naming);

		holds_name(&waits_of(process)->holds, record, stack);
		naming_release(&process->naming, stack);
		return true;
	}
	if (record->header.type != RECORD_WAIT_STACK)
		return false;
	if (has_run_since(process, record))
		return true;
	waits_take_stack(waits_of(process), record);
	if (record->is_asleep)
		spare_second_walk(process, record->key);
	return true;
}
