/*
 * The launcher of a forged JVM, whose argument names the forgery. Its commands are "run CPU_MS",
 * and "call CPU_MS", which does the same under a frame of forged Java code.
 */
#include "../c/commands.h"
#include "forged_jvm.h"
#include "other_jvm.h"

static void run_program(long cpu_ms, long unused)
{
	other_jvm_run(cpu_ms);
}

static void call_program(long cpu_ms, long unused)
{
	forged_jvm_call(cpu_ms, other_jvm_run);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = { { "run", run_program },
						   { "call", call_program },
						   { 0 } };

	forged_jvm_start(argv[1]);
	return commands_serve(commands, argc - 1, argv + 1);
}
