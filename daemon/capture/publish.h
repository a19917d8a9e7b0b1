/* Tells the BPF walker about a process's code. What BPF has no room for is walked from copies. */
#pragma once

#include "daemon/capture/programs.h"
#include "daemon/capture/replay.h"

/* @chunk_count is how many chunks of mappings BPF holds for the process; it starts at 0. */
void publish_code(const struct mixstack_bpf *bpf, u32 serial, const struct code_view *code,
		  u32 *chunk_count);
void publish_rule(const struct mixstack_bpf *bpf, struct learned_key key,
		  const struct unwind_rule *rule);
void publish_withdraw(const struct mixstack_bpf *bpf, u32 serial, u32 chunk_count);
