/* Changes its own code: it loads the libraries of plugin.c from its folder, or runs ./next. */
#include <dlfcn.h>
#include <err.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "commands.h"
#include "keep_frame.h"

#define GENERATED_AT ((void *)0x10000000)

static void *library;
static void (*plugin_run)(long cpu_ms);

static KEEP_FRAME void run_load(long is_omega, long unused)
{
	if (library)
		dlclose(library);
	library = dlopen(is_omega ? "./libomega.so" : "./libalpha.so", RTLD_NOW);
	if (!library || !(plugin_run = dlsym(library, "plugin_run")))
		errx(EXIT_FAILURE, "%s", dlerror());
}

static KEEP_FRAME void run_alpha(long cpu_ms, long unused)
{
	plugin_run(cpu_ms);
}

static KEEP_FRAME void run_omega(long cpu_ms, long unused)
{
	plugin_run(cpu_ms);
}

static KEEP_FRAME void run_turns(long cpu_ms, long turns)
{
	void (*first)(long) = NULL;

	for (long turn = 0; turn < turns; turn++) {
		run_load(turn % 2, 0);
		first = first ?: plugin_run;
		if (plugin_run != first)
			errx(EXIT_FAILURE, "the libraries did not get the same address");
		(turn % 2 ? run_omega : run_alpha)(cpu_ms, 0);
	}
}

/* Runs code that has no file, as a JIT does, at an address that a perf map can know beforehand. */
static KEEP_FRAME void run_generated(long cpu_ms, long unused)
{
	/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
	static void (*count_down)(long);

	if (!count_down) {
		if (mmap(GENERATED_AT, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
			err(EXIT_FAILURE, "map the code");
		count_down = memcpy(GENERATED_AT, code, sizeof(code));
	}
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		count_down(1000000);
}

static KEEP_FRAME void run_exec(long unused, long unused_too)
{
	execl("./next", "next", NULL);
	err(EXIT_FAILURE, "run ./next");
}

/* Each child runs ./next, which must be the burner, for two milliseconds or so. */
static KEEP_FRAME void run_children(long count, long by_fork)
{
	char *arguments[] = { "./next", "spin 2", NULL };

	for (long i = 0; i < count; i++) {
		pid_t child = by_fork ? fork() : -1;
		int status;

		if (!child)
			_exit(execv(arguments[0], arguments));
		if (!by_fork)
			posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ);
		if (child < 0 || waitpid(child, &status, 0) < 0 || status)
			errx(EXIT_FAILURE, "a child failed");
	}
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "load", run_load },	      /* IS_OMEGA */
		{ "alpha", run_alpha },	      /* CPU_MS */
		{ "omega", run_omega },	      /* CPU_MS */
		{ "turns", run_turns },	      /* CPU_MS_EACH TURNS */
		{ "jit", run_generated },     /* CPU_MS */
		{ "exec", run_exec },	      /* says "ready" again, and not "done" */
		{ "children", run_children }, /* COUNT BY_FORK */
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
