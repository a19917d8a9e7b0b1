/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One object holds every trigger, so that they share maps. User space loads those that it needs. */
#include "bpf/cpu.h"
#include "bpf/leaks.h"
#include "bpf/waits.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
