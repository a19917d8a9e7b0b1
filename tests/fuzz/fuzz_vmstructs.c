/* Opens a JVM, and asks it all that `ps`, `memory` and `perfmap` do, by whatever layout it gave. */
#include "tests/fuzz/support/jvm_checks.h"

const struct scene_plan scene_plan = {
	.parts = { SCENE_PART(library.text), SCENE_PART(library.exports), SCENE_PART(library.data),
		   SCENE_PART(mock.tables), SCENE_PART(mock.statics), SCENE_PART(mock.runtime),
		   SCENE_PART(mock.runtime.heap), SCENE_PART(mock.runtime.zgc),
		   SCENE_PART(mock.threads), SCENE_PART(mock.metadata.classes),
		   SCENE_PART(mock.metadata.fields), SCENE_PART(mock.code.codelets) },
	.repeat_count = 40,
	.variant_count = 1,
};

static void check_range(u64 begin, u64 end, void *context)
{
	(void)context;
	PROPERTY(begin < end);
}

/* The walker's buffers rely on these. */
static void check_layout(const struct jvm *jvm)
{
	const struct hotspot_layout *layout = jvm_layout(jvm);
	const struct unwind_table *table = jvm_interpreter_table(jvm);

	PROPERTY(layout->blob.read_size <= HOTSPOT_BLOB_BYTES);
	PROPERTY(layout->method.const_method_size <= HOTSPOT_CONST_METHOD_BYTES);
	PROPERTY(layout->interpreter_begin < layout->interpreter_end);
	PROPERTY(table->row_pages && table->row_pages < table->page_count);
	PROPERTY(table->page_count <= UNWIND_MAX_PAGES);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct scene *scene = scene_load(data, size);
	SCOPED(jvm) struct jvm *jvm = NULL;
	struct direct_buffers buffers;
	struct error err;
	u64 begin, end;

	if (!property_worked(scene_open(&jvm, &err), &err))
		return 0;
	check_layout(jvm);
	jvm_has_virtual_threads(jvm);
	jvm_unload_count(jvm);
	if (jvm_heap_range(jvm, &begin, &end))
		check_range(begin, end, NULL);
	jvm_each_code_range(jvm, check_range, NULL);
	jvm_each_metaspace_range(jvm, check_range, NULL);
	if (jvm_direct_buffers(jvm, &buffers))
		PROPERTY((s64)buffers.count >= 0 && (s64)buffers.bytes >= 0);
	check_listing(jvm);
	check_frames(jvm, scene->frames, ARRAY_SIZE(scene->frames));
	return 0;
}
