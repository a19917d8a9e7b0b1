/* A JVM runs Java code sooner than its library can be loaded here, so a command's is loaded first.
 */
#pragma once

#include "daemon/capture/files.h"

/*
 * Starts to load the JVM that @command would use, if it is one of a JDK's launchers. If it is not,
 * and @expects_jvm, it is taken for a wrapper, and the JVMs that it is likely to start are loaded.
 */
void preload_jvm_of(struct files *files, char *const *command, bool expects_jvm);
