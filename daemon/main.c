#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/commands/commands.h"
#include "include/types.h"

#define LARGE_BLOCK_BYTES (256 << 10)

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *purpose;
} commands[] = {
	{ "record", command_record, "shows where a process uses CPU" },
	{ "leaks", command_leaks, "shows where it allocates native memory that stays live" },
	{ "memory", command_memory, "says at once where its resident memory is" },
	{ "convert", command_convert, "turns folded stacks or pprof into any format" },
	{ "diff", command_diff, "shows what changed between two profiles" },
	{ "ps", command_ps, "lists the JVMs on this host" },
	{ "perfmap", command_perfmap,
	  "writes a JVM's /tmp/perf-PID.map, for perf, bcc and bpftrace" },
};

static int print_help(void)
{
	puts("Usage: mixstack COMMAND [FLAGS]\n"
	     "Profiles a running JVM from outside, with stacks from the kernel through C into "
	     "Java.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-9s %s\n", commands[i].name, commands[i].purpose);
	puts("\n`mixstack COMMAND --help` lists a command's flags.");
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	/* Building a table takes megabytes for a moment, which should then go back to the host. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	mallopt(M_ARENA_MAX, 2);

	if (argc < 2) {
		log_info("give a command, such as record or leaks (see `mixstack --help`)");
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return print_help();
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	log_info("there is no command '%s' (see `mixstack --help`)", argv[1]);
	return EXIT_USAGE;
}
