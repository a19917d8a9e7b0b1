#include "symbolizer/hotspot/internal.h"

#include "common/clock.h"
#include "symbolizer/hotspot/thread_names.h"

/* Past this, pinned names are dropped, and read again as their code is next seen. */
#define MAX_PINNED_BYTES (32 << 20)
#define AGEING_PERIOD_NS (300 * NS_PER_S)
/* A linker makes two to five, and each test of an address looks at all of them. */
#define MAX_LIBRARY_SEGMENTS 32

static u64 read_static(const struct jvm *jvm, const char *names, size_t size)
{
	return target_read_uint(jvm->target, vmstructs_optional(&jvm->structs, names), size);
}

static void read_version(struct jvm *jvm)
{
	/* Up to JDK 8 these numbers are HotSpot's own: its 25.472 is Java's 1.8.0_472. */
	if (!vmstructs_optional(&jvm->structs, "Abstract_VM_Version::_vm_security_version")) {
		jvm->major_version = 8;
		snprintf(jvm->version, sizeof(jvm->version), "1.8.0_%llu",
			 read_static(jvm, "Abstract_VM_Version::_vm_minor_version", 4));
		return;
	}
	jvm->major_version = read_static(jvm, "Abstract_VM_Version::_vm_major_version", 4);
	if (!target_read_text(jvm->target,
			      read_static(jvm, "Abstract_VM_Version::_s_vm_release", 8),
			      jvm->version, sizeof(jvm->version)))
		snprintf(jvm->version, sizeof(jvm->version), "%u", jvm->major_version);
}

int jvm_open(const struct target *target, const struct module *libjvm, u64 bias, struct jvm **out,
	     struct error *err)
{
	SCOPED(jvm) struct jvm *jvm = xcalloc(1, sizeof(*jvm));
	u64 thread_count;

	*jvm = (struct jvm){ .target = target, .libjvm = libjvm, .bias = bias };
	if (libjvm->segments.count > MAX_LIBRARY_SEGMENTS)
		return error_set(err, -EBADMSG, "its library has too many segments");
	if (vmstructs_read(&jvm->structs, target, libjvm, bias, err) < 0)
		return err->code;
	/* Nothing that is read before the first thread exists can be kept. */
	if (vmstructs_find(&jvm->structs, "Threads::_number_of_threads", &thread_count) &&
	    (!target_read_uint(target, thread_count, 4) || threads_are_unlisted(jvm)))
		return error_set(err, -EAGAIN, "the JVM is starting");
	read_version(jvm);
	if (layout_read(jvm, err) < 0 || interpreter_read(jvm, err) < 0)
		return error_wrap(err, "HotSpot %s", jvm->version);
	flags_read(jvm);
	if (jvm->layout.thread.anchor)
		threads_find_tls_slot(jvm);
	objects_read(jvm);
	thread_names_read_layout(jvm);
	continuations_read(jvm);
	if (jvm->layout.continuation.return_barrier)
		jvm->virtual_thread_class = class_find_core(jvm, "java/lang/VirtualThread");

	const struct symbol *state = symtab_find(&libjvm->symbols, SYMTAB_SAFEPOINT_STATE);

	jvm->layout.safepoint_state = state ? bias + state->vaddr : 0;
	*out = MOVE(jvm);
	return 0;
}

/*
 * The first three threads are main, the reference handler and the finalizer. Threads::create_vm()
 * (runtime/threads.cpp) starts more before it runs an agent's Java code or returns.
 */
bool jvm_is_bootstrapping(const struct jvm *jvm)
{
	u64 address = vmstructs_optional(&jvm->structs, "Threads::_number_of_threads");
	u64 count = address ? target_read_uint(jvm->target, address, 4) : 0;

	return count && count <= 3;
}

static void unpin_all(struct jvm *jvm)
{
	nmethods_clear(jvm);
	methods_clear(jvm);
	jvm->pinned_bytes = 0;
}

void jvm_limit_pinned(struct jvm *jvm)
{
	if (jvm->pinned_bytes > MAX_PINNED_BYTES)
		unpin_all(jvm);
}

bool jvm_age_names(struct jvm *jvm, u64 time_ns)
{
	if (time_ns < jvm->next_ageing_ns)
		return false;

	u32 unload_count = jvm_unload_count(jvm);
	bool may_be_dead = jvm->next_ageing_ns &&
			   (unload_count != jvm->aged_unload_count || !jvm->layout.unload_count);

	jvm->next_ageing_ns = time_ns + AGEING_PERIOD_NS;
	jvm->aged_unload_count = unload_count;
	if (may_be_dead)
		unpin_all(jvm);
	return may_be_dead;
}

void jvm_free(struct jvm *jvm)
{
	unpin_all(jvm);
	vmstructs_clear(&jvm->structs);
	unwind_table_clear(&jvm->interpreter_table);
	vec_free(&jvm->stub_routines);
	vec_for_each(gap, &jvm->gaps)
		free(*gap);
	vec_free(&jvm->gaps);
	free(jvm->class_name);
	free(jvm);
}

bool jvm_keep_signatures(struct jvm *jvm)
{
	jvm->keeps_signatures = jvm->naming.signature_index != 0;
	return jvm->keeps_signatures;
}

bool jvm_has_virtual_threads(const struct jvm *jvm)
{
	return class_is_initialized(jvm, jvm->virtual_thread_class);
}

const char *jvm_version(const struct jvm *jvm)
{
	return jvm->version;
}

const char *jvm_gap(const struct jvm *jvm, size_t index)
{
	return index < jvm->gaps.count ? jvm->gaps.items[index] : NULL;
}

const struct hotspot_layout *jvm_layout(const struct jvm *jvm)
{
	return &jvm->layout;
}

const struct unwind_table *jvm_interpreter_table(const struct jvm *jvm)
{
	return &jvm->interpreter_table;
}

u32 jvm_unload_count(const struct jvm *jvm)
{
	return target_read_uint(jvm->target, jvm->layout.unload_count, 4);
}

static size_t name_interpreted(struct jvm *jvm, const struct raw_frame *raw,
			       struct named_frame *out)
{
	if (!raw->check && !hotspot_is_shared(&jvm->layout.method, raw->address))
		return 0;

	SCOPED(nearby) struct nearby memory = { .target = jvm->target };
	const struct java_method *method = method_pin(jvm, &memory, raw->address, raw->check);

	if (!method)
		return 0;
	*out = method_frame(method,
			    raw->info & RAW_NO_POSITION ? 0 : method_bci(method, raw_offset(raw)),
			    FRAME_INTERPRETED);
	return 1;
}

size_t jvm_name_frame(struct jvm *jvm, const struct raw_frame *raw,
		      struct named_frame out[JVM_MAX_INLINED])
{
	jvm_limit_pinned(jvm);
	switch (raw_kind(raw)) {
	case RAW_COMPILED:
		return nmethod_name(jvm, raw, out);
	case RAW_INTERPRETED:
		return name_interpreted(jvm, raw, out);
	case RAW_STUB:
		*out = (struct named_frame){ stub_name(jvm, raw->address, raw->check), "", 0,
					     .kind = FRAME_STUB };
		return out->name != NULL;
	case RAW_CLASS:
		*out = (struct named_frame){ object_class_name(jvm, raw->address, raw->check), "",
					     0, .kind = FRAME_JAVA };
		return out->name != NULL;
	case RAW_CONTINUATION:
		*out = (struct named_frame){ "jdk/internal/vm/Continuation.enterSpecial",
					     "Continuation.java", 0, .kind = FRAME_C2 };
		return 1;
	default:
		return 0;
	}
}
