/* The probes on each traced process's allocator. Any thread may use this. */
#pragma once

#include "daemon/capture/address_space.h"
#include "daemon/capture/collector.h"
#include "daemon/capture/programs.h"

struct probes;

struct probes *probes_new(struct mixstack_bpf *bpf, struct workers *workers,
			  struct collector *collector);

/* Probes the allocator among the loaded files of @space, unless that is done. It survives exec. */
void probes_attach(struct probes *probes, u32 pid, const struct address_space *space);
/* How many allocators have been probed so far. */
u32 probes_attached_count(struct probes *probes);

/* These only start the work, on the workers, since each probe takes about 100 ms to remove. */
void probes_detach(struct probes *probes, u32 pid);
/* Freezes the ledger first. Nothing is attached afterwards. */
void probes_detach_all(struct probes *probes);

const char *probes_site_name(u32 site);
