/* The made-up JVM's code cache. */
#include "tests/unit/support/mock_jvm.h"

#include <string.h>

#define SEGMENT_FREE 0xff
#define PC_TRAPPED 26

static const u8 method_code[] = {
	0x55,				    /* push rbp */
	0x48, 0x83, 0xec, 0x20,		    /* sub rsp, 32 */
	0x48, 0x85, 0xf6,		    /* test rsi, rsi */
	0x74, 0x0b,			    /* je to the trap */
	0x0f, 0x1f, 0x00,		    /* nop */
	0xff, 0xd6,			    /* call rsi */
	0x48, 0x83, 0xc4, 0x20,		    /* add rsp, 32 */
	0x5d,				    /* pop rbp */
	0xc3,				    /* ret */
	0xe8, 0x00, 0x00, 0x00, 0x00, 0xf4, /* the trap: call; hlt */
};

static const u8 vtable_code[] = {
	[10] = 3,    [14] = 1,	     /* its header: where the jump is, and its kind */
	[16] = 0x48, 0x8b,     0x18, /* mov rbx, [rax] */
	0xff,	     0x63,     0x40, /* jmp [rbx + 64] */
};

/* mov rsp, [r15 + n] */
static const u8 barrier_code[] = { 0x49, 0x8b, 0xa7,
				   offsetof(struct mock_thread, continuation_entry) };

static const u8 codelet_code[] = {
	0x58, 0x6a, 0x00, 0x50, /* pop rax; push 0; push rax */
	0x55, 0x48, 0x8b, 0xec, /* push rbp; mov rbp, rsp */
	0x48, 0x8b, 0x5d, 0xf8, /* mov rbx, [rbp - 8] */
	0xc9, 0x41, 0x5d,	/* leave; pop r13 */
	0x48, 0x8b, 0xe3,	/* mov rsp, rbx */
	0x41, 0xff, 0xe5,	/* jmp r13 */
};

/* Each method calls the next at bytecode 4. The trap is in the middle one. */
static void add_debug_data(struct mock_jvm *mock, struct mock_blob *blob)
{
	u8 stream[48] = { 0 }, *out = stream + 1;
	u32 scopes[MOCK_METHOD_COUNT];

	for (int i = 0; i < MOCK_METHOD_COUNT; i++) {
		blob->methods[i] = ADDRESS_OF(mock->metadata.methods[i]);
		scopes[i] = out - stream;
		out = mock_put_unsigned5(mock, out, i ? scopes[i - 1] : 0);
		out = mock_put_unsigned5(mock, out, i + 1);
		out = mock_put_unsigned5(mock, out, 4 + 1);
	}

	struct mock_pc pcs[] = { { 0 },
				 { MOCK_PC_RETURNED, scopes[2] },
				 { PC_TRAPPED, scopes[1] } };
	u64 start = ADDRESS_OF(blob->name), data = ADDRESS_OF(blob->debug_data);

	_Static_assert(sizeof(pcs) + sizeof(stream) == sizeof(blob->debug_data), "they fill it");
	if (mock->version >= 25) {
		memcpy(mempcpy(blob->debug_data, pcs, sizeof(pcs)), stream, sizeof(stream));
		blob->immutable_data = data;
		blob->immutable_size = sizeof(blob->debug_data);
		blob->scopes = sizeof(pcs);
		blob->mutable_data = ADDRESS_OF(blob->methods);
		blob->mutable_size = sizeof(blob->methods);
		return;
	}
	memcpy(mempcpy(blob->debug_data, stream, sizeof(stream)), pcs, sizeof(pcs));
	blob->metadata = ADDRESS_OF(blob->methods) - start;
	blob->scopes = mock->version == 8 ? data - start : data;
	blob->pcs = data + sizeof(stream) - start;
	blob->pcs_end = blob->pcs + sizeof(pcs);
}

static void add_blob(struct mock_jvm *mock, enum mock_blob_id id, const char *name)
{
	struct mock_blob *blob = &mock->code.blobs[id];
	u64 start = ADDRESS_OF(blob->name), code = ADDRESS_OF(blob->code);
	u64 origin = mock->version == 8 || mock->version >= 25 ? start : 0;

	*blob = (struct mock_blob){
		.length = sizeof(*blob) >> MOCK_SEGMENT_LOG2,
		.used = 1,
		.name = mock_text(mock, name),
		.code_begin = code - origin,
		.code_end = code + sizeof(blob->code) - origin,
		.verified_entry = mock->version >= 25 ? 0 : code,
		.deopt_handler = code + MOCK_PC_DEOPT_HANDLER - origin,
		.method = ADDRESS_OF(mock->metadata.methods[0]),
		.frame_words = MOCK_FRAME_WORDS,
		.frame_complete = MOCK_PC_BODY,
		.orig_pc = 8,
		.stubs = code + MOCK_PC_DEOPT_HANDLER - start,
		.compile_id = id,
		.level = id == BLOB_CALLER ? 3 : 4,
	};
	if (id == BLOB_VTABLE)
		memcpy(blob->code, vtable_code, sizeof(vtable_code));
	else
		memcpy(blob->code, method_code, sizeof(method_code));
	if (id == BLOB_CONTINUATION)
		memcpy(blob->code + MOCK_PC_BARRIER, barrier_code, sizeof(barrier_code));
	if (id >= BLOB_CALLER)
		add_debug_data(mock, blob);
	for (u32 i = 0; i < blob->length; i++)
		mock->code.segment_map[id * blob->length + i] = i;
}

static void add_routines(struct mock_jvm *mock)
{
	static const char *const names[] = { "call_stub", "arraycopy" };
	u64 code = ADDRESS_OF(mock->code.blobs[BLOB_ROUTINES].code);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct mock_routine *routine = &mock->runtime.routines[i];
		u64 *bounds = routine->rest + (mock->version == 8);

		routine->next = mock->library->data.stub_list;
		routine->group = routine->name = mock_text(mock, names[i]);
		bounds[0] = code + 32 * i;
		bounds[1] = bounds[0] + 32;
		mock->library->data.stub_list = (u64)routine;
	}
	mock->library->data.decoy = ADDRESS_OF(mock->runtime.flags);
	mock->statics.call_stub_return = code + MOCK_PC_RETURNED;
}

static void add_interpreter(struct mock_jvm *mock)
{
	static const char *const names[] = { "method entry point (kind = zerolocals)", "return",
					     "deoptimization entry points" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct mock_codelet *codelet = &mock->code.codelets[i];

		codelet->size = sizeof(*codelet);
		codelet->description = mock_text(mock, names[i]);
		memcpy(codelet->code, codelet_code, sizeof(codelet_code));
	}
	mock->runtime.interpreter =
		(struct mock_list){ sizeof(mock->code.codelets), ADDRESS_OF(mock->code.codelets) };
	mock->statics.interpreter = ADDRESS_OF(mock->runtime.interpreter);
}

void mock_build_code(struct mock_jvm *mock)
{
	static const char *const names[BLOB_COUNT] = {
		[BLOB_ROUTINES] = "StubRoutines (1)",
		[BLOB_CONTINUATION] = "StubRoutines (continuation stubs)",
		[BLOB_VTABLE] = "vtable chunks",
		[BLOB_ADAPTERS] = "I2C/C2I adapters",
		[BLOB_DEOPTIMIZATION] = "DeoptimizationBlob",
		[BLOB_WRAPPER] = "native nmethod",
		[BLOB_CALLER] = "nmethod",
		[BLOB_CALLEE] = "nmethod",
	};
	struct mock_code *code = &mock->code;

	memset(code->segment_map, SEGMENT_FREE, sizeof(code->segment_map));
	for (int id = 0; id < BLOB_COUNT; id++)
		add_blob(mock, id, names[id]);
	add_routines(mock);
	add_interpreter(mock);
	mock->runtime.code_heap =
		(struct mock_code_heap){ (u64)code, ADDRESS_OF(code->segment_map),
					 ADDRESS_OF(code->segment_map), MOCK_SEGMENT_LOG2 };
	mock->runtime.code_heaps = (struct mock_list){ 1, ADDRESS_OF(mock->statics.code_heap) };
	mock->statics.code_heap = ADDRESS_OF(mock->runtime.code_heap);
	mock->statics.code_heaps = ADDRESS_OF(mock->runtime.code_heaps);
}
