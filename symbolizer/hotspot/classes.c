/* The layout of Java objects, from their classes. Each function gives 0 for what it can't find. */
#include "symbolizer/hotspot/internal.h"

#define MAX_CORE_CLASSES 256
#define MAX_FIELD_INFO_BYTES (1 << 16)
/* A field's flags each add one more value to its entry. */
#define FIELD_FLAGS_WITH_VALUE 0x15

static bool symbol_is(const struct jvm *jvm, u64 address, const char *text)
{
	SCOPED(free) char *found = symbol_read(jvm, address, NULL);

	return found && strcmp(found, text) == 0;
}

/* The classes that the JVM itself knows are in one array, of which VMStructs names a few slots. */
u64 class_find_core(const struct jvm *jvm, const char *name)
{
	u64 first = vmstructs_optional(
		&jvm->structs,
		"vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]");
	u64 classes[MAX_CORE_CLASSES] = { 0 };

	target_read_some(jvm->target, first, classes, sizeof(classes));
	for (size_t i = 0; i < MAX_CORE_CLASSES; i++)
		if (classes[i] &&
		    symbol_is(jvm,
			      target_read_word(jvm->target,
					       classes[i] + jvm->layout.method.klass_name),
			      name))
			return classes[i];
	return 0;
}

static u64 read_member(const struct jvm *jvm, u64 klass, const char *name, size_t size)
{
	u64 offset;

	return klass && vmstructs_find(&jvm->structs, name, &offset)
		       ? target_read_uint(jvm->target, klass + offset, size)
		       : 0;
}

u32 class_instance_size(const struct jvm *jvm, u64 klass)
{
	return read_member(jvm, klass, "Klass::_layout_helper", 4) & ~7U;
}

u32 class_field_offset(const struct jvm *jvm, u64 klass, const char *name)
{
	u64 array = read_member(jvm, klass, "InstanceKlass::_fieldinfo_stream", 8);
	u64 symbols = read_member(jvm, klass, "InstanceKlass::_constants", 8) +
		      jvm->layout.method.pool_size;
	size_t size = target_read_uint(jvm->target, array, 4) % MAX_FIELD_INFO_BYTES;
	SCOPED(free) u8 *bytes = xcalloc(size, 1);
	struct reader in = reader_of(bytes, target_read_some(jvm->target, array + 4, bytes, size));
	u32 count = read_unsigned5(jvm, &in);

	read_unsigned5(jvm, &in); /* the count of fields that the JVM adds */
	for (u32 i = 0; i < count && !in.failed; i++) {
		enum {
			NAME,
			SIGNATURE,
			OFFSET,
			ACCESS,
			FLAGS,
			VALUE_COUNT
		};
		u32 values[VALUE_COUNT];

		for (int value = 0; value < VALUE_COUNT; value++)
			values[value] = read_unsigned5(jvm, &in);
		for (int extra = __builtin_popcount(values[FLAGS] & FIELD_FLAGS_WITH_VALUE); extra;
		     extra--)
			read_unsigned5(jvm, &in);
		if (symbol_is(jvm, target_read_word(jvm->target, symbols + 8ULL * values[NAME]),
			      name))
			return values[OFFSET];
	}
	return 0;
}
