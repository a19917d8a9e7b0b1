#include "daemon/engines/jvm/lock_engine.h"

#include "daemon/engines/jvm/availability.h"
#include "daemon/engines/waits/wait_engine.h"

struct lock_engine {
	struct wait_engine waits;
	struct availability availability;
};

static struct availability *availability_of(struct engine *engine)
{
	return &((struct lock_engine *)engine)->availability;
}

static void configure(struct mixstack_bpf *bpf, const struct capture_options *options)
{
	wait_engine_configure(bpf, options);
	bpf->rodata->waits_are_for_locks = true;
	bpf->rodata->serials_are_sent = true;
}

static int init(struct engine *engine, struct error *err)
{
	(void)err;
	availability_init(availability_of(engine), engine);
	return 0;
}

/* A wait whose process has ended is no loss, since it may not have been for a lock. */
static bool take_record(struct engine *engine, const struct record_header *header, size_t size)
{
	(void)size;
	if (header->type != RECORD_WAIT)
		return process_waits_take_hold(engine, header);
	process_waits_post(engine, header);
	return true;
}

static void describe(struct engine *engine, struct profile *profile)
{
	availability_describe(availability_of(engine), profile);
}

static int check(struct engine *engine, struct error *err)
{
	return availability_check(availability_of(engine), err);
}

static void process_init(struct process *process)
{
	wait_engine_init_process(process, false);
}

static void process_clear(struct process *process)
{
	wait_engine_clear_process(process);
	availability_forget(availability_of(process->context->engine), process);
}

static void on_jvm_found(struct process *process)
{
	const struct hotspot_layout *layout = jvm_layout(process_jvm(process));
	struct error err;

	availability_explain_threads(process_jvm(process), &err);
	availability_count_jvm(availability_of(process->context->engine), process->target.pid,
			       layout->thread.tls && layout->object.park_blocker ? NULL : &err);
	wait_engine_note_jvm(process);
}

static void on_jvm_obstacle(struct process *process, const char *obstacle)
{
	availability_note_obstacle(availability_of(process->context->engine), process->target.pid,
				   obstacle);
}

/* Only a thread that waits for a lock is worth a walk. The lock's class becomes its leaf. */
static bool wants_sleeper(struct process *process, const struct stack_record *record,
			  struct raw_stack *stack)
{
	struct code_view code = process_view(process, process->space);
	u64 klass;

	if (!process_jvm(process) || !replay_find_lock(&code, stack->start, &klass)) {
		process_waits_ignore(process, record);
		return false;
	}
	/* A garbage collector may be moving the object now, and BPF may have seen it at rest. */
	stack->leaf = replay_class(&code, klass ?: stack->leaf.address);
	return true;
}

const struct engine_type lock_engine_type = {
	WAIT_ENGINE_COMMON,
	.state_bytes = sizeof(struct lock_engine),
	.needs_jvms = true,
	.configure = configure,
	.init = init,
	.take_record = take_record,
	.describe = describe,
	.check = check,
	.process_init = process_init,
	.process_clear = process_clear,
	.on_jvm_found = on_jvm_found,
	.on_jvm_obstacle = on_jvm_obstacle,
	.wants_sleeper = wants_sleeper,
};
