/* A process's JVM, for commands that name its code but walk no stack. These calls may block. */
#pragma once

#include "symbolizer/hotspot/jvm.h"

struct standalone_jvm {
	struct target target;
	struct module *libjvm; /* NULL if the process has none */
	struct jvm *jvm;
};

/* Fails with -ENOENT if it is no JVM. Clear it whether or not this succeeds. */
int standalone_jvm_open(struct standalone_jvm *standalone, u32 pid, struct error *err);
void standalone_jvm_clear(struct standalone_jvm *standalone);

static inline void scoped_standalone_jvm(struct standalone_jvm *standalone)
{
	standalone_jvm_clear(standalone);
}
