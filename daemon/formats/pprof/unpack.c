#include "daemon/formats/pprof/unpack.h"

#include "common/reader.h"
#include "common/text.h"
#include "daemon/profile/input_limits.h"
#include "daemon/formats/pprof/pprof.h"

#define WIRE_TYPE_BITS 3
#define TELLING_BYTES 64
#define MAX_STRING_BYTES (2 * PROFILE_MAX_NAME_BYTES)

/* A field of the outermost message. */
struct field {
	const ProtobufCFieldDescriptor *known; /* or NULL */
	bool is_valid;
};

struct budget {
	struct arena *arena;
	bool is_spent;
};

static void *take(void *context, size_t size)
{
	struct budget *budget = context;

	budget->is_spent |= budget->arena->used + size > MAX_PPROF_UNPACKED_BYTES;
	return budget->is_spent ? NULL : arena_take(budget->arena, size);
}

static void keep(void *context, void *memory)
{
	(void)context, (void)memory;
}

static Pprof__Profile *unpack_within(struct budget *budget, const u8 *bytes, size_t size)
{
	return pprof__profile__unpack(&(ProtobufCAllocator){ take, keep, budget }, size, bytes);
}

/* protobuf-c says only that it failed, so finding the place takes stepping over the fields. */
static struct field skip_field(struct reader *in)
{
	u64 tag = reader_varint(in), type = tag % (1 << WIRE_TYPE_BITS);
	struct field field = {
		protobuf_c_message_descriptor_get_field(&pprof__profile__descriptor,
							tag >> WIRE_TYPE_BITS),
		.is_valid = type == PROTOBUF_C_WIRE_TYPE_VARINT ||
			    type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
	};
	u64 number = field.is_valid ? reader_varint(in) : 0;

	if (type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
		reader_take(in, number);
	return field;
}

static int explain(const u8 *bytes, size_t size, struct error *err)
{
	struct reader in = reader_of(bytes, size);

	while (in.at < size) {
		SCOPED(arena) struct arena arena = { 0 };
		struct budget budget = { .arena = &arena };
		size_t start = in.at;
		struct field field = skip_field(&in);
		const char *name = field.known ? field.known->name : "an unknown field";

		if (in.failed)
			return error_set(
				err, -EBADMSG,
				"the pprof data is truncated: it ends at byte %zu, inside an "
				"entry of %s that starts at byte %zu (copy the file again)",
				size, name, start);
		if (!field.is_valid || !unpack_within(&budget, bytes + start, in.at - start))
			return error_set(err, -EBADMSG,
					 "the pprof data is damaged at byte %zu, in an entry of %s",
					 start, name);
	}
	return error_set(err, -EBADMSG, "the pprof data has too many entries");
}

/* A few bytes refer to a string, and each use may go through all of it. */
static void cut_strings(const Pprof__Profile *message)
{
	for (size_t i = 0; i < message->n_strings; i++)
		if (strlen(message->strings[i]) > MAX_STRING_BYTES)
			message->strings[i][MAX_STRING_BYTES] = '\0';
}

Pprof__Profile *pprof_unpack(struct arena *arena, const u8 *bytes, size_t size, struct error *err)
{
	struct budget budget = { .arena = arena };
	Pprof__Profile *message = unpack_within(&budget, bytes, size);

	if (budget.is_spent)
		(void)error_set(err, -EFBIG, "the pprof data unpacks to more than the limit of %s",
				text_bytes(MAX_PPROF_UNPACKED_BYTES).text);
	else if (!message)
		explain(bytes, size, err);
	else
		cut_strings(message);
	return message;
}

/* pprof has no magic number, but its tags and lengths are bytes that text doesn't have. */
bool pprof_recognize(const u8 *bytes, size_t size)
{
	struct reader in = reader_of(bytes, size);
	struct field first = skip_field(&in);
	bool is_binary = false;

	for (size_t i = 0; i < MIN(size, TELLING_BYTES); i++)
		is_binary |= bytes[i] < '\t';
	return first.known && first.is_valid && is_binary;
}
