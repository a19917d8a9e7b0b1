#pragma once

#include <sys/types.h>

/* Like mkdir -p. The last folder gets @mode, if it is new. Returns -1 and sets errno on failure. */
int folders_make(const char *path, mode_t mode);
