/* The addresses of the blocks that one census found. It may claim a few that it was not given. */
#pragma once

#include "common/bitset.h"

/* One that is all zero has no address. */
struct address_filter {
	u64 *words;
	u64 bit_count; /* a power of two */
	u64 salt;      /* so that two filters seldom claim the same address wrongly */
	u64 time_ns;   /* when the census ended */
};

/* Empties it, and makes room for about @block_count addresses. */
void address_filter_reset(struct address_filter *filter, u64 block_count, u64 salt);
void address_filter_clear(struct address_filter *filter);

/* Neighbours get neighbouring bits, so that a census fills the filter without missing the cache. */
static inline u64 address_filter_bit(const struct address_filter *filter, u64 address)
{
	return ((hash_mix(filter->salt, address >> 13) >> 20) + address / 16) &
	       (filter->bit_count - 1);
}

static inline void address_filter_add(struct address_filter *filter, u64 address)
{
	bitset_add(filter->words, address_filter_bit(filter, address));
}

static inline bool address_filter_has(const struct address_filter *filter, u64 address)
{
	return filter->words && bitset_has(filter->words, address_filter_bit(filter, address));
}
