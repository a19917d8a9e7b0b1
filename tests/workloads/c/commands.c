#include "commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "keep_frame.h"

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

static KEEP_FRAME void run_line(const struct command *commands, char *line)
{
	char *rest = line;
	const char *name = strsep(&rest, " \n");
	long first = rest ? strtol(rest, &rest, 10) : 0;
	long second = rest ? strtol(rest, &rest, 10) : 0;

	if (strcmp(name, "exit") == 0)
		exit((int)first);
	for (const struct command *command = commands; command->name; command++) {
		if (strcmp(name, command->name) == 0) {
			command->run(first, second);
			say("done");
			return;
		}
	}
	fprintf(stderr, "unknown command: %s\n", name);
	exit(EXIT_FAILURE);
}

int commands_serve(const struct command *commands, int argc, char **argv)
{
	char line[128];

	say("ready");
	for (int i = 1; i < argc; i++)
		run_line(commands, argv[i]);
	while (argc == 1 && fgets(line, sizeof(line), stdin))
		run_line(commands, line);
	return EXIT_SUCCESS;
}
