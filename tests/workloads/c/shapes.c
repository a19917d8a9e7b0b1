#include "shapes.h"

#include <alloca.h>
#include <unistd.h>

#include "keep_frame.h"

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* In shapes_x86.S. */
shape bare_pushes, bare_frame_pointer, bare_saved_sp, bare_two_exits, bare_switch, bare_untyped,
	bare_after_data, bare_after_no_return, cfi_saved_sp, cfi_remembered, cfi_in_register;

static volatile long sink = 100;

static KEEP_FRAME void shape_inner(void (*callee)(void))
{
	callee();
}

KEEP_FRAME void shape_middle(void (*callee)(void))
{
	char large[3 * 4096];

	ESCAPE(large);
	shape_inner(callee);
}

KEEP_FRAME void shape_outer(void (*callee)(void))
{
	shape_middle(callee);
}

KEEP_FRAME void shape_descend(void (*callee)(void), long depth)
{
	if (depth > 1)
		shape_descend(callee, depth - 1);
	else
		callee();
	ESCAPE(depth);
}

KEEP_FRAME void shape_import(void)
{
	getppid();
}

/* With both an aligned variable and alloca, GCC gives the CFA as an expression. */
static KEEP_FRAME void realigned_alloca(void (*callee)(void))
{
	char aligned[64] __attribute__((aligned(64)));

	ESCAPE(aligned);
	ESCAPE(alloca(sink));
	callee();
}

const struct named_shape shapes[] = {
	{ "realigned_alloca", realigned_alloca },
	{ "bare_pushes", bare_pushes },
	{ "bare_frame_pointer", bare_frame_pointer },
	{ "bare_saved_sp", bare_saved_sp },
	{ "bare_two_exits", bare_two_exits },
	{ "bare_switch", bare_switch },
	{ "bare_untyped", bare_untyped },
	{ "bare_after_data", bare_after_data },
	{ "bare_after_no_return", bare_after_no_return },
	{ "cfi_saved_sp", cfi_saved_sp },
	{ "cfi_remembered", cfi_remembered },
	{ "cfi_in_register", cfi_in_register },
	{ 0 },
};
