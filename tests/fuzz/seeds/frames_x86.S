/* Call-frame information in the forms that compilers seldom write. It is never run. */
	.text
handler:
	.cfi_startproc
	.cfi_signal_frame
	.cfi_personality 0x9b, handler
	.cfi_lsda 0x1b, handler
	nop
	.cfi_endproc

	.cfi_startproc
	nop
	.cfi_def_cfa %r10, 0
	.cfi_val_offset %rbx, -16
	.cfi_same_value %rbp
	.skip 300
	/* The CFA is at rbp - 8, rbp at rbp, and rbx is rsp + 8 + 1. */
	.cfi_escape 0x0f, 3, 0x76, 0x78, 0x06
	.cfi_escape 0x10, 6, 2, 0x76, 0
	.cfi_escape 0x16, 3, 4, 0x77, 8, 0x31, 0x22
	nop
	.cfi_restore %rbx
	.cfi_register %rip, %rdi
	.cfi_offset %rsp, 8
	nop
	.cfi_undefined %rip
	nop
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
