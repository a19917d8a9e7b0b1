/* A library's own pool and handles, used from fibers, across longjmp, and under seccomp. */
#include <dlfcn.h>
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "commands.h"
#include "keep_frame.h"

#define PAGE_BYTES 4096
#define FIBERS 4
#define FIBER_STACK_BYTES (64 << 10)
#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

struct pool {
	void (*while_waiting)(void);
};

static void *volatile sink;
static ucontext_t scheduler, fibers[FIBERS];
static long running_fiber, fiber_blocks, fiber_block_bytes;
static jmp_buf escape;
static void **locked_page, **return_slot, *volatile seen_return_address;

KEEP_FRAME void *pool_get(struct pool *pool, long size)
{
	if (pool->while_waiting)
		pool->while_waiting();
	return malloc(size);
}

/* The pool keeps the memory, so malloc's blocks would all look leaked. */
KEEP_FRAME void pool_put(struct pool *pool, void *block)
{
	sink = block;
}

KEEP_FRAME int handle_open(const char *name)
{
	static int last;

	return ++last;
}

KEEP_FRAME void handle_close(int handle)
{
	sink = NULL;
}

static KEEP_FRAME void keep_pooled(long count, long size)
{
	for (long i = 0; i < count; i++)
		sink = pool_get(&(struct pool){ 0 }, size);
}

static KEEP_FRAME void tidy_pooled(long count, long size)
{
	struct pool pool = { 0 };

	for (long i = 0; i < count; i++)
		pool_put(&pool, pool_get(&pool, size));
}

static KEEP_FRAME void keep_handles(long count, long closed)
{
	for (long i = 0; i < count; i++) {
		int handle = handle_open("name");

		if (i < closed)
			handle_close(handle);
	}
}

static void yield(void)
{
	swapcontext(&fibers[running_fiber], &scheduler);
}

static KEEP_FRAME void fiber_main(void)
{
	for (long i = 0; i < fiber_blocks; i++) {
		sink = malloc(fiber_block_bytes);
		pool_put(NULL, pool_get(&(struct pool){ yield }, 16));
	}
}

/* Each fiber keeps that many blocks, and gives way in the middle of each pool_get. */
static KEEP_FRAME void keep_in_fibers(long count, long size)
{
	static char stacks[FIBERS][FIBER_STACK_BYTES];

	fiber_blocks = count;
	fiber_block_bytes = size;
	for (int i = 0; i < FIBERS; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = FIBER_STACK_BYTES };
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], fiber_main, 0);
	}
	for (long turn = 0; turn < (count + 1) * FIBERS; turn++) {
		running_fiber = turn % FIBERS;
		swapcontext(&scheduler, &fibers[running_fiber]);
	}
}

static void give_up(void)
{
	longjmp(escape, 1);
}

static KEEP_FRAME void fail_once(void)
{
	if (!setjmp(escape))
		pool_get(&(struct pool){ give_up }, 16);
}

static KEEP_FRAME void keep_after_longjmp(long count, long size)
{
	for (long i = 0; i < count; i++) {
		fail_once();
		sink = malloc(size);
	}
}

static KEEP_FRAME void find_return_slot(void)
{
	return_slot = (void **)__builtin_frame_address(0) + 1;
}

static void look_and_unlock(int number)
{
	seen_return_address = *return_slot;
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is a bare system call. */
	mprotect(locked_page, PAGE_BYTES, PROT_READ | PROT_WRITE);
}

/* The store of the result faults, which gives a look at the stack from inside the allocator. */
static KEEP_FRAME void check_return_address(long size, long unused)
{
	Dl_info object;

	locked_page = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	signal(SIGSEGV, look_and_unlock);
	find_return_slot();
	if (posix_memalign(locked_page, 64, size) || !seen_return_address)
		errx(EXIT_FAILURE, "cannot look into the allocator");
	signal(SIGSEGV, SIG_DFL);
	munmap(locked_page, PAGE_BYTES);
	puts(dladdr(seen_return_address, &object) ? "intact" : "swapped");
}

static KEEP_FRAME void confine(long unused, long also_unused)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(read),
		ALLOW(write),
		ALLOW(brk),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(lseek),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(EXIT_FAILURE, "install a seccomp filter");
}

static KEEP_FRAME void keep_malloc(long count, long size)
{
	for (long i = 0; i < count; i++)
		sink = malloc(size);
}

static KEEP_FRAME void keep_mimalloc(long count, long size)
{
	void *library = dlopen("libmimalloc.so.2", RTLD_NOW);
	void *(*allocate)(size_t) = library ? dlsym(library, "mi_malloc") : NULL;

	if (!allocate)
		errx(EXIT_FAILURE, "%s", dlerror());
	for (long i = 0; i < count; i++)
		sink = allocate(size);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "keep_pooled", keep_pooled },
		{ "tidy_pooled", tidy_pooled },
		{ "keep_handles", keep_handles }, /* OPENED CLOSED */
		{ "keep_in_fibers", keep_in_fibers },
		{ "keep_after_longjmp", keep_after_longjmp },
		{ "check_return_address", check_return_address }, /* SIZE */
		{ "confine", confine },
		{ "keep_malloc", keep_malloc },
		{ "keep_mimalloc", keep_mimalloc },
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
