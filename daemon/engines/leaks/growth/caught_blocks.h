/*
 * The blocks of one process that probes saw being allocated, and what became of each. Most frees go
 * unseen, so a block's fate is read from the censuses and from its first bytes.
 */
#pragma once

#include "common/hash.h"
#include "common/vec.h"
#include "include/ledger.h"

/* Past these, the stacks that have the most keep fewer, each of which stands for more. */
#define MAX_LIVE_CAUGHT 8192
#define MAX_ENDED_CAUGHT 16384

/* Which probes caught it. */
enum lane {
	LANE_BLOCKS,
	LANE_LARGE_BLOCKS,
	LANE_PAIRS,
	LANE_COUNT
};

struct caught_block {
	struct block_key key;
	u64 stack, birth_ns;
	u64 size;      /* as it was requested; 0 if that was not seen */
	u64 usable;    /* as a census found it; 0 until one has */
	double blocks; /* how many it stands for, of those that the probes saw */
	double copies; /* how many caught blocks it stands for */
	enum lane lane;
	bool is_fresh;	   /* no block had its address at the census before */
	bool is_inherited; /* one had it then, and at the first census too */
	bool frees_were_watched;

	u16 marks[MARKED_WORDS]; /* a hash of each of its first words, at the last look */
	u16 changed_words;	 /* a bit for each that has ever changed */
	bool has_birth_marks;	 /* a probe has looked at it just after its birth */
	bool is_as_born;	 /* and the first look from outside found it much the same */
	u64 looked_ns;
	u64 intact_ns;	/* the last look that found all words as at the first */
	u64 alike_ns;	/* and the last that found most of them so */
	u64 changed_ns; /* the last look that found a change, or 0 */

	u64 seen_ns;	   /* the last census that found a block of its size in its place */
	bool is_foreign;   /* it lies where no census can read */
	bool was_missed;   /* by one census that left something unread */
	u64 end_ns;	   /* 0 while it may be live */
	bool was_released; /* a probe saw it freed, or its address handed out again */
	bool is_narrow;	   /* a narrow burst caught it, so it stands for no others */
	UT_hash_handle hh;
};

typedef VEC(struct caught_block *) caught_list;

/* Zero it to start, but for the hook. */
struct caught_blocks {
	caught_list all;
	struct caught_block *live; /* by key */
	/* Told of each live one that is given up without a probe having seen it go. */
	void (*on_drop)(const struct caught_block *block, void *context);
	void *context;
};

/* Takes a copy, unless it has this block already. */
void caught_blocks_add(struct caught_blocks *caught, const struct caught_block *block);
/* A probe has seen the end of the block with this @key that was born at @birth_ns. */
void caught_blocks_release(struct caught_blocks *caught, const struct block_key *key, u64 birth_ns,
			   u64 time_ns);
/* Takes a RECORD_BLOCK_LOOK. */
void caught_blocks_take_birth_marks(struct caught_blocks *caught,
				    const struct block_record *record);
/* It was found to be gone. */
void caught_blocks_end(struct caught_blocks *caught, struct caught_block *block, u64 time_ns);
/* Keeps to the limits. Pointers to blocks last only until this. */
void caught_blocks_thin(struct caught_blocks *caught);
void caught_blocks_clear(struct caught_blocks *caught);

/* Looks get rarer as a block ages. */
bool caught_block_needs_look(const struct caught_block *block, u64 time_ns);
void caught_block_take_look(struct caught_block *block, const u64 *words, u32 count, u64 time_ns);
/* Whether a block that a census found at its address can be this one. */
bool caught_block_fits(const struct caught_block *block, u64 usable);
