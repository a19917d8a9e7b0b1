#include "tests/unit/support/forgeries.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MANY 16384
#define LINE_TABLE_BYTES (1 << 18)

struct forged_library forged_library;

/* Zeroed memory outside the library, which is never given back. */
static void *take(size_t count, size_t size)
{
	void *bytes = mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	if (bytes == MAP_FAILED)
		abort();
	return bytes;
}

static u64 longest_symbol(void)
{
	u16 *symbol = take(1, sizeof(u16) + UINT16_MAX);

	*symbol = UINT16_MAX;
	memset(symbol + 1, 'x', UINT16_MAX);
	return (u64)symbol;
}

static void lengthen_method_names(struct mock_jvm *mock)
{
	struct mock_metadata *metadata = &mock->metadata;

	metadata->classes[CLASS_APP].name = longest_symbol();
	metadata->pool.entries[metadata->methods[0].body.name_index] = longest_symbol();
}

static void fill_library_data(struct mock_jvm *mock, u64 word)
{
	memset(&mock->library->data, 0, sizeof(mock->library->data));
	for (size_t i = 0; i < ARRAY_SIZE(forged_library.spare); i++)
		forged_library.spare[i] = word;
}

static void huge_rows(struct mock_jvm *mock)
{
	mock->library->exports.StructEntryArrayStride = 1ULL << 40;
}

static void endless_table(struct mock_jvm *mock)
{
	struct mock_row *rows = take(MANY, sizeof(*rows));

	for (int i = 0; i < MANY; i++)
		rows[i] = mock->tables.fields[i % 64];
	mock->library->exports.Structs = (u64)rows;
}

static void huge_structure(struct mock_jvm *mock)
{
	mock_row(mock, "ConstMethod")->value = 1ULL << 40;
}

static void huge_interpreter(struct mock_jvm *mock)
{
	mock->runtime.interpreter.length = UINT32_MAX;
}

/* It lacks the codelet that comes last, as while a JVM starts. */
static void endless_interpreter(struct mock_jvm *mock)
{
	struct mock_codelet *codelets = take(MANY, sizeof(*codelets));

	for (int i = 0; i < MANY; i++)
		codelets[i] = mock->code.codelets[0];
	mock->runtime.interpreter = (struct mock_list){ MANY * sizeof(*codelets), (u64)codelets };
}

static void cyclic_links(struct mock_jvm *mock)
{
	struct mock_class *classes = mock->metadata.classes;
	struct mock_routine *routine = &mock->runtime.routines[1];

	mock->statics.threads = 0;
	mock->threads.thread.next = ADDRESS_OF(mock->threads.thread);
	classes[CLASS_APP].name = longest_symbol();
	classes[CLASS_APP].sibling = ADDRESS_OF(classes[CLASS_APP]);
	routine->next = (u64)routine;
	fill_library_data(mock, (u64)routine);
	mock->runtime.metaspace[0].nodes[1][0] = ADDRESS_OF(mock->runtime.metaspace[0].nodes[0]);
	forged_library.spare[0] = ADDRESS_OF(mock->runtime.metaspace[0].list);
}

static void endless_lists(struct mock_jvm *mock)
{
	struct mock_routine *routines = take(MANY, sizeof(*routines));
	struct mock_class *classes = take(MANY, sizeof(*classes));
	u64 name = longest_symbol();

	for (int i = 0; i < MANY; i++) {
		routines[i] = mock->runtime.routines[1];
		routines[i].next = ADDRESS_OF(routines[i + 1]);
		classes[i].name = name;
		classes[i].sibling = i + 1 < MANY ? ADDRESS_OF(classes[i + 1]) : 0;
	}
	fill_library_data(mock, (u64)routines);
	mock->metadata.classes[CLASS_OBJECT].child = (u64)classes;
}

/* On JDK 25 a blob may be copied, since it holds no address of its own code. */
static void repeat_blob(struct mock_jvm *mock, enum mock_blob_id id)
{
	struct mock_blob *blobs = take(MANY, sizeof(*blobs));

	for (int i = 0; i < MANY; i++)
		blobs[i] = mock->code.blobs[id];
	mock->runtime.code_heap.low = (u64)blobs;
	mock->runtime.code_heap.high = ADDRESS_OF(blobs[MANY]);
}

static void endless_code_cache(struct mock_jvm *mock)
{
	repeat_blob(mock, BLOB_CALLEE);
	lengthen_method_names(mock);
}

/* Gives the callee a scope for each of many Methods, which are @stride bytes apart. */
static void inline_many(struct mock_jvm *mock, u64 first_method, size_t stride)
{
	struct {
		struct mock_pc pcs[MANY];
		u8 stream[8 * MANY];
		u64 methods[MANY];
	} *data = take(1, sizeof(*data));
	struct mock_blob *blob = &mock->code.blobs[BLOB_CALLEE];
	u8 *out = data->stream + 1;

	for (int i = 0; i < MANY; i++) {
		data->methods[i] = first_method + i * stride;
		data->pcs[i] = (struct mock_pc){ MOCK_PC_RETURNED + i, out - data->stream };
		out = mock_put_unsigned5(mock, out, 0);
		out = mock_put_unsigned5(mock, out, i + 1);
		out = mock_put_unsigned5(mock, out, 1);
	}
	blob->immutable_data = (u64)data;
	blob->scopes = sizeof(data->pcs);
	blob->immutable_size = sizeof(data->pcs) + sizeof(data->stream);
	blob->mutable_data = ADDRESS_OF(data->methods);
	blob->mutable_size = sizeof(data->methods);
}

static void huge_line_tables(struct mock_jvm *mock)
{
	struct mock_const_method *body = take(1, LINE_TABLE_BYTES);
	u64 *methods = take(MANY, sizeof(*methods));

	memset(body, 1, LINE_TABLE_BYTES);
	memcpy(body, &mock->metadata.methods[1].body, offsetof(struct mock_const_method, lines));
	body->words = UINT32_MAX;
	/* Each of these would be kept with two megabytes of lines. */
	for (int i = 0; i < MANY; i++)
		methods[i] = i < 1024 ? (u64)body : mock->metadata.methods[1].const_method;
	inline_many(mock, (u64)methods, sizeof(*methods));
}

static void huge_names(struct mock_jvm *mock)
{
	struct mock_metadata *metadata = &mock->metadata;

	metadata->pool.entries[metadata->methods[1].body.name_index] = longest_symbol();
	inline_many(mock, ADDRESS_OF(metadata->methods[1]), 0);
}

#define FORGERY(name, version)       \
	{                            \
#name, name, version \
	}

void forgery_build(struct mock_jvm *mock, const char *name)
{
	static const struct {
		const char *name;
		void (*forge)(struct mock_jvm *mock);
		u32 version;
	} forgeries[] = {
		FORGERY(huge_rows, 17),		  FORGERY(endless_table, 17),
		FORGERY(huge_structure, 21),	  FORGERY(huge_interpreter, 11),
		FORGERY(endless_interpreter, 17), FORGERY(cyclic_links, 8),
		FORGERY(endless_lists, 17),	  FORGERY(endless_code_cache, 25),
		FORGERY(huge_line_tables, 25),	  FORGERY(huge_names, 25),
	};

	for (size_t i = 0; i < ARRAY_SIZE(forgeries); i++) {
		if (strcmp(name, forgeries[i].name) == 0) {
			memset(&forged_library, 0, sizeof(forged_library));
			mock_jvm_build(mock, &forged_library.library, forgeries[i].version);
			forgeries[i].forge(mock);
			return;
		}
	}
	abort();
}
