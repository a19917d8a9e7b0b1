#include "daemon/engines/leaks/growth/address_filter.h"

#define BITS_PER_BLOCK 32
#define MIN_BITS (1ULL << 18)
#define MAX_BITS (1ULL << 26)

void address_filter_reset(struct address_filter *filter, u64 block_count, u64 salt)
{
	address_filter_clear(filter);
	filter->salt = hash_mix(0, salt);
	filter->bit_count = MIN_BITS;
	while (filter->bit_count < MAX_BITS && filter->bit_count / BITS_PER_BLOCK < block_count)
		filter->bit_count *= 2;
	filter->words = bitset_new(filter->bit_count);
}

void address_filter_clear(struct address_filter *filter)
{
	free(filter->words);
	*filter = (struct address_filter){ 0 };
}
