#include "daemon/capture/leaks/limbo.h"

#include "common/hash.h"

#define MARKED_BYTES 32
/* A stack frees its blocks, only later, if one in this many is seen to go. */
#define MORTAL_SHARE 4
/* Marks. Those that are hashes are never 0 or GONE. */
#define GONE 1
#define UNCHANGING 2

struct stack_fate {
	u64 stack;
	u32 entered, gone;
	UT_hash_handle hh;
};

struct doubt {
	struct block_key key;
	struct block block;
	u64 mark; /* 0 until the first look */
	struct stack_fate *fate;
	UT_hash_handle hh;
};

static void remove_doubt(struct limbo *limbo, struct doubt *doubt)
{
	doubt->fate->gone++;
	HASH_DEL(limbo->doubts, doubt);
	free(doubt);
}

bool limbo_add(struct limbo *limbo, const struct block_key *key, const struct block *block)
{
	struct stack_fate *fate;
	struct doubt *doubt, *marked;

	HASH_FIND(hh, limbo->doubts, key, sizeof(*key), doubt);
	if (doubt)
		remove_doubt(limbo, doubt);
	if (HASH_COUNT(limbo->doubts) >= LIMBO_MAX_BLOCKS)
		return false;
	HASH_FIND(hh, limbo->fates, &block->stack, sizeof(block->stack), fate);
	if (!fate) {
		fate = xcalloc(1, sizeof(*fate));
		fate->stack = block->stack;
		HASH_ADD(hh, limbo->fates, stack, sizeof(fate->stack), fate);
	}
	fate->entered++;
	limbo->entered_bytes += block_weight(key, block->size, limbo->sample_bytes);
	doubt = xcalloc(1, sizeof(*doubt));
	*doubt = (struct doubt){ .key = *key, .block = *block, .fate = fate };
	HASH_FIND(hh, limbo->marked, key, sizeof(*key), marked);
	if (marked && marked->block.birth_ns == block->birth_ns)
		doubt->mark = marked->mark;
	HASH_ADD(hh, limbo->doubts, key, sizeof(*key), doubt);
	return true;
}

/* The size of glibc's chunk for a block, if the @header before it gives one that fits; else 0. */
static u64 glibc_chunk_bytes(u64 header, u64 size)
{
	u64 bytes = header & ~7ULL, is_mapped = header & 2;

	return !is_mapped && bytes % 16 == 0 && bytes - (size + 8) < 48 ? bytes : 0;
}

static u64 take_mark(const struct target *target, const struct doubt *doubt)
{
	u64 words[1 + MARKED_BYTES / 8] = { 0 };
	size_t size = MIN(doubt->block.size, MARKED_BYTES);

	/* A pair's handle need not be an address. */
	if (doubt->key.pair)
		return UNCHANGING;
	if (!target_read(target, doubt->key.address - 8, words, 8 + size) &&
	    !target_read(target, doubt->key.address, words + 1, size))
		return GONE;

	u64 chunk_bytes = glibc_chunk_bytes(words[0], doubt->block.size);

	/* glibc may leave a freed block as it is, but then clears a bit in the next one's header.
	 */
	if (chunk_bytes && !(target_read_word(target, doubt->key.address - 8 + chunk_bytes) & 1))
		return GONE;
	return hash_mix(hash_bytes(words + 1, size), chunk_bytes) | 2;
}

void limbo_mark(struct limbo *limbo, const struct target *target, const struct block_key *key,
		const struct block *block)
{
	if (HASH_COUNT(limbo->marked) >= LIMBO_MAX_BLOCKS)
		return;

	struct doubt *marked = xcalloc(1, sizeof(*marked));

	*marked = (struct doubt){ .key = *key, .block = *block };
	marked->mark = take_mark(target, marked);
	HASH_ADD(hh, limbo->marked, key, sizeof(*key), marked);
}

void limbo_drop_marks(struct limbo *limbo)
{
	hash_free(limbo->marked, free);
}

void limbo_check(struct limbo *limbo, const struct target *target)
{
	struct doubt *doubt, *following;
	u8 byte;

	HASH_ITER(hh, limbo->doubts, doubt, following) {
		u64 mark = take_mark(target, doubt);

		/* A dead process's memory reads as empty, and a bad address as an error. */
		if (mark == GONE && pread(target->memory_fd, &byte, 1, 0) == 0)
			return;
		if (mark == GONE || (doubt->mark && doubt->mark != mark))
			remove_doubt(limbo, doubt);
		else
			doubt->mark = mark;
	}
}

u64 limbo_list(const struct limbo *limbo, holding_list *holdings)
{
	u64 unlisted_bytes = limbo->entered_bytes;

	for (const struct doubt *doubt = limbo->doubts; doubt; doubt = doubt->hh.next) {
		struct holding holding =
			holding_of_block(&doubt->key, &doubt->block, limbo->sample_bytes);

		holding.is_unproven = true;
		if (doubt->fate->gone * MORTAL_SHARE >= doubt->fate->entered)
			continue;
		vec_push(holdings, holding);
		unlisted_bytes -= holding.bytes;
	}
	return unlisted_bytes;
}
