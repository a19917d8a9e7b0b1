/* Has BPF follow the pauses of a process's JVM, and puts them into the capture's collector. */
#include "daemon/capture/process_state.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "common/clock.h"
#include "daemon/capture/pause_decoder.h"
#include "daemon/capture/thread_hooks.h"

/* A JVM leaves in a safepoint that never ends (VM_Exit), which is news only if it takes long. */
#define NOTABLE_EXIT_NS (10 * NS_PER_MS)

struct process_pauses {
	struct jvm_pauses jvm;
	struct pause_decoder decoder;
	u32 lasting_gaps;
	u32 vm_thread; /* 0 if it was not found */
	char process_name[COMM_BYTES + 1];
};

static void take_pause(const struct decoded_pause *decoded, void *context)
{
	struct process *process = context;
	struct pause_source source = { .process = process->pauses->process_name,
				       .labels = &process->labels.set,
				       .operation = decoded->operation,
				       .cause = decoded->cause,
				       .pid = process->target.pid };
	struct pause pause = { .source = &source,
			       .span_ns = decoded->paused_ns,
			       .paused_ns = decoded->paused_ns,
			       .reach_ns = decoded->reach_ns,
			       .is_unfinished = decoded->is_unfinished };

	if (decoded->is_collection && !*decoded->cause && !*decoded->operation)
		source.cause = "unknown GC cause";
	if (decoded->is_unfinished && process->has_ended && !decoded->is_collection &&
	    decoded->paused_ns < NOTABLE_EXIT_NS)
		return;
	/* An idle JVM has had no stack, which would have set its labels. */
	if (!process->labels.knows_main_class && !process->has_ended)
		labels_update(&process->labels, process->context->label_cache, &process->target,
			      true, &(struct stack_record){ .header.time_ns = now_ns() });
	pause_collector_add(process->context->pauses, PAUSE_SAFEPOINT, pause, decoded->start_ns);
}

static void decode(struct process *process, const struct pause_record *record)
{
	struct process_pauses *pauses = process->pauses;

	pause_decoder_add(&pauses->decoder, record,
			  jvm_pauses_operation(&pauses->jvm, process_jvm(process), record),
			  jvm_pauses_cause(&pauses->jvm, record));
	if (pauses->decoder.gaps)
		pause_collector_add_gaps(process->context->pauses, pauses->decoder.gaps);
	pauses->decoder.gaps = 0;
}

static void read_process_name(struct process *process, char name[COMM_BYTES + 1])
{
	SCOPED(fd) int fd = target_open_proc(&process->target, "comm", O_RDONLY);

	if (read(fd, name, COMM_BYTES) > 0)
		name[strcspn(name, "\n")] = '\0';
}

static int watches_fd(const struct process *process)
{
	return bpf_map__fd(process->context->bpf->maps.pause_watches);
}

static bool hook_vm_thread(struct process *process)
{
	u32 tid = process->pauses->vm_thread = jvm_find_vm_thread(process_jvm(process));

	return tid && thread_hooks_add(process->context->vm_thread_hooks, tid);
}

static bool start_watching(struct process *process)
{
	struct process_pauses *pauses = process->pauses;
	const struct jvm *jvm = process_jvm(process);
	struct pause_record first = { 0 };
	struct pause_watch watch = { 0 };

	if (!jvm || !hook_vm_thread(process))
		return false;
	jvm_pauses_init(&pauses->jvm, jvm);
	if (pauses->jvm.traits.clock == PAUSE_CLOCK_NONE ||
	    !jvm_pauses_read(&pauses->jvm, jvm, &first))
		return false;
	first.header.time_ns = now_ns();
	watch.layout = pauses->jvm.layout;
	memcpy(watch.words, first.words, sizeof(watch.words));
	if (bpf_map_update_elem(watches_fd(process), &process->serial, &watch, BPF_ANY) < 0)
		return false;
	pauses->decoder = (struct pause_decoder){ .traits = pauses->jvm.traits,
						  .take = take_pause,
						  .context = process };
	read_process_name(process, pauses->process_name);
	decode(process, &first);
	if (pause_collector_has_started(process->context->pauses) &&
	    (first.words[PAUSE_WORD_COLLECTIONS] || first.words[PAUSE_WORD_COUNTER] ||
	     first.words[PAUSE_WORD_BEGUN] || first.words[PAUSE_WORD_BEGIN]))
		pause_collector_add_gaps(process->context->pauses, PAUSE_GAP_LATE);
	return true;
}

static u32 lasting_gaps_of(const struct jvm_pauses *jvm)
{
	if (jvm->traits.clock == PAUSE_CLOCK_FLAG)
		return PAUSE_GAP_ONLY_COLLECTIONS;
	return (jvm->layout.addresses[PAUSE_WORD_OPERATION] ? 0 : PAUSE_GAP_OPERATIONS) |
	       (jvm->layout.cause_text || jvm->layout.addresses[PAUSE_WORD_CAUSE]
			? 0
			: PAUSE_GAP_CAUSES);
}

void process_watch_pauses(struct process *process)
{
	if (process->pauses || process->has_ended || process->jvm_is_parents)
		return;
	process->pauses = xcalloc(1, sizeof(*process->pauses));
	process->pauses->lasting_gaps = start_watching(process)
						? lasting_gaps_of(&process->pauses->jvm)
						: PAUSE_GAP_UNWATCHED;
	pause_collector_add_jvm(process->context->pauses, process->pauses->lasting_gaps);
}

void process_take_pause_record(struct process *process, struct task *task)
{
	if (process->pauses && process->pauses->decoder.has_begun)
		decode(process, (const struct pause_record *)task->data);
}

/* If BPF has dropped a record since the last one, a pause that seems to go on may have ended. */
static void finish(struct process *process, u64 end_ns)
{
	struct pause_decoder *decoder = &process->pauses->decoder;
	struct pause_watch watch;

	if (!decoder->has_begun)
		return;
	if (bpf_map_lookup_elem(watches_fd(process), &process->serial, &watch) == 0 &&
	    watch.dropped_sequence > decoder->last.sequence)
		pause_collector_add_gaps(process->context->pauses, PAUSE_GAP_DROPPED);
	else
		pause_decoder_finish(decoder, end_ns);
	/* What BPF sends from now on came after the end. */
	decoder->has_begun = false;
}

void process_finish_pauses(struct process *process, struct task *task)
{
	(void)task;
	if (process->pauses)
		finish(process, process->context->end_ns);
}

void process_clear_pauses(struct process *process)
{
	SCOPED(free) struct process_pauses *pauses = process->pauses;

	if (!pauses)
		return;
	finish(process, pauses->decoder.last.header.time_ns);
	bpf_map_delete_elem(watches_fd(process), &process->serial);
	if (pauses->vm_thread)
		thread_hooks_remove(process->context->vm_thread_hooks, pauses->vm_thread);
	pause_collector_remove_jvm(process->context->pauses, pauses->lasting_gaps);
	jvm_pauses_clear(&pauses->jvm);
	process->pauses = NULL;
}
