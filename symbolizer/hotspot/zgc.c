/*
 * ZGC moves an object without mending the pointers to it. Until one is next used, only its colour
 * and the forwarding tables say where the object is, and the old copy may still look whole.
 */
#include "symbolizer/hotspot/internal.h"

/* The size of a page for small objects, which are all that we read. */
#define GRANULE_SHIFT 21
#define MAX_FORWARDING_ENTRIES (1 << 20)
#define MAX_HEAP_OBJECT_BYTES (1 << 20)

/* A generational pointer has one of four bits set: its index is the old epoch, then the young. */
#define FIRST_REMAPPED_BIT 12
#define REMAPPED_MASK (0xfULL << FIRST_REMAPPED_BIT)
#define REMEMBERED_MASK 0x30
#define JDK_11_OFFSET_MASK ((1ULL << 42) - 1)

enum generation {
	YOUNG,
	OLD
};

/* While JDK 21 had both kinds, the older one's names began with X. */
static char prefix(const struct jvm *jvm)
{
	bool has_both = vmstructs_optional(&jvm->structs, "XGlobalsForVMStructs");

	return has_both && !jvm->flags.zgc_is_generational ? 'X' : 'Z';
}

static u64 lookup(const struct jvm *jvm, const char *name)
{
	SCOPED(free) char *whole = xasprintf("%c%s", prefix(jvm), name);

	return vmstructs_optional(&jvm->structs, whole);
}

u64 zgc_global(const struct jvm *jvm, const char *name)
{
	SCOPED(free)
	char *field = xasprintf("%cGlobalsForVMStructs::_%c%s", prefix(jvm), prefix(jvm), name);
	u64 pointers =
		target_read_word(jvm->target, lookup(jvm, "GlobalsForVMStructs::_instance_p"));
	u64 offset;

	if (!pointers || !vmstructs_find(&jvm->structs, field, &offset))
		return 0;
	return target_read_word(jvm->target, target_read_word(jvm->target, pointers + offset));
}

static u64 heap_object(const struct jvm *jvm)
{
	return target_read_word(jvm->target,
				vmstructs_optional(&jvm->structs, "Universe::_collectedHeap")) +
	       lookup(jvm, "CollectedHeap::_heap");
}

/* An object that has no entry has not moved yet. */
static bool search_entries(const struct jvm *jvm, u64 address, u64 count, u64 *offset)
{
	if (!count || count > MAX_FORWARDING_ENTRIES)
		return false;

	SCOPED(free) u64 *entries = xcalloc(count, sizeof(*entries));
	u64 index = *offset % (1 << GRANULE_SHIFT) >>
		    zgc_global(jvm, "ObjectAlignmentSmallShift") % GRANULE_SHIFT;
	bool is_jdk_11 = lookup(jvm, "ForwardingTableEntry");

	if (!target_read(jvm->target, address, entries, count * sizeof(*entries)))
		return false;
	for (const u64 *entry = entries; entry < entries + count; entry++) {
		if (is_jdk_11 ? *entry >> 42 != index : !(*entry & 1) || *entry >> 46 != index)
			continue;
		*offset =
			is_jdk_11 ? *entry & JDK_11_OFFSET_MASK : *entry >> 1 & ((1ULL << 45) - 1);
		break;
	}
	return true;
}

static u64 granule_slot(const struct jvm *jvm, u64 map_pointer, u64 offset)
{
	return target_read_word(jvm->target, map_pointer) + 8 * (offset >> GRANULE_SHIFT);
}

static u64 forwarding_slot(const struct jvm *jvm, u64 table, u64 offset)
{
	return granule_slot(jvm, table + lookup(jvm, "GranuleMapForForwarding::_map"), offset);
}

static bool forward(const struct jvm *jvm, u64 table, u64 *offset)
{
	u64 forwarding;

	if (!target_read(jvm->target, forwarding_slot(jvm, table, *offset), &forwarding,
			 sizeof(forwarding)))
		return false;
	return !forwarding ||
	       search_entries(jvm, forwarding + lookup(jvm, "Forwarding"),
			      target_read_word(jvm->target,
					       forwarding + lookup(jvm, "Forwarding::_entries")),
			      offset);
}

/* On JDK 11 the page has the table, and the lowest bit of the page's entry says if it counts. */
static bool forward_by_page(const struct jvm *jvm, u64 *offset)
{
	u64 pages = heap_object(jvm) + lookup(jvm, "Heap::_pagetable");
	u64 entry = target_read_word(jvm->target, granule_slot(jvm, pages, *offset));
	u64 table = (entry & ~1ULL) + lookup(jvm, "Page::_forwarding");

	if (!(entry & 1))
		return entry;
	return search_entries(
		jvm, target_read_word(jvm->target, table + lookup(jvm, "ForwardingTable::_table")),
		target_read_word(jvm->target, table + lookup(jvm, "ForwardingTable::_size")),
		offset);
}

static u64 resolve_single(const struct jvm *jvm, u64 pointer)
{
	u64 table = lookup(jvm, "Heap::_forwarding_table");
	u64 offset = pointer & (zgc_global(jvm, "AddressOffsetMask") ?: JDK_11_OFFSET_MASK);

	if (!(pointer & zgc_global(jvm, "AddressBadMask")))
		return pointer;
	if (table ? !forward(jvm, heap_object(jvm) + table, &offset)
		  : !lookup(jvm, "Heap::_pagetable") || !forward_by_page(jvm, &offset))
		return 0;
	return offset | zgc_global(jvm, "AddressGoodMask");
}

/* VMStructs leaves out the generations. Each has its id, two known pointers, and then its table. */
static u64 find_table(const struct jvm *jvm, enum generation generation)
{
	u64 heap = heap_object(jvm), size = MIN(lookup(jvm, "Heap"), MAX_HEAP_OBJECT_BYTES);
	u64 allocator = heap + lookup(jvm, "Heap::_page_allocator");
	u64 pages = heap + lookup(jvm, "Heap::_page_table");
	u64 last_granule = zgc_global(jvm, "AddressOffsetMask") >> GRANULE_SHIFT;
	SCOPED(free) u64 *words = xcalloc(size, 1);
	size_t count = target_read_some(jvm->target, heap, words, size) / sizeof(*words);

	for (size_t i = 0; i + 3 < count; i++)
		if ((u8)words[i] == generation && words[i + 1] == allocator &&
		    words[i + 2] == pages && words[i + 3] - 1 <= last_granule)
			return heap + (i + 3) * sizeof(*words);
	return 0;
}

/* Picks the table as ZBarrier::remap_generation does. */
static u64 resolve_generational(const struct jvm *jvm, u64 pointer)
{
	u64 good = zgc_global(jvm, "PointerLoadGoodMask") & REMAPPED_MASK;
	u64 mask = zgc_global(jvm, "AddressOffsetMask");

	if (!good || !(pointer & REMAPPED_MASK))
		return 0;

	int bit = __builtin_ctzll(pointer & REMAPPED_MASK), changed = bit ^ __builtin_ctzll(good);
	u64 address = pointer >> (bit + 1), offset = address & mask;

	if (!changed)
		return address;

	u64 young = find_table(jvm, YOUNG), old = find_table(jvm, OLD);
	bool is_young = changed == 1 ||
			(changed == 3 && (pointer & REMEMBERED_MASK) != REMEMBERED_MASK &&
			 target_read_word(jvm->target, forwarding_slot(jvm, young, offset)));

	return young && old && forward(jvm, is_young ? young : old, &offset)
		       ? (address & ~mask) | offset
		       : 0;
}

u64 zgc_resolve(const struct jvm *jvm, u64 pointer)
{
	return jvm->flags.zgc_is_generational ? resolve_generational(jvm, pointer)
					      : resolve_single(jvm, pointer);
}
