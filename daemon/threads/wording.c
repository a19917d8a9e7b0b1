#include "daemon/threads/wording.h"

static void write_dotted(FILE *out, const char *name)
{
	for (; *name; name++)
		putc_unlocked(*name == '/' ? '.' : *name, out);
}

void wording_frame(FILE *out, const struct dump_frame *frame)
{
	if (frame->kind != FRAME_JAVA) {
		fprintf(out, frame->file[0] ? "%s (%s)" : "%s%s", frame->name, frame->file);
		return;
	}
	write_dotted(out, frame->name);
	write_dotted(out, frame->parameters);
	if (frame->is_native_method || !frame->file[0])
		fputs(frame->is_native_method ? "(Native Method)" : "(Unknown Source)", out);
	else if (frame->line)
		fprintf(out, "(%s:%u)", frame->file, frame->line);
	else
		fprintf(out, "(%s)", frame->file);
}

void wording_class(FILE *out, const struct lock_object *object)
{
	fputs("a ", out);
	write_dotted(out, object->class_name);
	if (object->mirrored_name) {
		fputs(" for ", out);
		write_dotted(out, object->mirrored_name);
	}
}

void wording_lock(FILE *out, const struct lock_object *object)
{
	if (!object->address) {
		fputs("<no object reference available>", out);
		return;
	}
	fprintf(out, "<0x%016llx> (", object->address);
	wording_class(out, object);
	fputc(')', out);
}
