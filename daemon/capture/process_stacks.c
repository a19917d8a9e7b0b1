/* Takes one raw stack of a process to its names, walking it again where BPF could not finish. */
#include "daemon/capture/process_state.h"

#include "common/clock.h"
#include "daemon/capture/leaks/tracer.h"

/* Above the scheduler in a stack are the frames of its tracepoint, at most so many. */
#define MAX_TRACING_FRAMES 8

/* Puts a better walk in place of BPF's, if there is one. Returns a file that it needs first. */
static struct file *walk_again(struct process *process, const struct address_space *space,
			       struct raw_stack *stack)
{
	struct code_view code = process_view(process, space);
	struct replay replay = { .code = &code, .stack = stack };
	struct error ignored;

	target_open_memory(&process->target, &ignored);
	replay_run(&replay);
	if (replay.needs_jvm && !file_is_loaded(process->libjvm))
		return process->libjvm;
	if (replay.needs_jvm && process_find_jvm(process, stack->record->header.time_ns)) {
		code = process_view(process, space);
		replay_run(&replay);
	}
	if (replay.needs_jvm && process_hold_for_jvm(process, stack->record->header.time_ns))
		return process->libjvm;
	naming_pin(&process->naming, &code, replay.frames, replay.frame_count);
	/* Once classes are unloaded, others may be where these frames point. */
	if (replay.read_java_frames && !stack->record->is_asleep &&
	    jvm_unload_count(process->jvm) != stack->start->unload_count)
		return NULL;
	if (raw_kind(&stack->leaf) == RAW_CLASS && !stack->start->jvm_is_known && process->jvm)
		stack->leaf = replay_class(&code, stack->leaf.address);
	stack->frames = replay.frames;
	stack->frame_count = replay.frame_count;
	return replay.needed_file;
}

/* Reads the perf map if the stack has code without a file, unless it was read since. */
static void refresh_perf_map(struct process *process, const struct address_space *space,
			     const struct raw_stack *stack)
{
	for (u32 i = 0; i < stack->frame_count &&
			process->perf_map_read_at_ns <= stack->record->header.time_ns;
	     i++) {
		const struct raw_frame *frame = &stack->frames[i];
		const struct mapping *mapping = raw_kind(frame) == RAW_NATIVE
							? address_space_find(space, frame->address)
							: NULL;

		if (!mapping || mapping->file)
			continue;
		process->perf_map = process->perf_map ?: perf_map_new();
		process->perf_map_read_at_ns = now_ns();

		const char *refusal = perf_map_refresh(process->perf_map, &process->target);

		if (refusal)
			collector_warn(process->context->collector,
				       "the perf map of pid %u is ignored, since %s",
				       process->target.pid, refusal);
		if (perf_map_skipped_lines(process->perf_map))
			collector_warn(process->context->collector,
				       "the perf map of pid %u has lines that are malformed or "
				       "past its limits; they are skipped",
				       process->target.pid);
	}
}

static void begin_leak_stack(struct process *process, const struct stack_record *record)
{
	struct tracer *tracer = process->context->tracer;

	naming_add(&process->naming, &(struct named_frame){ tracer_site_name(tracer, record->site),
							    "", 0, FRAME_NATIVE });
	if (process->jvm && !process->tracer_knows_jvm)
		process->tracer_knows_jvm =
			tracer_add_jvm(tracer, process->target.pid, process->serial, process->jvm);
}

static void add_kernel_frames(struct process *process, const struct raw_stack *stack)
{
	const struct kernel_symbols *symbols = process->context->kernel;
	u32 count = stack->record->kernel_count, first = 0;

	/* A sweep's stacks lack the scheduler's own functions, so those of a switch lose them too.
	 */
	for (u32 i = 0; stack->record->header.type == RECORD_WAIT_STACK &&
			i < MIN(count, first + MAX_TRACING_FRAMES);
	     i++)
		first = kernel_symbols_in_scheduler(symbols, stack->kernel[i]) ? i + 1 : first;
	naming_add_kernel(&process->naming, symbols, stack->kernel + first, count - first,
			  stack->record->header.type == RECORD_WAIT_STACK);
}

/* Whether a sleeping thread is worth a walk. For locks, this finds the leaf. */
static bool wants_sleeper(struct process *process, struct raw_stack *stack)
{
	struct code_view code = process_view(process, process->space);
	u64 klass;

	if (process->context->event != EVENT_LOCK)
		return true;
	if (!process->jvm || !replay_find_lock(&code, stack->start, &klass))
		return false;
	stack->leaf = replay_class(&code, klass);
	return true;
}

static void deliver(struct process *process, const struct stack_record *record)
{
	if (record->header.type != RECORD_WAIT_STACK)
		naming_submit(&process->naming, record, &process->labels, 1);
	/* If the thread has run since, what was read of its stack is not where it waited. */
	else if (record->is_asleep &&
		 !triggers_still_waits(process->context->triggers, record->key))
		waits_give_up(&process->waits, record, true);
	else
		waits_take_stack(&process->waits, record);
}

struct file *process_name_stack(struct process *process, const struct address_space *space,
				struct raw_stack stack)
{
	const struct stack_record *record = stack.record;
	struct naming *naming = &process->naming;
	struct code_view code = process_view(process, space);
	struct file *needed = NULL;

	/* Only the JVM can tell whether it waits for a lock. */
	if (record->is_asleep && process->libjvm && !file_is_loaded(process->libjvm))
		return process->libjvm;
	if (record->is_asleep && !wants_sleeper(process, &stack)) {
		waits_give_up(&process->waits, record, false);
		return NULL;
	}
	/* Stacks that wait for a file rely on the names that were pinned for them. */
	if (process->jvm && !process->waiting_stacks &&
	    jvm_age_names(process->jvm, record->header.time_ns))
		naming_forget(naming);
	labels_update(&process->labels, process->context->label_cache,
		      process->target.pid ? &process->target : NULL, process->jvm, record);
	naming_pin(naming, &code, stack.frames, stack.start ? stack.frame_count : 0);
	if (stack.start && (needed = walk_again(process, space, &stack)))
		return needed;
	refresh_perf_map(process, space, &stack);
	code = process_view(process, space);
	naming_begin(naming);
	if (record->header.type == RECORD_LEAK_STACK)
		begin_leak_stack(process, record);
	naming_add_class(naming, &code, &stack.leaf);
	add_kernel_frames(process, &stack);
	if ((needed = naming_add_user(naming, &code, stack.frames, stack.frame_count)))
		naming_pin(naming, &code, stack.frames, stack.frame_count);
	else
		deliver(process, record);
	return needed;
}
