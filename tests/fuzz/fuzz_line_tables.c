/* Reads Methods whose ConstMethod, line table, constant pool and names hold anything. */
#include "symbolizer/hotspot/internal.h"
#include "tests/fuzz/support/jvm_checks.h"

const struct scene_plan scene_plan = {
	.parts = { SCENE_PART(mock.metadata.methods), SCENE_PART(mock.metadata.methods[0].body),
		   SCENE_PART(mock.metadata.methods[1].body.lines), SCENE_PART(mock.metadata.pool),
		   SCENE_PART(mock.metadata.symbols), SCENE_PART(mock.metadata.symbols[0]),
		   SCENE_PART(mock.metadata.classes[CLASS_APP]) },
	.variant_count = 1,
};

static void check_method(struct jvm *jvm, const struct mock_method *mock)
{
	SCOPED(nearby) struct nearby memory = { .target = &scene_target };
	const struct java_method *method = method_pin(jvm, &memory, (u64)mock, 0);

	if (!method)
		return;
	PROPERTY(method_pin(jvm, &memory, (u64)mock, 0) == method);
	PROPERTY(!method_frame(method, -1, FRAME_INTERPRETED).line);
	for (u32 i = 0; i <= MOCK_BYTECODES; i += 4) {
		s64 bci = method_bci(method, ADDRESS_OF(mock->body.code) + i);
		struct named_frame frame = method_frame(method, bci, FRAME_INTERPRETED);

		PROPERTY(bci >= -1 && bci < UINT16_MAX);
		PROPERTY(strchr(frame.name, '.'));
		check_named_frame(&frame);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct scene *scene = scene_load(data, size);
	struct jvm *jvm = scene_sound_jvm();

	for (int i = 0; i < MOCK_METHOD_COUNT; i++)
		check_method(jvm, &scene->mock.metadata.methods[i]);
	return 0;
}
