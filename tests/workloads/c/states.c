/* Usage: states {leaderless|undumpable|chroot FOLDER}. It gets into that state, then serves. */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"
#include "commands.h"

#define NOBODY 65534

static KEEP_FRAME void compute(void)
{
	burn_a_little();
}

static KEEP_FRAME void run_spin(long cpu_ms, long unused)
{
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		compute();
}

static KEEP_FRAME void *serve(void *first_thread)
{
	static const struct command commands[] = {
		{ "spin", run_spin }, /* CPU_MS */
		{ 0 },
	};

	if (first_thread)
		pthread_join(*(pthread_t *)first_thread, NULL);
	exit(commands_serve(commands, 1, NULL));
}

int main(int argc, char **argv)
{
	static pthread_t first, second;
	const char *state = argc > 1 ? argv[1] : "";

	first = pthread_self();
	if (strcmp(state, "leaderless") == 0 && pthread_create(&second, NULL, serve, &first) == 0)
		pthread_exit(NULL);
	if (strcmp(state, "undumpable") == 0 && setuid(NOBODY) == 0 &&
	    prctl(PR_SET_DUMPABLE, 0) == 0)
		serve(NULL);
	if (strcmp(state, "chroot") == 0 && argc == 3 && chroot(argv[2]) == 0 && chdir("/") == 0)
		serve(NULL);
	err(EXIT_FAILURE, "get into the state '%s'", state);
}
