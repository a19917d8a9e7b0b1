/* Burns CPU time under frames that are hard to unwind: those of shapes.h, and signal handlers. */
#include <alloca.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>

#include "burn.h"
#include "commands.h"
#include "shapes.h"

static long handler_cpu_ms;

static KEEP_FRAME void compute(void)
{
	burn_a_little();
}

static KEEP_FRAME void nothing(void)
{
	__asm__ volatile("");
}

/* With alloca it needs its rbp, which each shape must then give back. */
static KEEP_FRAME void run_shapes(long cpu_ms, long stay_inside)
{
	__asm__ volatile("" : : "r"(alloca(cpu_ms)));
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		for (const struct named_shape *it = shapes; it->name; it++)
			for (int i = 0; i < (stay_inside ? 5000 : 1); i++)
				it->run(stay_inside ? nothing : compute);
}

static KEEP_FRAME void handler(int number)
{
	for (long end_us = burned_us_after(handler_cpu_ms); burned_us() < end_us;)
		compute();
}

static KEEP_FRAME void interrupted(void)
{
	raise(SIGUSR1);
}

static KEEP_FRAME void run_signal(long cpu_ms, long on_own_stack)
{
	static char memory[1 << 16];
	stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };
	struct sigaction action = { .sa_handler = handler,
				    .sa_flags = on_own_stack ? SA_ONSTACK : 0 };

	if (sigaltstack(&stack, NULL) < 0 || sigaction(SIGUSR1, &action, NULL) < 0)
		err(EXIT_FAILURE, "set up the handler");
	handler_cpu_ms = cpu_ms;
	shape_outer(interrupted);
}

/* The time goes into delivering signals and returning from them. */
static KEEP_FRAME void run_storm(long cpu_ms, long on_own_stack)
{
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		run_signal(0, on_own_stack);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "shapes", run_shapes }, /* CPU_MS STAY_INSIDE */
		{ "signal", run_signal }, /* CPU_MS ON_OWN_STACK */
		{ "storm", run_storm },	  /* CPU_MS ON_OWN_STACK */
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
