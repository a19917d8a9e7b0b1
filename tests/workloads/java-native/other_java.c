/* The launcher of the JVM that is not HotSpot. Its command is "run CPU_MS". */
#include "../c/commands.h"
#include "other_jvm.h"

static void run_program(long cpu_ms, long unused)
{
	other_jvm_run(cpu_ms);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = { { "run", run_program }, { 0 } };

	return commands_serve(commands, argc, argv);
}
