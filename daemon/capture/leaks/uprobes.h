/*
 * Attaches and detaches the kernel's probes on one file in one process. From Linux 6.10 one link
 * holds many probes, which all go at once. Otherwise each has a link, and takes about 100 ms to go.
 */
#pragma once

#include "daemon/capture/programs.h"
#include "daemon/capture/workers.h"

struct uprobe_point {
	u64 file_offset;
	union probe_cookie cookie;
};

/* Probes that run one program. */
struct uprobe_group {
	VEC(struct uprobe_point) points;
	bool is_exit; /* they run on_allocator_return */
	bool uses_return_probes;
};

/* Probes hit only in the address space of this thread, which must be alive to attach them. */
struct uprobe_filter {
	u32 pid, tid;
};

struct uprobe_link {
	int fd;
	struct bpf_link *single;
	u32 point, site;
};

typedef VEC(struct uprobe_link) uprobe_links;

struct uprobes {
	struct mixstack_bpf *bpf;
	struct workers *workers;
};

/* Attaches whatever of @group is not among @links yet. This can block on a hostile process. */
int uprobes_attach(const struct uprobes *uprobes, const struct uprobe_group *group, int file_fd,
		   struct uprobe_filter filter, u16 set, uprobe_links *links, struct error *err);
/* One probe that runs any @program, in the address space of the thread @tid. */
int uprobes_attach_one(const struct bpf_program *program, int file_fd, u32 tid, u64 file_offset,
		       u64 cookie, uprobe_links *links, struct error *err);
/* Whether probes that are attached go on hitting after their thread has exited. */
bool uprobes_outlive(const struct uprobes *uprobes, struct uprobe_filter filter);
/* Has workers detach them, the busiest first. With @keep_idle, those never hit may stay. */
void uprobes_detach(const struct uprobes *uprobes, uprobe_links *links, bool keep_idle);
