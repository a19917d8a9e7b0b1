#include "daemon/formats/jfr/pools.h"

#include "common/hash.h"
#include "daemon/formats/jfr/metadata.h"
#include "daemon/profile/frame_name.h"
#include "daemon/profile/service_name.h"
#include "symbolizer/hotspot/descriptors.h"

/* Where parameter types are not known. Readers insist on the parentheses. */
#define NO_DESCRIPTOR "()L;"
#define NO_INDEX ((u32)-1)
#define ACC_NATIVE 0x100
/* The kernel's PID_MAX_LIMIT. */
#define FIRST_ID_PAST_TIDS (1 << 22)

/* Some readers go by these ids, and not by the words. The first four are the JVM's own. */
enum frame_type {
	TYPE_INTERPRETED,
	TYPE_COMPILED,
	TYPE_INLINED,
	TYPE_NATIVE,
	TYPE_CPP,
	TYPE_KERNEL,
	TYPE_C1,
};

static const char *const type_words[] = { "Interpreted", "JIT compiled", "Inlined",    "Native",
					  "C++",	 "Kernel",	 "C1 compiled" };

static enum frame_type type_of(enum frame_kind kind)
{
	switch (kind) {
	case FRAME_INTERPRETED:
		return TYPE_INTERPRETED;
	case FRAME_C1:
		return TYPE_C1;
	case FRAME_INLINED:
		return TYPE_INLINED;
	case FRAME_KERNEL:
		return TYPE_KERNEL;
	default:
		return frame_kind_is_java(kind) ? TYPE_COMPILED : TYPE_NATIVE;
	}
}

/* An entry is known by its bytes. Except among frame types, an id of 0 stands for none. */
struct entry {
	u32 id;
	UT_hash_handle hh;
	char bytes[];
};

struct jfr_pools {
	struct entry *entries[JFR_TYPE_COUNT];
	jfr_bytes next;		       /* the entry that is being made */
	const struct profile *profile; /* of the last stack */
	VEC(u32) methods;	       /* by frame of that; 0 until it is used */
	u8 used_tids[FIRST_ID_PAST_TIDS / 8];
};

static struct entry *add_entry(struct jfr_pools *pools, enum jfr_type type)
{
	jfr_bytes *next = &pools->next;
	struct entry *entry;

	HASH_FIND(hh, pools->entries[type], next->items, next->count, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry) + next->count);
		entry->id = HASH_COUNT(pools->entries[type]) + (type != JFR_FRAME_TYPE);
		memcpy(entry->bytes, next->items, next->count);
		HASH_ADD(hh, pools->entries[type], bytes, next->count, entry);
	}
	next->count = 0;
	return entry;
}

static u32 add_next(struct jfr_pools *pools, enum jfr_type type)
{
	return add_entry(pools, type)->id;
}

static u32 add_text(struct jfr_pools *pools, enum jfr_type type, const char *text, size_t length)
{
	jfr_put_text(&pools->next, text, length);
	return add_next(pools, type);
}

static u32 add_numbers(struct jfr_pools *pools, enum jfr_type type, const u32 *numbers,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		jfr_put_number(&pools->next, numbers[i]);
	return add_next(pools, type);
}

#define ADD_NUMBERS(pools, type, ...) \
	add_numbers(pools, type, (u32[]){ __VA_ARGS__ }, ARRAY_SIZE(((u32[]){ __VA_ARGS__ })))

static u32 add_symbol(struct jfr_pools *pools, const char *text)
{
	return add_text(pools, JFR_SYMBOL, text, strlen(text));
}

struct jfr_pools *jfr_pools_new(void)
{
	static const char *const states[] = { "STATE_DEFAULT", "STATE_RUNNABLE", "STATE_SLEEPING",
					      "STATE_UNKNOWN" };
	struct jfr_pools *pools = xcalloc(1, sizeof(*pools));

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		add_text(pools, JFR_THREAD_STATE, states[i], strlen(states[i]));
	for (size_t i = 0; i < ARRAY_SIZE(type_words); i++)
		add_text(pools, JFR_FRAME_TYPE, type_words[i], strlen(type_words[i]));
	add_text(pools, JFR_LOG_LEVEL, "WARN", strlen("WARN"));
	return pools;
}

void jfr_pools_free(struct jfr_pools *pools)
{
	for (int type = 0; type < JFR_TYPE_COUNT; type++)
		hash_free(pools->entries[type], free);
	vec_free(&pools->next);
	vec_free(&pools->methods);
	free(pools);
}

static u32 add_class(struct jfr_pools *pools, const char *name, size_t length)
{
	const char *slash = *name == '[' ? NULL : memrchr(name, '/', length);
	u32 class_name = add_text(pools, JFR_SYMBOL, name, length);
	u32 package_name = slash ? add_text(pools, JFR_SYMBOL, name, slash - name) : 0;
	u32 package = slash ? ADD_NUMBERS(pools, JFR_PACKAGE, package_name) : 0;

	return ADD_NUMBERS(pools, JFR_CLASS, 0, class_name, package, 0);
}

u32 jfr_pools_class(struct jfr_pools *pools, const char *text)
{
	SCOPED(free) char *name = descriptor_of_class_text(text);

	return add_class(pools, name, strlen(name));
}

/* The class of a native function is its library, or else a word such as "kernel". */
static u32 add_method(struct jfr_pools *pools, const struct named_frame *frame)
{
	const char *dot = frame_kind_is_java(frame->kind) ? strrchr(frame->name, '.') : NULL;
	const char *owner = *frame->file ? basename(frame->file) : frame_kind_name(frame->kind);
	u32 class = dot ? add_class(pools, frame->name, dot - frame->name)
			: add_class(pools, owner, strlen(owner));
	u32 name = add_symbol(pools, dot ? dot + 1 : frame->name);
	SCOPED(free) char *parameters = descriptor_parameters(frame->signature);
	u32 descriptor = add_symbol(pools, parameters ? frame->signature : NO_DESCRIPTOR);

	return ADD_NUMBERS(pools, JFR_METHOD, class, name, descriptor, dot ? 0 : ACC_NATIVE, false);
}

/* async-profiler's converter shows a thread's id as its tid, so it is that where it can be. */
static u32 choose_thread_id(struct jfr_pools *pools, u32 tid)
{
	if (!tid || tid >= FIRST_ID_PAST_TIDS || pools->used_tids[tid / 8] & 1 << tid % 8)
		return FIRST_ID_PAST_TIDS + HASH_COUNT(pools->entries[JFR_THREAD]);
	pools->used_tids[tid / 8] |= 1 << tid % 8;
	return tid;
}

/* Where threads were not told apart, a process stands for all of its own. */
u32 jfr_pools_thread(struct jfr_pools *pools, const struct profile_origin *origin)
{
	SCOPED(free) char *service = origin->pid && !origin->tid ? service_name_of(origin) : NULL;
	const char *name = origin->tid ? origin->thread : service ?: "unknown";
	size_t count = HASH_COUNT(pools->entries[JFR_THREAD]);

	for (int i = 0; i < 2; i++) {
		jfr_put_string(&pools->next, name);
		jfr_put_number(&pools->next, origin->tid ?: origin->pid);
	}

	struct entry *entry = add_entry(pools, JFR_THREAD);

	if (HASH_COUNT(pools->entries[JFR_THREAD]) != count)
		entry->id = choose_thread_id(pools, origin->tid ?: origin->pid);
	return entry->id;
}

u32 jfr_pools_stack(struct jfr_pools *pools, const struct profile *profile, const u32 *frames,
		    u32 depth)
{
	VEC(u32) numbers = { 0 };

	if (profile != pools->profile)
		pools->methods.count = 0;
	pools->profile = profile;
	vec_push(&numbers, profile_frame_kind(profile, frames[0]) == FRAME_MARKER);
	vec_push(&numbers, depth);
	for (u32 level = depth; level-- > 0;) {
		u32 id = frames[level];
		const struct named_frame *frame = profile_frame(profile, id);

		while (pools->methods.count <= id)
			vec_push(&pools->methods, 0);
		pools->methods.items[id] = pools->methods.items[id] ?: add_method(pools, frame);
		vec_push(&numbers, pools->methods.items[id]);
		vec_push(&numbers, frame->line ?: NO_INDEX);
		vec_push(&numbers, NO_INDEX);
		vec_push(&numbers, type_of(frame->kind));
	}

	u32 stack = add_numbers(pools, JFR_STACK_TRACE, numbers.items, numbers.count);

	vec_free(&numbers);
	return stack;
}

/* The JDK's reader refuses a pool that is empty. */
void jfr_put_pools(jfr_bytes *out, struct jfr_pools *pools)
{
	jfr_bytes *body = &pools->next;
	const u64 start[] = { JFR_CONSTANT_POOLS, /* time */ 0, /* duration */ 0,
			      /* distance to the one before */ 0, /* is a flush */ true };
	size_t pool_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(start); i++)
		jfr_put_number(body, start[i]);
	for (int type = 0; type < JFR_TYPE_COUNT; type++)
		pool_count += pools->entries[type] != NULL;
	jfr_put_number(body, pool_count);
	for (int type = 0; type < JFR_TYPE_COUNT; type++) {
		if (!pools->entries[type])
			continue;
		jfr_put_number(body, type);
		jfr_put_number(body, HASH_COUNT(pools->entries[type]));
		for (const struct entry *entry = pools->entries[type]; entry;
		     entry = entry->hh.next) {
			jfr_put_number(body, entry->id);
			jfr_put_bytes(body, entry->bytes, entry->hh.keylen);
		}
	}
	jfr_put_event(out, body);
}
