/* Reads the frozen ledger of live blocks out of BPF. */
#pragma once

#include "daemon/capture/collector.h"
#include "daemon/capture/programs.h"

struct ledger_filter {
	u64 born_by_ns;
	/* Address spaces that an exec replaced, sorted. Their blocks went with them. */
	const u32 *replaced_serials;
	size_t replaced_count;
};

/* Gives each stack the bytes and blocks that it has live. */
int ledger_report(const struct mixstack_bpf *bpf, struct ledger_filter filter,
		  struct collector *collector, struct error *err);
