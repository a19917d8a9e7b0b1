#include "symbolizer/hotspot/pause_layout.h"

#include "common/clock.h"
#include "common/text.h"
#include "symbolizer/hotspot/internal.h"
#include "symbolizer/hotspot/java_threads.h"
#include "target/thread_search.h"

/* A real JVM has about 90 operations and 40 causes. */
#define MAX_NAMES 256
/* VM_Operation::type() is among its first virtual functions (runtime/vm_operations.hpp). */
#define SEARCHED_VTABLE_SLOTS 8
/* The kernel's name for the thread that runs every safepoint (runtime/vmThread.cpp). */
#define VM_THREAD_NAME "VM Thread"
#define SEARCHED_HEAP_WORDS 8
#define START_PATIENCE_NS (2 * NS_PER_S)

static void set_word(struct pause_layout *layout, enum pause_word word, u64 address, u8 size)
{
	layout->addresses[word] = address;
	layout->sizes[word] = size;
}

/* The address of a variable of this @size, or 0. */
static u64 find_variable(const struct jvm *jvm, const char *name, u32 size)
{
	const struct symbol *symbol = symtab_find_object(&jvm->libjvm->symbols, name);

	return symbol && symbol->size == size ? jvm->bias + symbol->vaddr : 0;
}

static bool set_variable(struct pause_layout *layout, enum pause_word word, const struct jvm *jvm,
			 const char *name, u8 size)
{
	set_word(layout, word, find_variable(jvm, name, size), size);
	return layout->addresses[word];
}

static bool set_counter(struct pause_layout *layout, enum pause_word word, const struct jvm *jvm,
			const char *name)
{
	set_word(layout, word, counters_find(jvm, name), sizeof(u64));
	return layout->addresses[word];
}

static void add_name(word_names *names, const struct jvm *jvm, u64 value, u64 text_address)
{
	struct word_name name = { .value = value };

	if (target_read_text(jvm->target, text_address, name.text, sizeof(name.text)))
		vec_push(names, name);
}

static const char *find_name(const word_names *names, u64 value)
{
	vec_for_each(name, names)
		if (name->value == value)
			return name->text;
	return NULL;
}

/* From JDK 13 on (SafepointTracing in runtime/safepoint.cpp). */
static bool find_tracing(struct jvm_pauses *pauses, const struct jvm *jvm)
{
	struct pause_layout *at = &pauses->layout;

	if (!set_variable(at, PAUSE_WORD_BEGIN, jvm,
			  SYMTAB_SAFEPOINT_TRACING "29_last_safepoint_begin_time_nsE", 8) ||
	    !set_variable(at, PAUSE_WORD_END, jvm,
			  SYMTAB_SAFEPOINT_TRACING "27_last_safepoint_end_time_nsE", 8))
		return false;
	set_variable(at, PAUSE_WORD_REACHED, jvm,
		     SYMTAB_SAFEPOINT_TRACING "28_last_safepoint_sync_time_nsE", 8);
	set_variable(at, PAUSE_WORD_RUN_BEFORE, jvm,
		     SYMTAB_SAFEPOINT_TRACING "17_last_app_time_nsE", 8);

	const struct symbol *table =
		symtab_find_object(&jvm->libjvm->symbols, SYMTAB_OPERATION_NAMES);

	if (!table || !set_variable(at, PAUSE_WORD_OPERATION, jvm,
				    SYMTAB_SAFEPOINT_TRACING "13_current_typeE", 4))
		return true;
	pauses->traits.operation_outlasts_pause = true;
	for (u64 i = 0; i < MIN(table->size / sizeof(u64), MAX_NAMES); i++)
		add_name(&pauses->operations, jvm, i,
			 target_read_word(jvm->target, jvm->bias + table->vaddr + i * sizeof(u64)));
	return true;
}

/*
 * Up to JDK 12, two timers restart as a safepoint begins and as it ends, with or without
 * UsePerfData (services/runtimeService.cpp). Each is only a count of nanoseconds.
 */
static bool find_timers(struct jvm_pauses *pauses, const struct jvm *jvm)
{
	struct pause_layout *at = &pauses->layout;

	if (!set_variable(at, PAUSE_WORD_BEGIN, jvm, SYMTAB_RUNTIME_SERVICE "16_safepoint_timerE",
			  8) ||
	    !set_variable(at, PAUSE_WORD_END, jvm, SYMTAB_RUNTIME_SERVICE "10_app_timerE", 8))
		return false;
	set_counter(at, PAUSE_WORD_TOTAL_REACH, jvm, "sun.rt.safepointSyncTime");
	at->operation_is_object = set_variable(at, PAUSE_WORD_OPERATION, jvm,
					       SYMTAB_VM_THREAD "17_cur_vm_operationE", 8);
	return true;
}

static bool find_stamps(struct jvm_pauses *pauses, const struct jvm *jvm)
{
	if (!find_tracing(pauses, jvm) && !find_timers(pauses, jvm))
		return false;
	/* It has grown from 4 bytes to 8, and the low half will do. */
	set_word(&pauses->layout, PAUSE_WORD_COUNTER,
		 find_variable(jvm, SYMTAB_SAFEPOINT_COUNTER, 4)
			 ?: find_variable(jvm, SYMTAB_SAFEPOINT_COUNTER, 8),
		 4);
	return true;
}

/* SafepointTracing::end() counts a safepoint's time only from when it was reached. */
static bool find_counters(struct jvm_pauses *pauses, const struct jvm *jvm)
{
	struct pause_layout *at = &pauses->layout;

	*at = (struct pause_layout){ 0 };
	pauses->traits.total_leaves_out_reach = jvm->major_version >= 13;
	return target_read_word(jvm->target, counters_find(jvm, "sun.os.hrt.frequency")) ==
		       NS_PER_S &&
	       set_counter(at, PAUSE_WORD_BEGUN, jvm, "sun.rt.safepoints") &&
	       set_counter(at, PAUSE_WORD_TOTAL_REACH, jvm, "sun.rt.safepointSyncTime") &&
	       set_counter(at, PAUSE_WORD_TOTAL_PAUSED, jvm, "sun.rt.safepointTime");
}

static void read_cause_names(struct jvm_pauses *pauses, const struct jvm *jvm)
{
	const struct symbol *to_string =
		symtab_find(&jvm->libjvm->symbols, "_ZN7GCCause9to_stringENS_5CauseE");
	u64 texts[MAX_NAMES];
	size_t count = to_string ? switch_read_texts(jvm->target, jvm->bias + to_string->vaddr,
						     texts, ARRAY_SIZE(texts))
				 : 0;

	for (size_t i = 0; i < count; i++)
		add_name(&pauses->causes, jvm, i, texts[i]);
}

/*
 * _gc_cause and _gc_lastcause come soon after @count, the address of _total_collections
 * (gc/shared/collectedHeap.hpp). Without UsePerfData the second always says that there is no
 * collection, and so does the first between collections. Returns the first's address, or 0.
 */
static u64 find_cause(const struct jvm_pauses *pauses, const struct jvm *jvm, u64 count)
{
	u64 first = count + 2 * sizeof(u32), found = 0;

	for (u64 at = first; at < first + SEARCHED_HEAP_WORDS * sizeof(u32); at += sizeof(u32)) {
		u64 next = target_read_uint(jvm->target, at + sizeof(u32), sizeof(u32));

		if (text_are_same(find_name(&pauses->causes, next), PAUSE_NO_CAUSE))
			found = at;
		else if (found)
			break;
	}
	return found;
}

static bool find_collections(struct jvm_pauses *pauses, const struct jvm *jvm)
{
	struct pause_layout *at = &pauses->layout;
	const struct vmstructs *structs = &jvm->structs;
	u64 heap = target_read_word(jvm->target,
				    vmstructs_optional(structs, "Universe::_collectedHeap"));
	u64 is_collecting = vmstructs_optional(
		structs, "CollectedHeap::_is_gc_active|CollectedHeap::_is_stw_gc_active");
	u64 count = vmstructs_optional(structs, "CollectedHeap::_total_collections");

	if (!heap || !is_collecting || !count)
		return false;
	set_word(at, PAUSE_WORD_IS_COLLECTING, heap + is_collecting, 1);
	set_word(at, PAUSE_WORD_COLLECTIONS, heap + count, 4);
	at->cause_text = counters_find(jvm, "sun.gc.cause");
	at->last_cause_text = counters_find(jvm, "sun.gc.lastCause");
	if (!at->cause_text) {
		read_cause_names(pauses, jvm);
		set_word(at, PAUSE_WORD_CAUSE, find_cause(pauses, jvm, heap + count), 4);
	}
	pauses->traits.last_cause_is_sound = at->last_cause_text && !jvm->flags.g1 &&
					     !jvm->flags.cms && !jvm->flags.zgc &&
					     !jvm->flags.shenandoah;
	return true;
}

void jvm_pauses_init(struct jvm_pauses *pauses, const struct jvm *jvm)
{
	*pauses = (struct jvm_pauses){ 0 };
	if (find_stamps(pauses, jvm)) {
		pauses->traits.clock = PAUSE_CLOCK_STAMPS;
	} else if (find_counters(pauses, jvm)) {
		pauses->traits.clock = PAUSE_CLOCK_COUNTERS;
	} else {
		pauses->layout = (struct pause_layout){ 0 };
		pauses->traits.clock = PAUSE_CLOCK_FLAG;
	}
	if (!find_collections(pauses, jvm) && pauses->traits.clock == PAUSE_CLOCK_FLAG)
		pauses->traits.clock = PAUSE_CLOCK_NONE;
}

void jvm_pauses_clear(struct jvm_pauses *pauses)
{
	vec_free(&pauses->operations);
	vec_free(&pauses->causes);
}

/* The VM thread runs before the second Java thread is made (Threads::create_vm). */
static bool may_be_starting(const struct jvm *jvm)
{
	u64 count = vmstructs_optional(&jvm->structs, "Threads::_number_of_threads");

	return target_read_uint(jvm->target, count, 4) <= 1 && target_live_thread(jvm->target->pid);
}

/* It takes symbols, but some builds of JDK 8 give the kernel no names for their threads. */
static u32 read_vm_thread(const struct jvm *jvm)
{
	u64 thread = target_read_word(
		jvm->target, find_variable(jvm, SYMTAB_VM_THREAD "10_vm_threadE", sizeof(u64)));
	u32 own_tid = thread ? jvm_thread_tid(jvm, thread) : 0;

	return own_tid ? target_thread_known_as(jvm->target, own_tid) : 0;
}

u32 jvm_find_vm_thread(const struct jvm *jvm)
{
	u64 end_ns = now_ns() + START_PATIENCE_NS;

	for (;;) {
		bool is_last_try = !may_be_starting(jvm) || now_ns() > end_ns;
		u32 tid = read_vm_thread(jvm) ?: target_thread_named(jvm->target, VM_THREAD_NAME);

		if (tid || is_last_try)
			return tid;
		usleep(NS_PER_MS / NS_PER_US);
	}
}

bool jvm_pauses_read(const struct jvm_pauses *pauses, const struct jvm *jvm,
		     struct pause_record *record)
{
	const struct pause_layout *at = &pauses->layout;
	u64 *words = record->words;

	for (int i = 0; i < PAUSE_WORD_COUNT; i++)
		if (at->addresses[i] &&
		    !target_read(jvm->target, at->addresses[i], &words[i], at->sizes[i]))
			return false;
	if (at->operation_is_object)
		words[PAUSE_WORD_OPERATION] =
			target_read_word(jvm->target, words[PAUSE_WORD_OPERATION]);
	if (words[PAUSE_WORD_IS_COLLECTING] &&
	    !target_read_text(jvm->target, at->cause_text, record->cause, sizeof(record->cause)))
		*record->cause = '\0';
	return true;
}

/* Each operation has its own type(), as "_ZNK16VM_G1CollectFull4typeEv". */
static void name_by_vtable(const struct jvm *jvm, u64 vtable, char name[PAUSE_CAUSE_BYTES])
{
	const struct symtab *symbols = &jvm->libjvm->symbols;

	for (u64 slot = 0; slot < SEARCHED_VTABLE_SLOTS; slot++) {
		u64 function = target_read_word(jvm->target, vtable + slot * sizeof(u64));
		const struct symbol *symbol = symtab_at(symbols, function - jvm->bias);
		const char *text = symbol ? symtab_name(symbols, symbol) : "";

		if (!text_starts_with(text, "_ZNK") || !text_ends_with(text, "4typeEv"))
			continue;
		text += strlen("_ZNK");
		text += strspn(text, "0123456789");
		if (text_starts_with(text, "VM_"))
			snprintf(name, PAUSE_CAUSE_BYTES, "%.*s",
				 (int)(strlen(text) - strlen("VM_4typeEv")), text + strlen("VM_"));
		return;
	}
}

const char *jvm_pauses_operation(struct jvm_pauses *pauses, const struct jvm *jvm,
				 const struct pause_record *record)
{
	struct word_name name = { .value = record->words[PAUSE_WORD_OPERATION] };

	if (pauses->layout.operation_is_object && !find_name(&pauses->operations, name.value) &&
	    pauses->operations.count < MAX_NAMES && in_library(jvm, name.value)) {
		name_by_vtable(jvm, name.value, name.text);
		vec_push(&pauses->operations, name);
	}
	return find_name(&pauses->operations, name.value) ?: "";
}

/* A JVM can write any text, so each is kept in a bounded list, and only those are given out. */
static const char *keep_cause(word_names *causes, const char text[PAUSE_CAUSE_BYTES])
{
	struct word_name name = { 0 };

	memcpy(name.text, text, sizeof(name.text) - 1);
	vec_for_each(known, causes)
		if (strcmp(known->text, name.text) == 0)
			return known->text;
	if (causes->count == MAX_NAMES)
		return "";
	vec_push(causes, name);
	return causes->items[causes->count - 1].text;
}

const char *jvm_pauses_cause(struct jvm_pauses *pauses, const struct pause_record *record)
{
	if (pauses->layout.cause_text)
		return keep_cause(&pauses->causes, record->cause);

	if (!pauses->layout.addresses[PAUSE_WORD_CAUSE])
		return "";

	const char *name = find_name(&pauses->causes, record->words[PAUSE_WORD_CAUSE]) ?: "";

	pauses->causes_are_proven |= strcmp(name, PAUSE_NO_CAUSE) == 0;
	return pauses->causes_are_proven ? name : "";
}
