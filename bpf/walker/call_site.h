/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The short way out of a compiled frame that an earlier walk has met at the same call. What is
 * remembered is only a hint: each walk proves by the live header that the nmethod is still there.
 */
#pragma once

#include "bpf/walker/walk.h"

/* Other CPUs write sites meanwhile, so a torn one has to be told. @name is the blob's. */
WALK_INLINE u32 call_site_seal(const struct call_site *site, u64 name)
{
	u64 place = (u64)site->block_distance << 32 | site->code_offset;
	u64 frame = (u64)site->compile_id << 32 | site->frame_bytes;

	return hash_mix(hash_mix(hash_mix(site->pc ^ name, site->serial), place), frame);
}

WALK_INLINE struct call_site *call_site_slot(struct walk *w, u64 pc)
{
	return access_call_site(w, hash_mix(pc, w->serial));
}

/* Takes now.pc as a return address in now.blob. */
WALK_STEP int call_site_remember(struct walk *w)
{
	REQUIRE(w);
	const struct hotspot_blob *blob = &w->now.blob;
	struct call_site *slot = call_site_slot(w, w->now.pc), *site = &w->now.site;

	if (!slot || blob->tag != TAG_NMETHOD || blob->frame_bytes <= 0)
		return 0;
	site->pc = w->now.pc;
	site->serial = w->serial;
	site->compile_id = blob->compile_id;
	site->block_distance = w->now.pc - blob->address + w->target.jvm.blob.block_size;
	site->code_offset = w->now.pc - blob->code_begin;
	site->frame_bytes = blob->frame_bytes;
	site->seal = call_site_seal(site, blob->name);
	*slot = *site;
	return 0;
}

/*
 * Sets now.site to the one at @pc, and never leaves one there that is not proven. A compile id is
 * never used again, but a freed nmethod keeps its own, and so may a small blob in its place. The
 * block's flag and the name rule those out.
 */
WALK_STEP int call_site_recall(struct walk *w, u64 pc)
{
	REQUIRE(w);
	const struct hotspot_blob_layout *at = &w->target.jvm.blob;
	const struct call_site *slot = call_site_slot(w, pc);
	struct call_site *site = &w->now.site;
	u64 size = MAX(at->compile_id + sizeof(u32), at->name + sizeof(u64));

	if (!slot || slot->pc != pc || !pc)
		return false;
	*site = *slot;
	OPAQUE(size);
	if (site->pc == pc && site->serial == w->serial && size <= HOTSPOT_BLOB_BYTES &&
	    access_memory(w, w->header, size, site->pc - site->block_distance) &&
	    FIELD(u8, w->header, HOTSPOT_BLOB_BYTES, at->used) == 1 &&
	    FIELD(u32, w->header, HOTSPOT_BLOB_BYTES, at->compile_id) == site->compile_id &&
	    call_site_seal(site, FIELD(u64, w->header, HOTSPOT_BLOB_BYTES, at->name)) == site->seal)
		return true;
	site->pc = 0;
	return false;
}

/*
 * Shows the frame at now.site, and moves on through its callers for as long as their sites are
 * known and their words at hand. Returns the size of the last frame shown, if it stays in that, or
 * 0 if it has moved on to one that the next step is to show.
 */
WALK_STEP int call_site_run(struct walk *w)
{
	REQUIRE(w);
	const struct call_site *site = &w->now.site;
	u64 block_size = w->target.jvm.blob.block_size;

	/* Linux 6.1 refuses a loop that the compiler has not ended with its test. */
	for (u32 i = 0; i < MAX_RUN_FRAMES; i++) {
		u64 pc = site->pc, frame_bytes = site->frame_bytes;

		walk_emit_inline(w, pc - site->block_distance + block_size, site->compile_id,
				 RAW_COMPILED | site->code_offset << RAW_OFFSET_SHIFT);

		u64 sp = SP(w) + frame_bytes, caller = access_stack_at_hand(w, sp - 8);

		/* In a recursion, one proof serves for all. */
		if (walk_is_full(w) || (caller != pc && !call_site_recall(w, caller)))
			return (int)frame_bytes;
		w->now.pc = caller;
		SP(w) = sp;
	}
	return 0;
}
