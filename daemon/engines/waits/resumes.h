/* The hook at which a thread is back on a CPU. It is a tracepoint, or in older kernels a kprobe. */
#pragma once

#include <bpf/btf.h>

#include "daemon/capture/programs.h"

/* Before the programs are loaded. @kernel has the kernel's types, and may be NULL. */
void resumes_choose_program(struct mixstack_bpf *bpf, const struct btf *kernel);
/* After that. Sets resumes_are_seen, unless the kernel has neither hook. */
void resumes_attach(struct mixstack_bpf *bpf);
