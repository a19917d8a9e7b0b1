/* A 32-bit program that counts down and exits. It needs no 32-bit C library. */
	.intel_syntax noprefix
	.globl _start
_start:
	mov ecx, 300000000
1:	dec ecx
	jnz 1b
	mov eax, 1
	xor ebx, ebx
	int 0x80

	.section .note.GNU-stack, "", @progbits
