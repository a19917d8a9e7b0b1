/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The first bytes of x86-64 instructions, each as the number that a little-endian load gives.
 * Operands are in Intel's order. An immediate or a displacement that follows is not part of it.
 */
#pragma once

#define OPCODE_2(a, b) ((a) | (b) << 8)
#define OPCODE_3(a, b, c) (OPCODE_2(a, b) | (c) << 16)
#define OPCODE_4(a, b, c, d) (OPCODE_3(a, b, c) | (unsigned)(d) << 24)

/* Prefixes: for 64-bit operands, for a base from r8 on, and for both. */
#define REX_W 0x48
#define REX_B 0x41
#define REX_WB 0x49

/* The low three bits of a push or a pop are its register. */
#define OP_REGISTER_MASK 0xf8
#define PREFIX_LOCK 0xf0
#define OP_PUSH 0x50
#define OP_POP 0x58
#define OP_PUSH_RBP 0x55
#define OP_POP_RBP 0x5d
#define OP_LEAVE 0xc9

#define OP_CALL_REL32 0xe8
#define NEAR_CALL_BYTES 5 /* of that call, with its displacement */
#define OP_JMP_REL32 0xe9
#define OP_JMP_REL8 0xeb
#define OP_RET 0xc3
#define OP_RET_IMM16 0xc2
#define OP_CALL_R10 OPCODE_3(REX_B, 0xff, 0xd2)
#define OP_JMP_AT_RIP OPCODE_2(0xff, 0x25)	 /* jmp [rip + n] */
#define OP_JMP_AT_RBX_DISP8 OPCODE_2(0xff, 0x63) /* jmp [rbx + n] */
/* An indirect call has this opcode, and 2 in the middle field of the ModRM byte. */
#define OP_INDIRECT 0xff
#define MODRM_OPERATION_MASK 0x38
#define MODRM_CALL 0x10

/* The low four bits of a conditional jump are its condition. */
#define OP_CONDITION_MASK 0xf0
#define OP_JCC_REL8 0x70
#define OP_ESCAPE 0x0f
#define OP_ESCAPED_JCC_REL32 0x80
#define OP_JNE_REL32 OPCODE_2(OP_ESCAPE, 0x85)
#define OP_JA_REL32 OPCODE_2(OP_ESCAPE, 0x87)

/* The first three bytes of endbr64. */
#define OP_ENDBR OPCODE_3(0xf3, OP_ESCAPE, 0x1e)
#define OP_MOV_RBX_IMM64 OPCODE_2(REX_W, 0xbb)
#define OP_MOV_R10_IMM64 OPCODE_2(REX_WB, 0xba)
/* mov rbp, rsp as the GNU assembler encodes it, and as HotSpot does. */
#define OP_MOV_RBP_RSP_GNU OPCODE_3(REX_W, 0x89, 0xe5)
#define OP_MOV_RBP_RSP OPCODE_3(REX_W, 0x8b, 0xec)
/* push rbp; mov rbp, rsp */
#define OP_ENTER_FRAME OPCODE_4(OP_PUSH_RBP, REX_W, 0x8b, 0xec)

/* Arithmetic with an immediate. The ModRM byte that follows gives operation and register. */
#define OP_ARITHMETIC_IMM8 OPCODE_2(REX_W, 0x83)
#define OP_ARITHMETIC_IMM32 OPCODE_2(REX_W, 0x81)
#define MODRM_ADD_RSP 0xc4
#define MODRM_SUB_RSP 0xec
#define OP_ADD_RSP_IMM8 (OP_ARITHMETIC_IMM8 | MODRM_ADD_RSP << 16)
#define OP_ADD_RSP_IMM32 (OP_ARITHMETIC_IMM32 | MODRM_ADD_RSP << 16)
#define OP_SUB_RSP_IMM32 (OP_ARITHMETIC_IMM32 | MODRM_SUB_RSP << 16)
/* Makes the three bytes of either form equal to those of the 32-bit one. */
#define OP_ANY_IMMEDIATE_MASK OPCODE_3(0xff, 0xfd, 0xff)

/* mov [rsp + n], rbp */
#define OP_STORE_RBP OPCODE_4(REX_W, 0x89, 0x2c, 0x24)
#define OP_STORE_RBP_DISP8 OPCODE_4(REX_W, 0x89, 0x6c, 0x24)
#define OP_STORE_RBP_DISP32 OPCODE_4(REX_W, 0x89, 0xac, 0x24)
/* mov [rsp - n], eax, with which a compiled method tests for a stack overflow. */
#define OP_STACK_BANG OPCODE_3(0x89, 0x84, 0x24)
/* cmp rsp, [r15 + n], the safepoint poll at a return. HotSpot keeps its JavaThread in r15. */
#define OP_POLL_RSP_DISP8 OPCODE_3(REX_WB, 0x3b, 0x67)
#define OP_POLL_RSP_DISP32 OPCODE_3(REX_WB, 0x3b, 0xa7)
/* test [r10], eax; ret */
#define OP_POLL_PAGE_AND_RET OPCODE_4(REX_B, 0x85, 0x02, OP_RET)
#define OP_VZEROUPPER_AND_RET OPCODE_4(0xc5, 0xf8, 0x77, OP_RET)
