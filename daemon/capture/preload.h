/* A JVM runs Java code sooner than its library can be loaded here, so a command's is loaded first.
 */
#pragma once

#include "daemon/capture/files.h"

/* Starts to load the JVM that @program would use, if it is one of a JDK's launchers. */
void preload_jvm_of(struct files *files, const char *program);
