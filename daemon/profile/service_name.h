/* What a process is called in results, on the timeline and in Pyroscope. It outlasts a restart. */
#pragma once

#include "daemon/profile/profile.h"

#define SERVICE_NAME_BYTES 256
/* For weight that has no process, and for the least busy services when there are too many. */
#define SERVICE_OTHER "other"

/* Printable, and never empty. The caller frees it. */
char *service_name_of(const struct profile_origin *origin);
/* Its main class or jar, or else its own name. The caller frees it. */
char *service_program_of(const struct profile_origin *origin);
