/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Follows the pauses of JVMs, with no probe in them. Only the VM thread begins and ends a
 * safepoint, so it is enough to read the JVM's own record whenever that thread leaves a CPU, and at
 * intervals while it runs. Both come with interrupts off, so they never nest.
 */
#pragma once

#include "bpf/capture/process.h"
#include "include/pause_reading.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, u32); /* serial */
	__type(value, struct pause_watch);
} pause_watches SEC(".maps");

/*
 * @words are zeroed, and the CPU is little-endian. A read fails if its page would fault, as after
 * NUMA balancing. The JVM has not written to such a page of late, so the word is as it was.
 */
static __always_inline void pauses_read_words(const struct pause_watch *watch, u64 *words)
{
#pragma unroll
	for (u32 i = 0; i < PAUSE_WORD_COUNT; i++) {
		const void *address = (const void *)watch->layout.addresses[i];
		u32 size = watch->layout.sizes[i];

		if (!address || size > sizeof(u64))
			continue;
		if (bpf_probe_read_user(&words[i], size, address))
			words[i] = watch->words[i];
		else if (i == PAUSE_WORD_OPERATION && watch->layout.operation_is_object && words[i])
			bpf_probe_read_user(&words[i], sizeof(u64), (const void *)words[i]);
	}
}

static __always_inline void pauses_send(struct pause_watch *watch, struct pause_record *record)
{
	u64 cause = record->words[PAUSE_WORD_IS_COLLECTING] ? watch->layout.cause_text
							    : watch->layout.last_cause_text;

	if (cause)
		bpf_probe_read_user_str(record->cause, sizeof(record->cause), (const void *)cause);
	record->header.time_ns = bpf_ktime_get_ns();
	record->sequence = ++watch->sequence;
	if (record->header.time_ns >= watch->round_end_ns) {
		watch->round_end_ns = record->header.time_ns + PAUSE_ROUND_NS;
		watch->round_count = 0;
	}
	if (++watch->round_count > MAX_PAUSE_RECORDS ||
	    bpf_ringbuf_output(&records, record, sizeof(*record), BPF_RB_NO_WAKEUP))
		watch->dropped_sequence = watch->sequence;
}

/* A thread that is leaving still has its address space (__schedule in kernel/sched/core.c). */
SEC("perf_event")
int on_vm_thread(struct bpf_perf_event_data *context)
{
	u32 pid = process_pid(bpf_get_current_task_btf());
	const struct watch *process = bpf_map_lookup_elem(&watches, &pid);
	u32 serial = process ? process->serial : 0;
	struct pause_watch *watch = bpf_map_lookup_elem(&pause_watches, &serial);

	(void)context;
	if (!watch)
		return 0;

	struct pause_record record = {
		.header = { .type = RECORD_PAUSE, .pid = pid, .serial = serial }
	};
	u64 changes = 0;

	pauses_read_words(watch, record.words);
#pragma unroll
	for (u32 i = 0; i < PAUSE_WORD_COUNT; i++) {
		changes |= watch->words[i] ^ record.words[i];
		watch->words[i] = record.words[i];
	}
	/* After a drop, user space needs a new starting point. */
	if (changes || (watch->sequence && watch->dropped_sequence == watch->sequence))
		pauses_send(watch, &record);
	return 0;
}
