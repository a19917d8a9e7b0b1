#include "daemon/capture/leaks/uprobes.h"

#include <string.h>
#include <sys/utsname.h>

struct closing {
	struct job job;
	struct uprobe_link link;
};

static struct bpf_program *program_for(const struct mixstack_bpf *bpf,
				       const struct uprobe_group *group)
{
	if (programs_link_kind(bpf) == LINK_SESSION)
		return bpf->progs.on_allocator_session;
	return group->is_exit ? bpf->progs.on_allocator_return : bpf->progs.on_allocator_entry;
}

static u64 cookie_in_set(const struct uprobe_point *point, u16 set)
{
	union probe_cookie cookie = point->cookie;

	cookie.set = set;
	return cookie.value;
}

static int attach_together(const struct mixstack_bpf *bpf, const struct uprobe_group *group,
			   const char *path, u32 pid, u16 set, uprobe_links *links)
{
	/* In a session, the probe at the entry arms the one at the return. */
	if (programs_link_kind(bpf) == LINK_SESSION && group->uses_return_probes)
		return 0;

	SCOPED(free) u64 *offsets = xcalloc(group->points.count, sizeof(*offsets));
	SCOPED(free) u64 *cookies = xcalloc(group->points.count, sizeof(*cookies));

	for (size_t i = 0; i < group->points.count; i++) {
		offsets[i] = group->points.items[i].file_offset;
		cookies[i] = cookie_in_set(&group->points.items[i], set);
	}

	int fd = multi_link_create(&(struct multi_link_request){
		programs_link_kind(bpf), bpf_program__fd(program_for(bpf, group)), path, offsets,
		cookies, group->points.count, pid, group->uses_return_probes });

	if (fd >= 0)
		vec_push(links, { .fd = fd });
	return MIN(fd, 0);
}

static struct bpf_link *link_one(const struct bpf_program *program, const char *path, u32 tid,
				 u64 file_offset, u64 cookie, bool is_return)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie, .retprobe = is_return);

	return bpf_program__attach_uprobe_opts(program, (pid_t)tid, path, file_offset, &options);
}

static int attach_singly(const struct bpf_program *program, const struct uprobe_group *group,
			 const char *path, u32 tid, u16 set, uprobe_links *links)
{
	for (u32 i = 0; i < group->points.count; i++) {
		const struct uprobe_point *point = &group->points.items[i];
		bool is_attached = false;

		vec_for_each(link, links)
			is_attached |= link->point == i;
		if (is_attached)
			continue;

		struct bpf_link *single =
			link_one(program, path, tid, point->file_offset, cookie_in_set(point, set),
				 group->uses_return_probes);

		if (!single)
			return -errno;
		vec_push(links, { -1, single, i, point->cookie.site });
	}
	return 0;
}

int uprobes_attach_one(const struct bpf_program *program, int file_fd, u32 tid, u64 file_offset,
		       u64 cookie, uprobe_links *links, struct error *err)
{
	SCOPED(free) char *path = xasprintf("/proc/self/fd/%d", file_fd);
	struct bpf_link *single = link_one(program, path, tid, file_offset, cookie, false);

	if (!single)
		return error_errno(err, "attach a probe");
	vec_push(links, { .fd = -1, .single = single });
	return 0;
}

int uprobes_attach(const struct uprobes *uprobes, const struct uprobe_group *group, int file_fd,
		   struct uprobe_filter filter, u16 set, uprobe_links *links, struct error *err)
{
	/* This is the file that is mapped, even if its path is gone or in another root. */
	SCOPED(free) char *path = xasprintf("/proc/self/fd/%d", file_fd);
	struct mixstack_bpf *bpf = uprobes->bpf;
	int result;

	if (!group->points.count || (links->count && !links->items[0].single))
		return 0;
	/* The link for many follows a process's first thread, and no other. */
	if (programs_link_kind(bpf) != LINK_SINGLE && filter.tid == filter.pid) {
		result = attach_together(bpf, group, path, filter.pid, set, links);
	} else {
		if (programs_for_single_links(uprobes->bpf, &bpf, err) < 0)
			return err->code;
		result =
			attach_singly(program_for(bpf, group), group, path, filter.tid, set, links);
	}
	return result < 0 ? error_set(err, result, "attach probes: %s", strerror(-result)) : 0;
}

/* From 6.12, the link for many compares thread groups, and no longer address spaces. */
bool uprobes_outlive(const struct uprobes *uprobes, struct uprobe_filter filter)
{
	struct utsname host;

	return programs_link_kind(uprobes->bpf) != LINK_SINGLE && filter.tid == filter.pid &&
	       uname(&host) == 0 && strverscmp(host.release, "6.12") >= 0;
}

static void close_link(struct job *job)
{
	SCOPED(free) struct closing *closing = (struct closing *)job;

	scoped_fd(&closing->link.fd);
	bpf_link__destroy(closing->link.single);
}

void uprobes_detach(const struct uprobes *uprobes, uprobe_links *links, bool keep_idle)
{
	const u32 *hits = uprobes->bpf->bss->site_hits;

	while (links->count) {
		struct uprobe_link *busiest = links->items;

		vec_for_each(link, links)
			busiest = hits[link->site] > hits[busiest->site] ? link : busiest;
		if (keep_idle && busiest->single && !hits[busiest->site])
			return;

		struct closing *closing = xcalloc(1, sizeof(*closing));

		*closing = (struct closing){ .job.run = close_link, .link = *busiest };
		*busiest = links->items[--links->count];
		workers_run(uprobes->workers, &closing->job);
	}
	vec_free(links);
}
