/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Steps out of the code that HotSpot generates for no one method. The common shapes are known
 * here. For any other pc the daemon follows the code to its exit, and supplies a rule.
 */
#pragma once

#include "bpf/walker/compiled_x86.h"
#include "bpf/walker/java_thread.h"

#define SLOT_CALL_WRAPPER (-48)

/* The frame through which native code entered Java. */
WALK_STEP int stub_step_entry_frame(struct walk *w)
{
	REQUIRE(w);
	u64 frame = BP(w);

	if (!walk_knows(w, X86_BP) || frame - SP(w) > MAX_FRAME_BYTES)
		return GAP_JAVA_FRAME;
	walk_emit(w, w->now.pc, 0, RAW_STUB);
	java_thread_enter_wrapper(w, access_stack(w, frame + SLOT_CALL_WRAPPER));
	w->now.read_failed = false;
	walk_move(w, access_stack(w, frame + 8), frame + 16, access_stack(w, frame));
	return w->now.read_failed ? GAP_UNREADABLE : STEP_OK;
}

/* Whether @pc follows a call that names an address in this blob. */
WALK_STEP int stub_was_called_from(struct walk *w, u64 pc)
{
	REQUIRE(w);
	u64 callee = 0;

	if (!walk_in_code_cache(w, pc) ||
	    !access_memory(w, w->code, CODE_WINDOW_PC, pc - CODE_WINDOW_PC))
		return false;
	if (CODE_BYTE(w, -5) == 0xe8)
		callee = pc + CODE(w, s32, -4);
	else if (CODE_IS_2(w, -13, 0x49, 0xba) && CODE_IS_3(w, -3, 0x41, 0xff, 0xd2))
		callee = CODE(w, u64, -11); /* mov r10, callee; call r10 */
	return callee >= w->now.blob.code_begin && callee < w->now.blob.code_end;
}

WALK_STEP int stub_step_known_shape(struct walk *w)
{
	REQUIRE(w);
	const struct hotspot_blob *blob = &w->now.blob;
	u64 frame = BP(w), pc;

	if (blob->tag == TAG_VTABLE_CHUNKS || blob->tag == TAG_INLINE_CACHES) {
		pc = access_stack(w, SP(w));
		if (!walk_in_code_cache(w, pc))
			return false;
		walk_move(w, pc, SP(w) + 8, frame);
		w->now.callee_is_java = true;
		return true;
	}
	/* Adapters have no frame, but an interpreted caller's own caller may have called one. */
	if (blob->tag == TAG_ADAPTERS)
		return false;
	if (walk_knows(w, X86_BP) && !w->now.chunk && frame - SP(w) < PAGE_BYTES) {
		pc = access_stack(w, frame + 8);
		if (stub_was_called_from(w, pc)) {
			walk_move(w, pc, frame + 16, access_stack(w, frame));
			return true;
		}
	}
	return !w->now.is_interrupted && blob->frame_bytes > 0 &&
	       compiled_step_caller(w) == STEP_OK;
}

WALK_STEP int stub_step(struct walk *w)
{
	REQUIRE(w);
	u32 check = hotspot_blob_check(&w->now.blob);

	access_note_code(w, w->now.blob.address, check);
	walk_emit(w, w->now.pc, check, walk_info(w, RAW_STUB, 0));
	if (stub_step_known_shape(w))
		return STEP_OK;
	if (!access_learned_rule(w, true) || w->rule.kind != RULE_VALUES)
		return GAP_STUB;
	return rule_apply(w, false) == STEP_OK ? STEP_OK : GAP_STUB;
}
