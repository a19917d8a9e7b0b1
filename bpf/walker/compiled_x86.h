/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Steps out of an nmethod: a method that C1 or C2 compiled, or a native method's wrapper. */
#pragma once

#include "bpf/walker/call_site.h"
#include "bpf/walker/native_x86.h"

/* A C1 OSR entry is a second prologue, which the frame-complete offset does not cover. */
#define OSR_PROLOGUE_BYTES 24

enum frame_shape {
	SHAPE_COMPLETE,
	SHAPE_NO_FRAME,	    /* the return address is at sp */
	SHAPE_PUSHED_BP,    /* rbp is at sp, and the return address above it */
	SHAPE_BP_NOT_SAVED, /* the frame has its size, but rbp is still the caller's */
};

/* Whether a call pushed the return address @pc, or the JVM put one of its own in its place. */
WALK_STEP int compiled_is_return_address(struct walk *w, u64 pc)
{
	REQUIRE(w);
	if (!walk_in_code_cache(w, pc))
		return false;
	return walk_in_interpreter(w, pc) || pc == w->target.jvm.continuation.return_barrier ||
	       native_follows_call(w, pc);
}

/* Whether @pc follows a call that names an address in this blob. */
WALK_STEP int compiled_was_called_from(struct walk *w, u64 pc)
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

/* Whether `sub rsp` comes at or after the pc, within the code window. */
WALK_STEP int compiled_sub_is_ahead(struct walk *w)
{
	REQUIRE(w);
	/* A stack bang: mov [rsp - n], eax. The rest is push rbp and mov rbp, rsp. */
	if (CODE_IS_3(w, 0, 0x89, 0x84, 0x24) || CODE_BYTE(w, 0) == 0x55)
		return true;

	bool at_move = CODE_IS_3(w, 0, 0x48, 0x8b, 0xec);
	u32 next = (at_move ? CODE(w, u32, 3) : CODE(w, u32, 0)) & 0xfffdff;

	return next == 0xec8148;
}

WALK_STEP int compiled_prologue_shape(struct walk *w)
{
	REQUIRE(w);
	/* Small C2 methods open with sub rsp, and then store rbp. */
	if (CODE(w, u32, 0) == 0x246c8948 || CODE(w, u32, 0) == 0x24ac8948)
		return SHAPE_BP_NOT_SAVED;
	if (!compiled_sub_is_ahead(w))
		return SHAPE_COMPLETE;
	if (CODE_BYTE(w, -1) == 0x55 || CODE(w, u32, -4) == 0xec8b4855)
		return SHAPE_PUSHED_BP;
	return SHAPE_NO_FRAME;
}

/* Whether the code at @offset pops rbp, or in a wrapper leaves the frame. */
#define CODE_POPS_FRAME(w, offset) (CODE_BYTE(w, offset) == 0x5d || CODE_BYTE(w, offset) == 0xc9)
/* Whether `add rsp, n; pop rbp` ends at the pc. */
#define CODE_ENDS_EPILOGUE(w)        \
	(CODE_BYTE(w, -1) == 0x5d && \
	 (CODE_IS_3(w, -5, 0x48, 0x83, 0xc4) || CODE_IS_3(w, -8, 0x48, 0x81, 0xc4)))

/* Between `pop rbp` and `ret` there is a poll, whose form depends on the JDK. */
WALK_STEP int compiled_is_past_pop(struct walk *w)
{
	REQUIRE(w);
	if (CODE_BYTE(w, 0) == 0xc3 || CODE_ENDS_EPILOGUE(w))
		return true;
	/* ja, after cmp rsp, [r15 + n] */
	if (CODE_IS_2(w, 0, 0x0f, 0x87) &&
	    ((CODE_IS_3(w, -7, 0x49, 0x3b, 0xa7) && CODE_POPS_FRAME(w, -8)) ||
	     (CODE_IS_3(w, -4, 0x49, 0x3b, 0x67) && CODE_POPS_FRAME(w, -5))))
		return true;
	/* test [r10], eax; ret */
	if (CODE(w, u32, 0) == 0xc3028541)
		return true;
	/* A wrapper's cmp of [r15 + 8], the pending exception, and the jne that leads to ret. */
	return w->now.blob.tag == TAG_NATIVE_NMETHOD &&
	       ((CODE_BYTE(w, -1) == 0xc9 && CODE_BYTE(w, 0) == 0x49) ||
		(CODE_IS_2(w, 0, 0x0f, 0x85) && CODE_BYTE(w, 6) == 0xc3));
}

WALK_STEP int compiled_interrupted_shape(struct walk *w)
{
	REQUIRE(w);
	const struct hotspot_blob *blob = &w->now.blob;
	u64 pc = w->now.pc;

	if (blob->frame_bytes <= 0 || pc <= blob->verified_entry || pc == blob->osr_entry)
		return SHAPE_NO_FRAME;
	if (!walk_read_code(w, pc))
		return SHAPE_COMPLETE;
	if (pc < blob->frame_complete || pc - blob->osr_entry < OSR_PROLOGUE_BYTES)
		return compiled_prologue_shape(w);
	/* The stub that calls an interpreted method: mov rbx, Method; jmp. */
	if (pc >= blob->stubs_begin && (CODE_IS_2(w, 0, 0x48, 0xbb) ||
					(CODE_BYTE(w, 0) == 0xe9 && CODE_IS_2(w, -10, 0x48, 0xbb))))
		return SHAPE_NO_FRAME;
	if (CODE_BYTE(w, 0) == 0x5d)
		return SHAPE_PUSHED_BP;
	return compiled_is_past_pop(w) ? SHAPE_NO_FRAME : SHAPE_COMPLETE;
}

WALK_INLINE void compiled_emit(struct walk *w, u64 pc, u32 flags)
{
	const struct hotspot_blob *blob = &w->now.blob;

	access_note_code(w, blob->address, blob->compile_id);
	walk_emit(w, blob->address, blob->compile_id,
		  walk_info(w, RAW_COMPILED, pc - blob->code_begin) | flags);
}

/* A frame that made a Java call has exactly the size that its blob states. */
WALK_STEP int compiled_step_caller(struct walk *w, int frame_bytes)
{
	REQUIRE(w);
	u64 sp = SP(w) + frame_bytes;

	w->now.read_failed = false;
	u64 pc = walk_stack_word(w, sp - 8), bp = walk_stack_word(w, sp - 16);

	if (frame_bytes <= 0)
		return GAP_JAVA_FRAME;
	if (w->now.read_failed)
		return GAP_UNREADABLE;
	if (w->now.chunk)
		bp = sp - 16 +
		     8 * bp; /* as a word offset, which only an interpreted caller needs */
	else if (!walk_in_code_cache(w, pc))
		return GAP_JAVA_FRAME;
	walk_move(w, pc, sp, bp);
	w->now.callee_is_java = true;
	return STEP_OK;
}

enum caller_proof {
	CALLER_NOT_FOUND,
	CALLER_LIKELY, /* below pushed words may lie the return address of an earlier call */
	CALLER_PROVEN,
};

/* Any other frame may be half built, or have pushed words that its stated size leaves out. */
WALK_STEP int compiled_step_shape(struct walk *w, int shape)
{
	REQUIRE(w);
	u64 sp = SP(w) + w->now.blob.frame_bytes, bp = BP(w);

	if (shape == SHAPE_NO_FRAME)
		sp = SP(w) + 8;
	else if (shape == SHAPE_PUSHED_BP)
		sp = SP(w) + 16;
	else if (sp % 16 || w->now.blob.frame_bytes <= 0)
		return CALLER_NOT_FOUND;
	if (shape == SHAPE_COMPLETE || shape == SHAPE_PUSHED_BP)
		bp = access_stack(w, sp - 16);

	u64 pc = access_stack(w, sp - 8);
	bool is_proven = compiled_was_called_from(w, pc);

	if (!is_proven && !compiled_is_return_address(w, pc))
		return CALLER_NOT_FOUND;
	walk_move(w, pc, sp, bp);
	w->now.callee_is_java = true;
	return is_proven ? CALLER_PROVEN : CALLER_LIKELY;
}

/* Whether the code at @offset pops a register other than rbp. */
#define CODE_POPS_ARGUMENT(w, offset)                                               \
	(((CODE_BYTE(w, offset) & 0xf8) == 0x58 && CODE_BYTE(w, offset) != 0x5d) || \
	 (CODE(w, u16, offset) & 0xf8ff) == 0x5841)

/* C1 pushes two arguments for its subtype check, which leaves sp aligned as in a plain frame. */
WALK_STEP int compiled_has_pushed_arguments(struct walk *w)
{
	REQUIRE(w);
	if (!w->now.is_interrupted && !walk_read_code(w, w->now.pc))
		return false;
	return CODE_POPS_ARGUMENT(w, 0) || (CODE_BYTE(w, 0) == 0xe8 && CODE_POPS_ARGUMENT(w, 5));
}

WALK_STEP int compiled_step(struct walk *w)
{
	REQUIRE(w);
	const struct hotspot_blob *blob = &w->now.blob;
	u64 pc = w->now.pc;

	if (!w->now.is_interrupted && blob->tag == TAG_NMETHOD &&
	    (pc == blob->deopt_handler || pc == blob->deopt_mh_handler)) {
		/* The frame is marked for deoptimization, and keeps its true pc within itself. */
		pc = access_stack(w, SP(w) + blob->orig_pc_offset);
		compiled_emit(w, pc, pc - blob->code_begin > RAW_OFFSET_MASK ? RAW_NO_POSITION : 0);
		return compiled_step_caller(w, blob->frame_bytes);
	}
	if (w->now.callee_is_java || w->now.chunk) {
		compiled_emit(w, pc, 0);
		call_site_remember(w);
		return compiled_step_caller(w, blob->frame_bytes);
	}

	int shape = w->now.is_interrupted ? compiled_interrupted_shape(w) : SHAPE_COMPLETE;

	compiled_emit(w, pc,
		      shape != SHAPE_COMPLETE || pc < blob->frame_complete ? RAW_NO_POSITION : 0);
	if (!access_learned_rule(w, false)) {
		int proof = shape == SHAPE_COMPLETE && compiled_has_pushed_arguments(w)
				    ? CALLER_NOT_FOUND
				    : compiled_step_shape(w, shape);

		if (proof == CALLER_LIKELY && shape == SHAPE_COMPLETE)
			walk_flag_last_frame(w, RAW_UNPROVEN);
		if (proof != CALLER_NOT_FOUND)
			return STEP_OK;
		if (!access_learned_rule(w, true))
			return GAP_JAVA_FRAME;
	}
	if (w->rule.kind != RULE_NONE && rule_apply(w, true) == STEP_OK) {
		w->now.callee_is_java = true;
		return STEP_OK;
	}
	/* The caller may be marked for deoptimization, and then follows no call. */
	return shape == SHAPE_COMPLETE && !(SP(w) % 16) ? compiled_step_caller(w, blob->frame_bytes)
							: GAP_JAVA_FRAME;
}
