#include "daemon/threads/summary.h"

#include "common/text.h"
#include "daemon/profile/frame_owner.h"
#include "daemon/threads/wording.h"

#define SHOWN_DEADLOCKS 3
#define SHOWN_PER_DEADLOCK 4
#define SHOWN_CULPRITS 3
#define SHOWN_GROUPS 4

static const char *plural(u64 count)
{
	return count == 1 ? "" : "s";
}

/* The innermost frame outside the JDK, and the innermost of Java's if that is another. */
static void write_place(FILE *out, const struct thread_dump *dump, const struct dump_thread *thread,
			bool wants_top)
{
	const struct dump_frame *top = NULL, *own = NULL, *other = NULL;

	for (u32 i = 0; i < stack_depth(&dump->table, thread->stack) && !own; i++) {
		const struct dump_frame *frame = stack_frame(&dump->table, thread->stack, i);

		if (frame->kind == FRAME_JAVA) {
			top = top ?: frame;
			own = method_is_jdks(frame->name) || strstr(frame->name, "$$Lambda")
				      ? NULL
				      : frame;
		} else if (frame->kind != FRAME_KERNEL) {
			other = other ?: frame;
		}
	}
	if (!top && !other)
		return;
	fputs(" in ", out);
	wording_frame(out, own ?: top ?: other);
	if (wants_top && own && top != own) {
		fputs(",\n      which is in ", out);
		wording_frame(out, top);
	}
}

static void write_counts(FILE *out, const struct thread_dump *dump)
{
	static const char *const states[] = { "BLOCKED", "RUNNABLE", "WAITING", "TIMED_WAITING" };
	u64 counts[ARRAY_SIZE(states)] = { 0 }, java_count = 0, virtual_count = 0;
	const char *separator = ": ";

	vec_for_each(thread, &dump->threads) {
		java_count += thread->id || thread->java_thread;
		virtual_count += thread->is_virtual;
		for (size_t i = 0; i < ARRAY_SIZE(states); i++)
			counts[i] += text_are_same(thread_state_name(thread), states[i]);
	}
	fprintf(out, "Pid %u has %s Java thread%s", dump->pid, text_count(java_count).text,
		plural(java_count));
	if (virtual_count)
		fprintf(out, " (%s virtual)", text_count(virtual_count).text);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		if (!counts[i])
			continue;
		fprintf(out, "%s%s %s", separator, text_count(counts[i]).text, states[i]);
		separator = ", ";
	}
	fputs(".\n", out);
	if (dump->is_collecting)
		fprintf(out,
			"GARBAGE COLLECTION had it paused for over 100 ms. `mixstack record -p %u "
			"-d 30` lists pauses.\n",
			dump->pid);
	if (dump->is_stopped)
		fprintf(out,
			"It is stopped, by a signal or a debugger. `kill -CONT %u` ends a stop by "
			"a signal.\n",
			dump->pid);
}

static void write_deadlock(FILE *out, const struct thread_dump *dump,
			   const struct deadlock *deadlock, const u32 *held_up_counts)
{
	size_t count = deadlock->threads.count;
	u64 held_up = 0;

	vec_for_each(index, &deadlock->threads)
		held_up += held_up_counts[*index];
	fprintf(out, "\nDEADLOCK of %zu thread%s", count, plural(count));
	if (held_up)
		fprintf(out, ", which holds up %s more", text_count(held_up).text);
	fputs(deadlock->is_timed ? ". One of its waits has a timeout, which may end it:\n" : ":\n",
	      out);
	for (size_t i = 0; i < MIN(count, SHOWN_PER_DEADLOCK); i++) {
		const struct dump_thread *thread = &dump->threads.items[deadlock->threads.items[i]];

		fprintf(out, "  - \"%s\"", thread->name);
		write_place(out, dump, thread, false);
		fputs("\n      waits for ", out);
		wording_class(out, &thread->wait.object);
		fprintf(out, ", held by \"%s\"\n",
			dump->threads.items[deadlock->threads.items[(i + 1) % count]].name);
	}
	if (count > SHOWN_PER_DEADLOCK)
		fprintf(out, "  - and %zu more\n", count - SHOWN_PER_DEADLOCK);
}

static void write_deadlocks(FILE *out, const struct thread_dump *dump,
			    const struct ranked_thread *ranked)
{
	SCOPED(free) u32 *held_up_counts = xcalloc(dump->threads.count + 1, sizeof(u32));
	size_t count = dump->deadlocks.count;

	for (size_t i = 0; i < dump->threads.count; i++)
		held_up_counts[ranked[i].thread - dump->threads.items] = ranked[i].held_up_count;
	for (size_t i = 0; i < MIN(count, SHOWN_DEADLOCKS); i++)
		write_deadlock(out, dump, &dump->deadlocks.items[i], held_up_counts);
	if (count > SHOWN_DEADLOCKS)
		fprintf(out, "\nThe end of this text has all %s deadlocks.\n",
			text_count(count).text);
	if (!count)
		fputs(dump->may_miss_deadlock
			      ? "No deadlock is proven, but one can't be ruled out: see the notes "
				"below.\n"
			      : "No threads wait in a cycle for each other's locks.\n",
		      out);
}

static void write_thread(FILE *out, const struct thread_dump *dump,
			 const struct dump_thread *thread)
{
	fprintf(out, "\"%s\"", thread->name);
	if (thread->id)
		fprintf(out, ", %s", thread_state_name(thread));
	if (thread->is_uninterruptible)
		fputs(", in an uninterruptible sleep", out);
	write_place(out, dump, thread, true);
	fputc('\n', out);
}

static void write_safepoint(FILE *out, const struct thread_dump *dump)
{
	size_t count = 0;

	vec_for_each(thread, &dump->threads) {
		if (!thread->delays_safepoint || count++ >= SHOWN_CULPRITS)
			continue;
		if (count == 1)
			fputs("\nA SAFEPOINT has waited over 100 ms for these, and all other Java "
			      "code waits with it:\n",
			      out);
		fputs("  - ", out);
		write_thread(out, dump, thread);
	}
	if (count > SHOWN_CULPRITS)
		fprintf(out, "  - and %zu more\n", count - SHOWN_CULPRITS);
}

/* The owners at the ends of chains of waits. */
static void write_culprits(FILE *out, const struct thread_dump *dump,
			   const struct ranked_thread *ranked)
{
	size_t count = 0;

	for (const struct ranked_thread *next = ranked;
	     next < ranked + dump->threads.count && count < SHOWN_CULPRITS; next++) {
		if (!next->waiter || next->thread->wait.owner != NO_THREAD)
			continue;
		fprintf(out, "%s%s thread%s held up by the owner of ", count++ ? "" : "\n",
			text_count(next->held_up_count).text,
			next->held_up_count == 1 ? " is" : "s are");
		wording_class(out, &next->waiter->wait.object);
		fputs(":\n  - ", out);
		write_thread(out, dump, next->thread);
	}
}

static void write_abandoned_lock(FILE *out, const struct thread_dump *dump)
{
	vec_for_each(thread, &dump->threads) {
		if (!thread->wait.owner_has_ended)
			continue;
		fprintf(out, "\nThe thread \"%s\" has ENDED while it held ",
			thread->wait.owner_name);
		wording_class(out, &thread->wait.object);
		fputs(", so this waits in vain:\n  - ", out);
		write_thread(out, dump, thread);
		return;
	}
}

/* The largest groups among the ranks from @first to @last. */
static void write_groups(FILE *out, const struct thread_dump *dump,
			 const struct ranked_thread *ranked, enum thread_rank first,
			 enum thread_rank last, const char *heading)
{
	const struct ranked_thread *largest[SHOWN_GROUPS + 1] = { 0 };

	for (const struct ranked_thread *next = ranked; next < ranked + dump->threads.count;
	     next++) {
		size_t at = SHOWN_GROUPS;

		if (next->rank < first || next->rank > last ||
		    next->group_size < (next->rank == RANK_OTHER ? 2 : 1))
			continue;
		for (; at && (!largest[at - 1] || largest[at - 1]->group_size < next->group_size);
		     at--)
			largest[at] = largest[at - 1];
		largest[at] = next;
	}
	if (largest[0])
		fprintf(out, "\n%s\n", heading);
	for (size_t i = 0; i < SHOWN_GROUPS && largest[i]; i++) {
		const struct dump_thread *thread = largest[i]->thread;

		fprintf(out, "%7s %s", text_count(largest[i]->group_size).text,
			thread->is_uninterruptible ? "in an uninterruptible sleep"
: thread->awaits_class ? "waiting for a class's initializer"
						   : thread_state_name(thread) ?: "running");
		write_place(out, dump, thread, false);
		fprintf(out, ": \"%s\"%s\n", thread->name,
			largest[i]->group_size > 1 ? ", ..." : "");
	}
}

void threads_summary_write(FILE *out, const struct thread_dump *dump,
			   const struct ranked_thread *ranked)
{
	write_counts(out, dump);
	write_deadlocks(out, dump, ranked);
	write_safepoint(out, dump);
	write_abandoned_lock(out, dump);
	write_culprits(out, dump, ranked);
	write_groups(out, dump, ranked, RANK_ACTIVE, RANK_ACTIVE,
		     "Threads that run, or are stuck in the kernel:");
	write_groups(out, dump, ranked, RANK_BLOCKED, RANK_BLOCKED,
		     "Threads that wait for a lock:");
	write_groups(out, dump, ranked, RANK_OTHER, RANK_OTHER,
		     "The largest groups of other threads:");
	vec_for_each(note, &dump->notes)
		fprintf(out, "%sNote: %s\n", note == dump->notes.items ? "\n" : "", *note);
}
