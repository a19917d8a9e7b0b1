#include "tests/fuzz/support/jvm_scene.h"

#include <sys/mman.h>

#include "symbolizer/hotspot/internal.h"

/* Inputs hold pointers, so the scene is always at one address. The sanitizers leave this free. */
#define SCENE_ADDRESS 0x200000000000ULL
#define SCENE_FD (-2)
#define READABLE_BYTES ((1 + scene_plan.repeat_count) * sizeof(struct scene))
#define MAX_VARIANTS 16
/* A clock would miss on a fast machine what these show on any. */
#define MAX_READS 1000000
#define MAX_READ_BYTES (256 << 20)

struct change {
	u16 offset;
	u64 value;
} __attribute__((packed));

_Static_assert(sizeof(struct scene) <= UINT16_MAX, "a change can reach all of it");

static const u32 versions[] = MOCK_VERSIONS;
static struct scene *const scene = (struct scene *)SCENE_ADDRESS;
static struct module *libjvm;
static struct sound_scene {
	struct scene *scene;
	struct jvm *jvm;
} sound_scenes[ARRAY_SIZE(versions) * MAX_VARIANTS], *sound;
static u64 read_count, read_bytes;
static bool has_ended;

const struct target scene_target = { .proc_fd = -1, .memory_fd = SCENE_FD };

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);

ssize_t __real_pread(int fd, void *to, size_t size, off_t address);

/* The fuzzer is to be led by what the product compares, and not by this. */
__attribute__((no_sanitize("coverage"))) ssize_t __wrap_pread(int fd, void *to, size_t size,
							      off_t address)
{
	u64 begin = address - SCENE_ADDRESS;

	if (fd != SCENE_FD)
		return __real_pread(fd, to, size, address);
	read_count++;
	PROPERTY(read_count < MAX_READS);
	if (begin >= READABLE_BYTES || has_ended)
		return -1;
	size = MIN(size, READABLE_BYTES - begin);
	read_bytes += size;
	PROPERTY(read_bytes < MAX_READ_BYTES);
	for (size_t done = 0, length; done < size; done += length) {
		size_t at = (begin + done) % sizeof(*scene);

		length = MIN(size - done, sizeof(*scene) - at);
		memcpy((u8 *)to + done, (u8 *)scene + at, length);
	}
	return size;
}

/* Nothing changes while the product waits. */
int __wrap_usleep(useconds_t duration_us)
{
	(void)duration_us;
	return 0;
}

void scene_end_process(void)
{
	has_ended = true;
}

int scene_open(struct jvm **out, struct error *err)
{
	return jvm_open(&scene_target, libjvm, ADDRESS_OF(scene->library), out, err);
}

struct jvm *scene_sound_jvm(void)
{
	struct jvm *jvm = sound->jvm;

	nmethods_clear(jvm);
	methods_clear(jvm);
	jvm->pinned_bytes = 0;
	jvm->stub_routines.count = 0;
	jvm->stub_list_head = 0;
	jvm->stub_list_was_sought = false;
	return jvm;
}

static void add_frames(const struct jvm *jvm)
{
	const struct mock_jvm *mock = &scene->mock;
	const struct raw_frame frames[ARRAY_SIZE(scene->frames)] = {
		mock_compiled_frame(mock, BLOB_CALLEE, MOCK_PC_BODY),
		mock_compiled_frame(mock, BLOB_CALLEE, MOCK_PC_POP),
		mock_compiled_frame(mock, BLOB_CALLER, MOCK_PC_RETURNED),
		mock_compiled_frame(mock, BLOB_WRAPPER, MOCK_PC_RETURNED),
		mock_stub_frame(mock, BLOB_ROUTINES, 40),
		mock_stub_frame(mock, BLOB_VTABLE, 20),
		mock_stub_frame(mock, BLOB_ADAPTERS, MOCK_PC_BODY),
		mock_interpreted_frame(mock, jvm, 0, 0),
		mock_interpreted_frame(mock, jvm, 1, 9),
		mock_class_frame(mock, jvm, CLASS_LAMBDA),
		mock_class_frame(mock, jvm, CLASS_ARRAY),
		{ .info = RAW_CONTINUATION },
	};

	memcpy(scene->frames, frames, sizeof(frames));
}

static void build_sound_scene(size_t index)
{
	struct error err;

	if (!libjvm) {
		PROPERTY(mmap(scene, sizeof(*scene), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == scene);
		libjvm = mock_module(sizeof(scene->library));
	}
	memset(scene, 0, sizeof(*scene));
	mock_jvm_build(&scene->mock, &scene->library, versions[index % ARRAY_SIZE(versions)]);
	PROPERTY(scene_open(&sound->jvm, &err) == 0);
	scene->layout = *jvm_layout(sound->jvm);
	add_frames(sound->jvm);
	if (scene_plan.prepare)
		scene_plan.prepare(scene, index / ARRAY_SIZE(versions));
	sound->scene = xmemdup(scene, sizeof(*scene));
}

__attribute__((no_sanitize("coverage"))) struct scene *scene_load(const u8 *data, size_t size)
{
	size_t index = (size ? data[0] : 0) % (ARRAY_SIZE(versions) * scene_plan.variant_count);
	struct change change;

	read_count = read_bytes = 0;
	has_ended = false;
	sound = &sound_scenes[index];
	if (!sound->scene)
		build_sound_scene(index);
	memcpy(scene, (void *)sound->scene, sizeof(*scene));
	for (size_t at = 1; at + sizeof(change) <= size; at += sizeof(change)) {
		memcpy(&change, data + at, sizeof(change));
		memcpy((u8 *)scene + change.offset % (sizeof(*scene) - sizeof(u64)),
		       (u8 *)&change + offsetof(struct change, value), sizeof(u64));
	}
	return scene;
}

static u64 word_at(size_t offset)
{
	return LOAD(u64, (u8 *)scene + offset % (sizeof(*scene) - sizeof(u64)));
}

/* Most words that are zero are never read. */
static size_t pick_offset(unsigned int *seed)
{
	const struct scene_part *part;
	size_t offset;

	do
		part = &scene_plan.parts[rand_r(seed) % ARRAY_SIZE(scene_plan.parts)];
	while (!part->size);
	do
		offset = part->offset + (rand_r(seed) % part->size & ~3ULL);
	while (!word_at(offset) && rand_r(seed) % 4);
	return offset;
}

static u64 pick_value(size_t offset, unsigned int *seed)
{
	u64 value = word_at(offset), power = 1ULL << rand_r(seed) % 64;

	switch (rand_r(seed) % 10) {
	case 0:
		return SCENE_ADDRESS + pick_offset(seed);
	case 1: /* a link to its own structure */
		return SCENE_ADDRESS + offset - rand_r(seed) % 4 * 8;
	case 2:
		return word_at(pick_offset(seed));
	case 3:
		return value + (rand_r(seed) % 65 - 32) * (rand_r(seed) % 2 ? 1 : 8);
	case 4:
		return (rand_r(seed) % 2 ? power : -power) - rand_r(seed) % 2;
	case 5:
		return (value & ~0xffffffffULL) | (u32)(power - rand_r(seed) % 2);
	case 6:
		return rand_r(seed) % 4 ? 0 : SCENE_ADDRESS + READABLE_BYTES - rand_r(seed) % 64;
	default:
		LLVMFuzzerMutate((u8 *)&value, sizeof(value), sizeof(value));
		return value;
	}
}

/* Adds a change, remakes one or drops one. Now and then it tries all on another JDK. */
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed)
{
	size_t count = size ? (size - 1) / sizeof(struct change) : 0;
	struct change *changes = (struct change *)(data + 1);
	int choice = rand_r(&seed) % 16;

	scene_load(data, size);
	if (!size || !choice) {
		data[0] = rand_r(&seed);
	} else if (count && choice < 7) {
		struct change *change = &changes[rand_r(&seed) % count];

		if (choice < 4)
			*change = changes[--count];
		else
			change->value = pick_value(change->offset, &seed);
	} else if (1 + (count + 1) * sizeof(*changes) <= max_size) {
		size_t offset = pick_offset(&seed);

		changes[count++] = (struct change){ offset, pick_value(offset, &seed) };
	}
	return 1 + count * sizeof(*changes);
}
