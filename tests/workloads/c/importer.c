/* Calls functions of the C library that do so little that much of the time goes on the way. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "burn.h"
#include "commands.h"

static volatile long sink;

static KEEP_FRAME void call_imports(void)
{
	for (int i = 0; i < 2000; i++) {
		sink = labs(i);
		sink = strlen(""); /* an ifunc, so even a static program has a stub for it */
	}
}

static KEEP_FRAME void run_imports(long cpu_ms, long unused)
{
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		call_imports();
}

static inline __attribute__((always_inline)) void drop_page_at(unsigned long address)
{
	madvise((void *)(address & -4096UL), 4096, MADV_DONTNEED);
}

#define STUB_OF(name)                                                  \
	({                                                             \
		unsigned long stub_;                                   \
		__asm__("lea " #name "@PLT(%%rip), %0" : "=r"(stub_)); \
		stub_;                                                 \
	})
/* Keeps the code around it out of the stubs' page, whichever side the linker puts that on. */
#define SKIP_A_PAGE() __asm__ volatile("jmp 1f; .fill 4096, 1, 0xcc; 1:")

/* Some processors are never interrupted in a stub, but the time of a page fault stays there. */
static KEEP_FRAME void run_faults(long cpu_ms, long unused)
{
	SKIP_A_PAGE();
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;) {
		drop_page_at(STUB_OF(strlen));
		sink = strlen("");
	}
	SKIP_A_PAGE();
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "imports", run_imports }, /* CPU_MS */
		{ "faults", run_faults },   /* CPU_MS */
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
