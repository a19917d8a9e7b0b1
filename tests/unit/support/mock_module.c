#include "tests/unit/support/mock_module.h"

struct module *mock_module(size_t size)
{
#define X(name) "gHotSpotVM" #name "\0"
	static const char names[] = MOCK_EXPORTS(X);
#undef X
	struct module *module = xcalloc(1, sizeof(*module));
	u32 vaddr = offsetof(struct mock_library, exports);

	module->fd = -1;
	module->symbols.names = xmemdup(names, sizeof(names));
	for (u32 at = 0; at < sizeof(names) - 1; at += strlen(names + at) + 1, vaddr += sizeof(u64))
		vec_push(&module->symbols.objects, { .vaddr = vaddr, .name = at });
	vec_push(&module->segments, { .p_type = PT_LOAD,
				      .p_filesz = offsetof(struct mock_library, data),
				      .p_memsz = size });
	return module;
}

struct raw_frame mock_compiled_frame(const struct mock_jvm *mock, enum mock_blob_id id, u32 pc)
{
	const struct mock_blob *blob = &mock->code.blobs[id];

	return (struct raw_frame){ ADDRESS_OF(blob->name), blob->compile_id,
				   RAW_COMPILED | pc << RAW_OFFSET_SHIFT };
}

struct raw_frame mock_stub_frame(const struct mock_jvm *mock, enum mock_blob_id id, u32 pc)
{
	const struct mock_blob *blob = &mock->code.blobs[id];

	return (struct raw_frame){ ADDRESS_OF(blob->code[pc]), blob->name, RAW_STUB };
}

static u64 symbol_hash(const struct jvm *jvm, u64 symbol)
{
	const struct mock_symbol *name = (const struct mock_symbol *)symbol;

	return hotspot_is_shared(&jvm_layout(jvm)->method, symbol)
		       ? symbol
		       : hotspot_hash_text(name->text, name->length);
}

struct raw_frame mock_interpreted_frame(const struct mock_jvm *mock, const struct jvm *jvm,
					int method, u32 bci)
{
	const struct mock_metadata *metadata = &mock->metadata;
	const struct mock_const_method *body = &metadata->methods[method].body;
	u64 address = ADDRESS_OF(metadata->methods[method]);
	u32 check = hotspot_method_check(
		(u64)body, body->code_size, symbol_hash(jvm, metadata->classes[CLASS_APP].name),
		symbol_hash(jvm, metadata->pool.entries[body->name_index]));

	return (struct raw_frame){ address,
				   hotspot_is_shared(&jvm_layout(jvm)->method, address) ? 0 : check,
				   RAW_INTERPRETED | (u32)ADDRESS_OF(body->code[bci])
							     << RAW_OFFSET_SHIFT };
}

struct raw_frame mock_class_frame(const struct mock_jvm *mock, const struct jvm *jvm,
				  enum mock_class_id id)
{
	const struct mock_class *klass = &mock->metadata.classes[id];

	return (struct raw_frame){ (u64)klass, hotspot_class_check(symbol_hash(jvm, klass->name)),
				   RAW_CLASS };
}
