/* The made-up JVM's objects. Where its collector can, it has just moved the count of buffers. */
#include "tests/unit/support/mock_jvm.h"

#define ALIGNMENT_SHIFT 3
#define COMPACT_KLASS_SHIFT 42
#define MARK_UNLOCKED 1
#define MARK_FORWARDED 3
#define ZGC_OFFSETS ((1ULL << 21) - 1)
#define ZGC_BAD_COLOUR (1ULL << 60)
#define ZGC_GOOD_BIT 15

/* A pointer of generational ZGC. */
static u64 coloured(u64 address, int bit)
{
	return (address << 1 | 1) << bit;
}

static u64 in_handle(const struct mock_jvm *mock, enum mock_object_id id)
{
	u64 address = ADDRESS_OF(mock->threads.objects[id]);

	return mock->version >= 25 ? coloured(address, ZGC_GOOD_BIT) : address;
}

static u64 in_field(const struct mock_jvm *mock, enum mock_object_id id)
{
	u64 reference = in_handle(mock, id);

	return mock->version == 8 || mock->version == 21
		       ? (reference - mock->statics.oop_base) >> ALIGNMENT_SHIFT
		       : reference;
}

static void build_zgc(struct mock_jvm *mock, u64 from, u64 to)
{
	struct mock_zgc *zgc = &mock->runtime.zgc;
	struct mock_heap *heap = &mock->runtime.heap;
	u64 index = (from & ZGC_OFFSETS) >> ALIGNMENT_SHIFT, offset = to & ZGC_OFFSETS;

	for (int i = 0; i < ZGC_GLOBAL_COUNT; i++)
		zgc->addresses[i] = ADDRESS_OF(zgc->values[i]);
	zgc->values[ZGC_OFFSET_MASK] = ZGC_OFFSETS;
	zgc->values[ZGC_GOOD_MASK] = mock->version >= 25 ? 1 << ZGC_GOOD_BIT : to & ~ZGC_OFFSETS;
	zgc->values[ZGC_BAD_MASK] = ZGC_BAD_COLOUR;
	zgc->values[ZGC_ALIGNMENT] = ALIGNMENT_SHIFT;
	zgc->granule = ADDRESS_OF(zgc->forwarding) | (mock->version == 11);
	zgc->forwarding = (struct mock_forwarding){
		.table = ADDRESS_OF(zgc->forwarding.entries),
		.count = ARRAY_SIZE(zgc->forwarding.entries),
		.entries[1] =
			mock->version == 11 ? index << 42 | offset : index << 46 | offset << 1 | 1,
	};
	heap->granules = ADDRESS_OF(zgc->granule);
	for (int i = 0; i < 2; i++)
		heap->generations[i] = (typeof(heap->generations[i])){
			i, ADDRESS_OF(heap->allocator), ADDRESS_OF(heap->pages), 1, heap->granules
		};
	mock->statics.zgc = (u64)zgc;
}

/* Gives the reference that the mirror still holds. */
static u64 move_count(struct mock_jvm *mock)
{
	struct mock_object *from = &mock->threads.objects[OBJECT_COUNT_BEFORE_MOVE];
	u64 to = ADDRESS_OF(mock->threads.objects[OBJECT_BUFFER_COUNT]);

	if (mock->version == 8)
		return in_field(mock, OBJECT_BUFFER_COUNT);
	if (mock->version == 21) {
		from->mark = to | MARK_FORWARDED;
		return in_field(mock, OBJECT_COUNT_BEFORE_MOVE);
	}
	build_zgc(mock, (u64)from, to);

	u64 offset = (u64)from & ZGC_OFFSETS;

	return mock->version >= 25 ? coloured((to & ~ZGC_OFFSETS) | offset, ZGC_GOOD_BIT - 1)
				   : offset | ZGC_BAD_COLOUR;
}

static void build_direct_buffers(struct mock_jvm *mock)
{
	struct mock_threads *threads = &mock->threads;
	struct mock_class *bits = &mock->metadata.classes[CLASS_BITS];

	threads->objects[OBJECT_BUFFER_COUNT].value = MOCK_DIRECT_BUFFERS;
	threads->objects[OBJECT_BUFFER_BYTES].value = MOCK_DIRECT_BYTES;
	threads->objects[OBJECT_MIRROR] = (struct mock_object){
		.mirror_klass = (u64)bits,
		.count = move_count(mock),
		.bytes = in_field(mock, OBJECT_BUFFER_BYTES),
		.limit = MOCK_DIRECT_BYTES,
		.has_limit = true,
	};
	threads->mirror_handle = in_handle(mock, OBJECT_MIRROR);
	bits->mirror =
		mock->version == 8 ? threads->mirror_handle : ADDRESS_OF(threads->mirror_handle);
	mock->statics.mirror_klass = offsetof(struct mock_object, mirror_klass);
}

/* The thread is parked on it. */
static void build_lock(struct mock_jvm *mock)
{
	struct mock_threads *threads = &mock->threads;
	u64 klass = ADDRESS_OF(mock->metadata.classes[CLASS_LOCK]);
	u64 narrow = klass - mock->statics.klass_base;
	bool has_handles = mock->version >= 16;

	threads->objects[OBJECT_LOCK].mark = narrow << COMPACT_KLASS_SHIFT | MARK_UNLOCKED;
	threads->objects[OBJECT_LOCK].klass = mock->version == 11 ? klass : narrow;
	threads->objects[OBJECT_THREAD].blocker = in_field(mock, OBJECT_LOCK);
	threads->thread_handle = in_handle(mock, OBJECT_THREAD);
	threads->lock_handle = in_handle(mock, OBJECT_LOCK);
	threads->thread.object =
		has_handles ? ADDRESS_OF(threads->thread_handle) : threads->thread_handle;
	threads->monitor = has_handles ? ADDRESS_OF(threads->lock_handle) : threads->lock_handle;
}

/* It holds one compiled frame. */
static void build_chunk(struct mock_jvm *mock)
{
	struct mock_threads *threads = &mock->threads;
	struct mock_object *chunk = &threads->objects[OBJECT_CHUNK];

	threads->objects[OBJECT_CONTINUATION].tail = in_field(mock, OBJECT_CHUNK);
	chunk->sp = 2;
	chunk->bottom = chunk->sp + MOCK_FRAME_WORDS;
	threads->frozen[chunk->sp - 1] =
		ADDRESS_OF(mock->code.blobs[BLOB_CALLER].code[MOCK_PC_RETURNED]);
}

void mock_build_heap(struct mock_jvm *mock)
{
	mock->runtime.heap.begin = ADDRESS_OF(mock->threads.objects);
	mock->runtime.heap.words = sizeof(mock->threads.objects) / 8;
	mock->statics.heap = ADDRESS_OF(mock->runtime.heap);
	mock->statics.oop_base = mock->statics.klass_base = (u64)mock;
	mock->statics.oop_shift = ALIGNMENT_SHIFT;
	build_direct_buffers(mock);
	build_lock(mock);
	build_chunk(mock);
}
