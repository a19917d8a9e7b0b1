/* docs/threads.md lists the keys. */
#include "daemon/threads/report.h"

#include "daemon/formats/json_stream.h"
#include "daemon/profile/frame_name.h"
#include "daemon/threads/ranking.h"

#define FORMAT_VERSION 1

static void write_text(FILE *out, const char *before, const char *text)
{
	fputs(before, out);
	if (text)
		json_stream_name(out, text, false);
	else
		fputs("null", out);
}

/* 0 stands for null. */
static void write_number(FILE *out, const char *before, u64 number)
{
	fprintf(out, number ? "%s%llu" : "%snull", before, number);
}

static const char *boolean(bool value)
{
	return value ? "true" : "false";
}

/* To be freed. */
static char *stack_text(const struct stack_table *table, u32 stack)
{
	u32 depth = stack_depth(table, stack);
	char *text;
	size_t size;
	FILE *out = xopen_memstream(&text, &size);

	fputs(",\"frames\":[", out);
	for (u32 i = depth; i--;) {
		const struct dump_frame *frame = stack_frame(table, stack, i);
		SCOPED(free)
		char *name = xasprintf(frame->line ? "%s%s:%u" : "%s%s", frame->name,
				       frame->parameters, frame->line);

		write_text(out, i + 1 < depth ? "," : "", name);
	}
	fputs("],\"frame_kinds\":[", out);
	for (u32 i = depth; i--;)
		write_text(out, i + 1 < depth ? "," : "",
			   frame_kind_name(stack_frame(table, stack, i)->kind));
	fputc(']', out);
	fclose(out);
	return text;
}

static void write_lock(FILE *out, const char *kind, const struct lock_object *object)
{
	write_text(out, "{\"class\":", object->class_name);
	write_text(out, ",\"for_class\":", object->mirrored_name);
	fprintf(out,
		object->address ? ",\"kind\":\"%s\",\"address\":\"0x%016llx\""
				: ",\"kind\":\"%s\",\"address\":null",
		kind, object->address);
}

static void write_holds(FILE *out, const struct thread_dump *dump, const struct dump_thread *thread)
{
	size_t count = 0;

	fputs(",\"holds\":[", out);
	vec_for_each(hold, &thread->holds) {
		if (hold->kind == HOLD_RELEASED || !hold->object.address)
			continue;
		fputs(count++ ? "," : "", out);
		write_lock(out, hold->kind == HOLD_MONITOR ? "monitor" : "synchronizer",
			   &hold->object);
		if (hold->frame == NO_FRAME)
			fputs(",\"frame\":null}", out);
		else
			fprintf(out, ",\"frame\":%u}",
				stack_depth(&dump->table, thread->stack) - 1 - hold->frame);
	}
	fprintf(out, "],\"holds_are_whole\":%s", boolean(thread_holds_are_whole(dump, thread)));
}

static void write_wait(FILE *out, const struct thread_dump *dump, const struct wait *wait)
{
	const char *kind = wait->kind == WAIT_FOR_NOTIFY ? "notify"
			   : wait->kind != WAIT_PARKED	 ? "monitor"
			   : wait->object.is_ownable	 ? "synchronizer"
							 : "park";

	fputs(wait->kind ? ",\"waits_for\":" : ",\"waits_for\":null", out);
	if (!wait->kind)
		return;
	write_lock(out, kind, &wait->object);
	write_text(out, ",\"owner\":", wait_owner_name(dump, wait));
	write_number(out, ",\"owner_id\":",
		     wait->owner == NO_THREAD ? wait->owner_id
					      : dump->threads.items[wait->owner].id);
	fprintf(out, ",\"owner_has_ended\":%s}", boolean(wait->owner_has_ended));
}

static void write_threads(FILE *out, const struct thread_dump *dump)
{
	SCOPED(free) struct ranked_thread *ranked = ranking_make(dump);
	SCOPED(free) char *frames = NULL;

	for (size_t i = 0; i < dump->threads.count; i++) {
		const struct dump_thread *thread = ranked[i].thread;

		if (!i || thread->stack != ranked[i - 1].thread->stack) {
			free(frames);
			frames = stack_text(&dump->table, thread->stack);
		}
		json_stream_next(out, i);
		write_text(out, "{\"name\":", thread->name);
		write_number(out, ",\"id\":", thread->id);
		write_number(out, ",\"tid\":", thread->tid);
		write_text(out, ",\"state\":", thread_state_name(thread));
		fprintf(out, ",\"virtual\":%s,\"daemon\":%s,\"delays_safepoint\":%s",
			boolean(thread->is_virtual), boolean(thread->is_daemon),
			boolean(thread->delays_safepoint));
		write_number(out, ",\"carrier_id\":", thread->is_virtual ? thread->partner_id : 0);
		write_number(out, ",\"cpu_ns\":", thread->is_virtual ? 0 : thread->cpu_ns);
		fprintf(out, ",\"group\":%u%s", thread->stack, frames);
		write_holds(out, dump, thread);
		write_wait(out, dump, &thread->wait);
		fputc('}', out);
	}
}

void threads_json_write(FILE *out, const struct thread_dump *dump)
{
	fprintf(out, "{\"format_version\":%d,\"pid\":%u,\"unix_ns\":%llu,\"stopped\":%s,",
		FORMAT_VERSION, dump->pid, dump->unix_ns, boolean(dump->is_stopped));
	write_text(out, "\"jvm\":", dump->jvm_version);
	fprintf(out, ",\"may_miss_deadlock\":%s,\n\"notes\":[", boolean(dump->may_miss_deadlock));
	vec_for_each(note, &dump->notes)
		write_text(out, note == dump->notes.items ? "" : ",", *note);
	fputs("],\n\"deadlocks\":[", out);
	vec_for_each(deadlock, &dump->deadlocks) {
		json_stream_next(out, deadlock - dump->deadlocks.items);
		vec_for_each(index, &deadlock->threads)
			write_text(out, index == deadlock->threads.items ? "[" : ",",
				   dump->threads.items[*index].name);
		fputc(']', out);
	}
	fputs("],\n\"threads\":[", out);
	write_threads(out, dump);
	fputs("]}\n", out);
}
