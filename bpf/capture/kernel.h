/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The few kernel types that the programs read. CO-RE finds their offsets when they load. */
#pragma once

#include "bpf/arch/thread.h"
#include "include/types.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
/* Threads that the kernel runs for a process, such as io_uring's, have no user stack. */
#define PF_IO_WORKER 0x00000010
#define SIGNAL_GROUP_EXIT 0x00000004

struct bpf_perf_event_data {
	struct pt_regs regs;
	u64 sample_period;
	u64 addr;
};

struct hw_perf_event {
	u64 interrupts;
} KERNEL_TYPE;

struct perf_event {
	struct hw_perf_event hw;
} KERNEL_TYPE;

/* What the context of a timer's program is behind the scenes. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
} KERNEL_TYPE;

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_TYPE;

struct signal_struct {
	struct {
		int counter;
	} live;
	unsigned int flags;
	struct mm_struct *oom_mm;
} KERNEL_TYPE;

struct xol_area {
	unsigned long vaddr;
} KERNEL_TYPE;

struct uprobes_state {
	struct xol_area *xol_area;
} KERNEL_TYPE;

struct mm_struct {
	unsigned long start_stack;
	struct uprobes_state uprobes_state;
} KERNEL_TYPE;

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
} KERNEL_TYPE;

struct uprobe_task {
	unsigned long vaddr;
	struct uprobe *active_uprobe;
	struct return_instance *return_instances;
} KERNEL_TYPE;

struct sched_entity {
	u64 sum_exec_runtime;
} KERNEL_TYPE;

struct sched_info {
	unsigned long long run_delay;
} KERNEL_TYPE;

struct task_struct {
	struct sched_entity se;
	unsigned int __state;
	unsigned int on_cpu; /* unsigned, so that libbpf fits the load to its size, which varies */
	unsigned int flags;
	struct mm_struct *mm;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[16];
	u64 start_time;
	unsigned long nvcsw, nivcsw;
	struct sched_info sched_info; /* with CONFIG_SCHED_INFO */
	struct signal_struct *signal;
	struct uprobe_task *utask;
	struct thread_struct thread;
} KERNEL_TYPE;

struct bpf_iter_meta {
	struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} KERNEL_TYPE;
