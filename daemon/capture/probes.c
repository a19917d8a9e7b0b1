#include "daemon/capture/probes.h"

#include "common/lock.h"

/* Those that free come first. */
static const struct site {
	const char *name;
	enum allocator_call call;
} sites[] = {
	{ "free", CALL_FREE },
	{ "realloc", CALL_REALLOC },
	{ "malloc", CALL_MALLOC },
	{ "calloc", CALL_CALLOC },
};

struct probe_set {
	u32 pid; /* 0 if the set is free */
	u32 file_id;
	bool is_attaching, is_unwanted;
	VEC(struct bpf_link *) links;
};

struct probes {
	struct mixstack_bpf *bpf;
	struct workers *workers;
	struct collector *collector;

	pthread_mutex_t lock;
	struct probe_set sets[MAX_PROBE_SETS];
	u32 next_set, attached_count;
};

struct detach_job {
	struct job job;
	struct bpf_link *link;
};

const char *probes_site_name(u32 site)
{
	return sites[site % ARRAY_SIZE(sites)].name;
}

struct probes *probes_new(struct mixstack_bpf *bpf, struct workers *workers,
			  struct collector *collector)
{
	struct probes *probes = xcalloc(1, sizeof(*probes));

	probes->bpf = bpf;
	probes->workers = workers;
	probes->collector = collector;
	pthread_mutex_init(&probes->lock, NULL);
	return probes;
}

static void detach_link(struct job *job)
{
	bpf_link__destroy(((struct detach_job *)job)->link);
	free(job);
}

static void detach_set(struct probes *probes, struct probe_set *set)
{
	set->is_unwanted = true;
	if (set->is_attaching)
		return;
	probes->bpf->bss->set_admits[set - probes->sets] = false;
	vec_for_each(link, &set->links) {
		struct detach_job *detach = xcalloc(1, sizeof(*detach));

		*detach = (struct detach_job){ .job.run = detach_link, .link = *link };
		workers_run(probes->workers, &detach->job);
	}
	vec_free(&set->links);
	*set = (struct probe_set){ 0 };
}

void probes_detach(struct probes *probes, u32 pid)
{
	LOCKED(&probes->lock);

	for (struct probe_set *set = probes->sets; set < probes->sets + MAX_PROBE_SETS; set++)
		if (set->pid && (set->pid == pid || !pid))
			detach_set(probes, set);
}

void probes_detach_all(struct probes *probes)
{
	__atomic_store_n(&probes->bpf->bss->ledger_is_frozen, true, __ATOMIC_SEQ_CST);
	probes_detach(probes, 0);
}

/* NULL if there is nothing to do, or no room. Sets are taken in turn, so that one rests when freed.
 */
static struct probe_set *claim_set(struct probes *probes, u32 pid, u32 id)
{
	LOCKED(&probes->lock);

	for (u32 i = 0; i < MAX_PROBE_SETS; i++)
		if (probes->sets[i].pid == pid && probes->sets[i].file_id == id &&
		    !probes->sets[i].is_unwanted)
			return NULL;
	if (probes->bpf->bss->ledger_is_frozen)
		return NULL;
	for (u32 i = 0; i < MAX_PROBE_SETS; i++) {
		struct probe_set *set = &probes->sets[probes->next_set++ % MAX_PROBE_SETS];

		if (!set->pid) {
			*set = (struct probe_set){ .pid = pid,
						   .file_id = id,
						   .is_attaching = true };
			return set;
		}
	}
	collector_warn(probes->collector, "only %d processes are traced at once", MAX_PROBE_SETS);
	return NULL;
}

static int attach_probe(struct probes *probes, struct probe_set *set, const struct module *module,
			u32 site, bool at_return, struct error *err)
{
	const struct symbol *symbol = symtab_find(&module->symbols, sites[site].name);
	union probe_cookie cookie = { .call = sites[site].call,
				      .site = site,
				      .set = set - probes->sets };
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie.value, .retprobe = at_return);
	u64 file_offset;
	char path[32];

	if (!symbol || !module_file_offset(module, symbol->vaddr, &file_offset))
		return error_set(err, -ENOENT, "%s has no %s", module->name, sites[site].name);
	/* This is the file that is mapped, even if its path is gone or in another root. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", module->fd);

	struct bpf_link *link =
		bpf_program__attach_uprobe_opts(at_return ? probes->bpf->progs.on_allocator_return
							  : probes->bpf->progs.on_allocator_entry,
						(pid_t)set->pid, path, file_offset, &options);

	if (!link)
		return error_errno(err, "probe %s in %s", sites[site].name, module->name);
	vec_push(&set->links, link);
	return 0;
}

static void finish_set(struct probes *probes, struct probe_set *set, bool is_complete)
{
	LOCKED(&probes->lock);

	set->is_attaching = false;
	probes->attached_count += is_complete;
	if (set->is_unwanted)
		detach_set(probes, set);
	else
		probes->bpf->bss->set_admits[set - probes->sets] = is_complete;
}

void probes_attach(struct probes *probes, u32 pid, const struct address_space *space)
{
	const struct mapping *libc = address_space_find_named(space, "libc.so.6");
	struct probe_set *set = libc && file_is_loaded(libc->file)
					? claim_set(probes, pid, file_id(libc->file))
					: NULL;
	struct error err;
	int result = 0;

	if (!set)
		return;
	for (u32 site = 0; site < ARRAY_SIZE(sites) && result == 0; site++) {
		result = attach_probe(probes, set, file_module(libc->file), site, false, &err);
		if (result == 0 && sites[site].call != CALL_FREE)
			result = attach_probe(probes, set, file_module(libc->file), site, true,
					      &err);
	}
	if (result < 0 && result != -ESRCH)
		collector_warn(probes->collector, "pid %u is not traced: %s", pid, err.text);
	finish_set(probes, set, result == 0);
}

u32 probes_attached_count(struct probes *probes)
{
	LOCKED(&probes->lock);
	return probes->attached_count;
}
