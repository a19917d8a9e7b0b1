#include "daemon/capture/leaks/regions.h"

#include <stdint.h>
#include <string.h>

#include "common/clock.h"
#include "symbolizer/memory/pages.h"

#define MIN_SPARSE_BYTES (16 << 20)
#define MIN_SPARSE_NS NS_PER_S

static u64 page_end(u64 address, u64 size)
{
	u64 end = (address + size + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);

	return end < address ? address : end;
}

/* The index of the first region that ends after @address. */
static size_t first_after(const region_list *regions, u64 address)
{
	const struct region *before = vec_floor(regions, end, address);

	return before ? before - regions->items + 1 : 0;
}

static const struct region *region_at(const region_list *regions, u64 address)
{
	const struct region *region = vec_floor(regions, begin, address);

	return region && address < region->end ? region : NULL;
}

static void insert(region_list *regions, size_t index, struct region region)
{
	vec_push(regions, region);
	memmove(&regions->items[index + 1], &regions->items[index],
		(regions->count - 1 - index) * sizeof(region));
	regions->items[index] = region;
}

static struct region part_of(struct region whole, u64 begin, u64 end)
{
	double share = (double)(end - begin) / (double)(whole.end - whole.begin);

	whole.resident_bytes = (u64)((double)whole.resident_bytes * share) & ~(PAGE_BYTES - 1);
	whole.begin = begin;
	whole.end = end;
	return whole;
}

void regions_cut(region_list *regions, u64 begin, u64 end, u64 time_ns)
{
	for (size_t i = first_after(regions, begin);
	     begin < end && i < regions->count && regions->items[i].begin < end;) {
		struct region old = regions->items[i];

		if (old.birth_ns > time_ns) {
			i++;
			continue;
		}
		regions->count--;
		memmove(&regions->items[i], &regions->items[i + 1],
			(regions->count - i) * sizeof(old));
		if (old.begin < begin)
			insert(regions, i++, part_of(old, old.begin, begin));
		if (old.end > end && regions->count < 2 * MAX_REGIONS)
			insert(regions, i++, part_of(old, end, old.end));
	}
}

/* glibc hands the stacks of threads that have exited to new ones, whoever mapped them. */
static void hand_over(region_list *regions, const struct region_record *change)
{
	struct region *region = vec_floor(regions, begin, change->address);

	if (!region || change->address >= region->end || !(region->flags & REGION_IS_STACK) ||
	    !change->stack)
		return;
	region->stack = change->stack;
	region->birth_ns = change->header.time_ns;
}

bool regions_apply(region_list *regions, const struct region_record *change)
{
	if (change->flags & REGION_IS_TAKEN) {
		hand_over(regions, change);
		return true;
	}

	const struct region *old = region_at(regions, change->old_address ?: change->address);
	struct region fresh = { .begin = change->address,
				.end = page_end(change->address, change->size),
				.stack = change->stack,
				.birth_ns = change->header.time_ns,
				.flags = change->flags };
	bool is_wanted = change->size;

	/* A JVM maps guard pages over the end of each thread's stack, which is still that stack. */
	if (change->flags & REGION_IS_FIXED && old && old->flags & REGION_IS_STACK)
		return true;
	/* Of a range that we never saw mapped, it is not known whether it is anonymous. */
	if (change->flags & REGION_IS_MOVED) {
		is_wanted &= old != NULL;
		fresh.flags = old ? old->flags : 0;
		fresh.resident_bytes = old ? MIN(old->resident_bytes, change->size) : 0;
	}
	regions_cut(regions, change->old_address, page_end(change->old_address, change->old_size),
		    change->called_ns);
	regions_cut(regions, fresh.begin, fresh.end, UINT64_MAX);
	if (is_wanted && regions->count >= MAX_REGIONS)
		return false;
	if (is_wanted)
		insert(regions, first_after(regions, fresh.begin), fresh);
	return true;
}

static u64 resident_in(const struct mapping *mapping, const struct region *region,
		       struct pagemap *pagemap)
{
	if (!mapping->resident_bytes ||
	    (mapping->begin >= region->begin && mapping->end <= region->end))
		return mapping->resident_bytes;
	return pagemap_resident_bytes(pagemap, MAX(mapping->begin, region->begin),
				      MIN(mapping->end, region->end));
}

static void measure_each(const region_list *regions, const mapping_list *mappings,
			 struct pagemap *pagemap, u64 *resident_bytes)
{
	vec_for_each(mapping, mappings)
		for (size_t i = first_after(regions, mapping->begin);
		     i < regions->count && regions->items[i].begin < mapping->end; i++)
			resident_bytes[i] += resident_in(mapping, &regions->items[i], pagemap);
}

/* A large mapping that stays mostly untouched is a reservation in all but name. */
static bool is_sparse(const struct region *region, u64 time_ns)
{
	u64 size = region->end - region->begin;

	return size >= MIN_SPARSE_BYTES && region->resident_bytes < size / 2 &&
	       time_ns - region->birth_ns >= MIN_SPARSE_NS;
}

void regions_measure(region_list *regions, struct target *target)
{
	SCOPED(mappings) mapping_list mappings = { 0 };
	SCOPED(free) u64 *resident_bytes = xcalloc(regions->count, sizeof(*resident_bytes));
	SCOPED(pagemap) struct pagemap pagemap;
	u64 time_ns = now_ns(), mapped_end = 0, entry;
	struct error ignored;

	pagemap_open(&pagemap, target);
	if (!regions->count || mappings_read(target, &mappings, &ignored) < 0)
		return;
	measure_each(regions, &mappings, &pagemap, resident_bytes);
	/* Had it died meanwhile, its last memory would seem to have been given back. */
	if (pread(pagemap.fd, &entry, sizeof(entry), 0) != sizeof(entry))
		return;
	vec_for_each(region, regions) {
		region->resident_bytes = resident_bytes[region - regions->items];
		region->flags |= is_sparse(region, time_ns) ? REGION_IS_RESERVATION : 0;
	}
	vec_for_each(mapping, &mappings) {
		regions_cut(regions, mapped_end, mapping->begin, time_ns);
		mapped_end = mapping->end;
	}
}

void regions_list(const region_list *regions, holding_list *holdings)
{
	vec_for_each(region, regions) {
		u64 size = region->end - region->begin;

		vec_push(holdings,
			 { .stack = region->stack,
			   .bytes = region->flags & REGION_IS_RESERVATION ? region->resident_bytes
									  : size,
			   .blocks = 1,
			   .birth_ns = region->birth_ns,
			   .mapped_bytes = size,
			   .resident_bytes = region->resident_bytes,
			   .is_unproven = region->is_unproven });
	}
}
