/*
 * How a test steers a workload. The workload prints "ready", then answers each line on stdin, a
 * name and up to two numbers, with "done". It ends with its input, so it can't outlive the test.
 * Given arguments, it runs each as one such line instead, and exits. "exit N" is built in.
 */
#pragma once

struct command {
	const char *name;
	void (*run)(long first, long second);
};

/* @commands ends with an empty entry. Returns the status for main() to return. */
int commands_serve(const struct command *commands, int argc, char **argv);
