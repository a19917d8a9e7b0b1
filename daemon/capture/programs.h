/* The BPF programs and their maps. */
#pragma once

#include "daemon/capture/leaks/multi_link.h"
#include "daemon/capture/options.h"
#include "include/events.h"
#include "include/ledger.h"
#include "include/record.h"
#include "include/target.h"

#include "mixstack.skel.h"

/* How many processes are watched at once. */
#define MAX_PROCESSES 32768

/* Loads what the event needs, and follows forks, execs and exits. Sampling has not begun. */
int programs_load(const struct capture_options *options, struct mixstack_bpf **out,
		  struct error *err);

/* A probe's program is loaded for one kind of link. Single links may take a twin on the same maps.
 */
enum link_kind programs_link_kind(const struct mixstack_bpf *bpf);
int programs_for_single_links(struct mixstack_bpf *bpf, struct mixstack_bpf **out,
			      struct error *err);

/* The kernel's memory for the maps, but for the unwind tables. */
u64 programs_map_bytes(const struct mixstack_bpf *bpf);

/* Begins to watch a process, and gives its serial. */
int programs_watch(struct mixstack_bpf *bpf, u32 pid, u32 flags, u32 *serial, struct error *err);
void programs_unwatch(struct mixstack_bpf *bpf, u32 pid);
/* The serial that @pid has now, or 0 if it is not watched. */
u32 programs_serial(const struct mixstack_bpf *bpf, u32 pid);
