/*
 * What one traced address space has besides its blocks in the ledger: its regions, its blocks in
 * limbo, and its resident size. Reading those may block, so they belong to a strand, and these
 * calls only queue work. What was last read stays when the process dies.
 */
#pragma once

#include "daemon/capture/collector.h"
#include "daemon/capture/leaks/holding.h"
#include "daemon/capture/workers.h"

struct footprint {
	u64 resident_bytes, heap_bytes;
};

struct doubtful_block {
	struct block_key key;
	struct block block;
};

struct estate;

struct estate *estate_new(u32 pid, u64 sample_bytes, struct workers *workers,
			  struct collector *collector);

void estate_change_region(struct estate *estate, const struct region_record *change);
/* Leaves a range out of the regions, for good. */
void estate_set_heap(struct estate *estate, u64 begin, u64 end);
/* Looks at these blocks, before their frees go unseen. */
void estate_mark(struct estate *estate, const struct doubtful_block *blocks, size_t count);
/* Frees may have been missed: takes in these blocks, and doubts its regions too. */
void estate_doubt(struct estate *estate, const struct doubtful_block *blocks, size_t count);
/* Brings up to date what estate_read() gives. Unless @at_once, it reads the process only so often.
 */
void estate_refresh(struct estate *estate, bool at_once);
/* Counts the growth of resident memory from now. */
void estate_restart_footprint(struct estate *estate);
/* The process is gone. */
void estate_end(struct estate *estate);

/* Visits the holdings, and gives the first and the last footprint. False if there is none yet. */
bool estate_read(struct estate *estate, void (*visit)(const struct holding *, void *),
		 void *context, struct footprint *first, struct footprint *last);
/* What limbo has dropped, since it changed or was freed. */
u64 estate_vanished_bytes(struct estate *estate);
