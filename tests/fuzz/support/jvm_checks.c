#include "tests/fuzz/support/jvm_checks.h"

/* A class and a method, each a Symbol. */
#define MAX_JAVA_NAME (2 * UINT16_MAX + 1)

void check_named_frame(const struct named_frame *frame)
{
	PROPERTY(strlen(frame->name) <= MAX_JAVA_NAME);
	PROPERTY(strlen(frame->file) <= UINT16_MAX);
	PROPERTY(frame_kind_is_java(frame->kind) || frame->kind == FRAME_STUB);
}

void check_frames(struct jvm *jvm, const struct raw_frame *frames, size_t count)
{
	for (const struct raw_frame *raw = frames; raw < frames + count; raw++) {
		struct named_frame named[JVM_MAX_INLINED];
		size_t depth = jvm_name_frame(jvm, raw, named);
		struct unwind_rule rule;
		u64 pc;

		PROPERTY(depth <= (raw_kind(raw) == RAW_COMPILED ? JVM_MAX_INLINED : 1));
		for (size_t i = 0; i < depth; i++) {
			check_named_frame(&named[i]);
			PROPERTY((named[i].kind == FRAME_INLINED) == (i + 1 < depth));
		}
		if (raw_kind(raw) == RAW_COMPILED && jvm_correct_frame(jvm, raw, &pc, &rule))
			PROPERTY(rule.kind == RULE_NONE || (rule.cfa.how && rule.pc.how));
		if (raw_kind(raw) == RAW_STUB)
			free(jvm_describe_pc(jvm, raw->address));
	}
}

static void check_code(u64 begin, u64 end, const char *name, void *context)
{
	const struct hotspot_blob *blob = context;

	PROPERTY(blob->code_begin <= begin && begin < end && end <= blob->code_end);
	PROPERTY(strlen(name) <= MAX_JAVA_NAME);
}

static void check_blob(const struct hotspot_blob *blob, void *jvm)
{
	jvm_name_blob(jvm, blob, check_code, (void *)blob);
}

void check_listing(struct jvm *jvm)
{
	jvm_each_blob(jvm, check_blob, jvm);
}
