/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The registers of x86-64, numbered as in DWARF. */
#pragma once

enum x86_register {
	X86_AX,
	X86_DX,
	X86_CX,
	X86_BX,
	X86_SI,
	X86_DI,
	X86_BP,
	X86_SP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_R12,
	X86_R13,
	X86_R14,
	X86_R15,
	X86_REGISTER_COUNT,
};

#define X86_ALL_REGISTERS ((1U << X86_REGISTER_COUNT) - 1)
/* Leaf functions may keep data this far below the stack pointer. */
#define X86_RED_ZONE 128
