/* Reads the ledger of live blocks out of BPF. */
#pragma once

#include "daemon/capture/programs.h"

typedef void block_visitor(const struct block_key *key, const struct block *block, void *context);
typedef void stack_visitor(u64 key, const struct ledger_stack *stack, void *context);

/* With @take, the blocks leave the ledger, though not their stacks' totals. */
int ledger_each_block(const struct mixstack_bpf *bpf, bool take, block_visitor *visit,
		      void *context, struct error *err);
int ledger_each_stack(const struct mixstack_bpf *bpf, stack_visitor *visit, void *context,
		      struct error *err);

/* The sum of all CPUs' meters. */
struct meter ledger_meter(const struct mixstack_bpf *bpf);
