/* The shapes that only assembly has. Those named bare_ have no call-frame information. */
	.intel_syntax noprefix
	.text

.macro begin name
	.p2align 4
	.globl \name
	.type \name, @function
\name:
.endm

.macro finish name
	.size \name, . - \name
.endm

/* Uses rbp as any other register. */
begin bare_pushes
	push rbx
	push rbp
	push r12
	sub rsp, 48
	mov ebp, 0x1234
	mov ebx, 3
1:	dec ebx
	jnz 1b
	call rdi
	add rsp, 48
	pop r12
	pop rbp
	pop rbx
	ret
finish bare_pushes

begin bare_frame_pointer
	push rbp
	mov rbp, rsp
	mov eax, 200
	sub rsp, rax
	and rsp, -64
	call rdi
	leave
	ret
finish bare_frame_pointer

/* Aligns its stack, and keeps the old stack pointer there. */
begin bare_saved_sp
	mov rax, rsp
	push rbp
	sub rsp, 256
	and rsp, -64
	mov [rsp + 64], rax
	mov rbp, rdi
	call rdi
	mov rsi, [rsp + 64]
	mov rbp, [rsi - 8]
	lea rsp, [rsi]
	ret
finish bare_saved_sp

/* The code that follows its first return still has the frame. */
begin bare_two_exits
	push rbx
	test rdi, rdi
	jnz 1f
	pop rbx
	ret
1:	sub rsp, 16
	call rdi
	add rsp, 16
	pop rbx
	ret
finish bare_two_exits

/* Only the table leads to its cases. */
begin bare_switch
	sub rsp, 24
	lea rdx, [rip + .Lcases]
	mov ecx, 1
	movsxd rax, dword ptr [rdx + 4 * rcx]
	add rax, rdx
	jmp rax
.Lcase_0:
	add rsp, 24
	ret
.Lcase_1:
	call rdi
	add rsp, 24
	ret
finish bare_switch
	.section .rodata
.Lcases:
	.long .Lcase_0 - .Lcases, .Lcase_1 - .Lcases
	.text

/* Its symbol has neither type nor size, and a label lies within it. */
	.p2align 4
	.globl bare_untyped
bare_untyped:
	sub rsp, 40
mere_label:
	call rdi
	add rsp, 40
	ret

/* Constants lie before it. Read as code, the last would swallow its first bytes. */
	.p2align 4
	.fill 14, 1, 0x50
	.byte 0x48, 0xb8
begin bare_after_data
	push rbp
	call rdi
	pop rbp
	ret
finish bare_after_data

/* Ends with a call that would never return, so that the next function seems to be its rest. */
begin bare_no_return
	sub rsp, 72
	call rdi
finish bare_no_return
begin bare_after_no_return
	push rax
	call rdi
	pop rax
	ret
finish bare_after_no_return

/* As OpenSSL's assembly: the CFA is the word at rsp + 32, plus 8. */
begin cfi_saved_sp
	.cfi_startproc
	mov rax, rsp
	.cfi_def_cfa_register rax
	push rbp
	.cfi_offset rbp, -16
	sub rsp, 128
	and rsp, -64
	mov [rsp + 32], rax
	.cfi_escape 0x0f, 5, 0x77, 32, 0x06, 0x23, 8
	xor ebp, ebp
	call rdi
	mov rsi, [rsp + 32]
	.cfi_def_cfa rsi, 8
	mov rbp, [rsi - 8]
	.cfi_restore rbp
	mov rsp, rsi
	.cfi_def_cfa_register rsp
	ret
	.cfi_endproc
finish cfi_saved_sp

begin cfi_remembered
	.cfi_startproc
	sub rsp, 56
	.cfi_def_cfa_offset 64
	test rdi, rdi
	jnz 1f
	.cfi_remember_state
	add rsp, 56
	.cfi_def_cfa_offset 8
	ret
	.cfi_restore_state
1:	call rdi
	add rsp, 56
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
finish cfi_remembered

/* For a while its return address is in a register, as in vfork. */
begin cfi_in_register
	.cfi_startproc
	pop rsi
	.cfi_def_cfa_offset 0
	.cfi_register rip, rsi
	nop
	push rsi
	.cfi_def_cfa_offset 8
	.cfi_offset rip, -8
	push rax
	.cfi_def_cfa_offset 16
	call rdi
	pop rax
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
finish cfi_in_register

/* Never run. Once stripped, the second has no symbol, and directly follows the first. */
begin exported_neighbour
	.cfi_startproc
	.fill 15, 1, 0x90
	ret
	.cfi_endproc
finish exported_neighbour
	.type static_neighbour, @function
static_neighbour:
	.cfi_startproc
	.fill 7, 1, 0x90
	ret
	.cfi_endproc
finish static_neighbour

/* Never run. One function under three names, with another nested in it. */
begin __reserved_alias
begin plain_alias
begin plain_alias_that_is_longer
	.fill 16, 1, 0x90
begin nested
	.fill 16, 1, 0x90
finish nested
	ret
finish __reserved_alias
finish plain_alias
finish plain_alias_that_is_longer

	.section .rodata
	.globl shape_movable, shape_movable_end
shape_movable:
	push rbp
	mov rbp, rsp
	sub rsp, 32
	call 1f
	leave
	ret
1:	push rbp
	mov rbp, rsp
	call rdi
	pop rbp
	ret
shape_movable_end:

	.section .note.GNU-stack, "", @progbits
