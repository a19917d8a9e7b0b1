/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The few kernel types that the programs read. CO-RE finds their offsets when they load. */
#pragma once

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
#define USER_32_BIT_CS 0x23

/* Part of the kernel's ABI, so its layout is fixed. */
struct pt_regs {
	u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	u64 sample_period;
	u64 addr;
};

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

struct thread_struct {
	unsigned long fsbase;
} KERNEL_TYPE;

struct sched_entity {
	u64 sum_exec_runtime;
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
	struct signal_struct *signal;
	struct uprobe_task *utask;
	struct thread_struct thread;
} KERNEL_TYPE;

struct bpf_iter__task {
	struct task_struct *task;
} KERNEL_TYPE;
