#include "daemon/capture/leaks/probes.h"

#include <bpf/bpf.h>

#include "common/lock.h"
#include "common/log.h"

struct probe_set {
	struct job job;
	struct probes *probes;
	u32 pid; /* 0 if the set is free */
	struct file *file;
	const struct plan *plan;
	struct strand *strand;
	bool is_posted, is_unwanted, needs_renewal;

	/* Only the strand uses these. */
	u32 tid;
	uprobe_links links[GROUP_COUNT];
};

struct probes {
	const struct uprobes *uprobes;
	struct collector *collector;
	struct workers *workers;

	pthread_mutex_t lock;
	enum trace_level level;
	u32 next_set;
	struct probe_set sets[MAX_PROBE_SETS];
};

#define for_each_set(set, probes, wanted_pid)                                                    \
	for (struct probe_set * (set) = (probes)->sets; (set) < (probes)->sets + MAX_PROBE_SETS; \
	     (set)++)                                                                            \
		if ((set)->pid && !(set)->is_unwanted &&                                         \
		    (!(wanted_pid) || (set)->pid == (wanted_pid)))

struct probes *probes_new(const struct uprobes *uprobes, struct collector *collector)
{
	struct probes *probes = xcalloc(1, sizeof(*probes));

	probes->uprobes = uprobes;
	probes->collector = collector;
	probes->workers = workers_new();
	pthread_mutex_init(&probes->lock, NULL);
	return probes;
}

static u16 index_of(const struct probe_set *set)
{
	return set - set->probes->sets;
}

static void set_admits(const struct probe_set *set, bool admits)
{
	__atomic_store_n(&set->probes->uprobes->bpf->bss->set_admits[index_of(set)], admits,
			 __ATOMIC_SEQ_CST);
}

/* BPF tells of the exit of a thread that it knows of. One that exits sooner fails the check. */
static int follow_live_thread(struct probe_set *set, struct error *err)
{
	int map_fd = bpf_map__fd(set->probes->uprobes->bpf->maps.followed_threads);
	u32 tid = target_live_thread(set->pid);

	do {
		if (!(set->tid = tid))
			return error_set(err, -ESRCH, "it has exited");
		if (bpf_map_update_elem(map_fd, &set->tid, &set->pid, BPF_ANY) < 0)
			return error_errno(err, "follow thread %u", set->tid);
	} while ((tid = target_live_thread(set->pid)) != set->tid);
	return 0;
}

static int attach_groups(struct probe_set *set, int count, struct error *err)
{
	if (count && !set->tid && follow_live_thread(set, err) < 0)
		return err->code;
	for (int group = 0; group < count; group++)
		if (uprobes_attach(set->probes->uprobes, &set->plan->groups[group],
				   file_module(set->file)->fd,
				   (struct uprobe_filter){ set->pid, set->tid }, index_of(set),
				   &set->links[group], err) < 0)
			return err->code;
	return 0;
}

static void detach_groups(struct probe_set *set, uprobe_links *links, int first, bool keep_idle)
{
	for (int group = GROUP_COUNT - 1; group >= first; group--)
		uprobes_detach(set->probes->uprobes, &links[group], keep_idle);
}

/* Two probes at one place do no harm, so the old ones stay until the new ones are there. */
static int reach_level(struct probe_set *set, enum trace_level level, bool renew, struct error *err)
{
	int count = level == TRACE_ALL ? GROUP_COUNT : level == TRACE_FREES;
	uprobe_links old[GROUP_COUNT] = { 0 };

	if (renew) {
		memcpy(old, set->links, sizeof(old));
		memset(set->links, 0, sizeof(old));
		set->tid = 0;
	}
	detach_groups(set, set->links, count, true);

	int result = attach_groups(set, count, err);

	detach_groups(set, old, 0, false);
	return result;
}

static void free_set(struct probe_set *set)
{
	detach_groups(set, set->links, 0, false);
	file_put(set->file);
	strand_close(set->strand);

	LOCKED(&set->probes->lock);
	*set = (struct probe_set){ 0 };
}

static void converge(struct job *job)
{
	struct probe_set *set = (struct probe_set *)job;
	struct probes *probes = set->probes;
	struct error err;

	pthread_mutex_lock(&probes->lock);
	struct probe_set wanted = *set;
	enum trace_level level = probes->level;

	set->is_posted = set->needs_renewal = false;
	pthread_mutex_unlock(&probes->lock);
	if (wanted.is_unwanted) {
		free_set(set);
		return;
	}

	int result = reach_level(set, level, wanted.needs_renewal, &err);

	if (result < 0 && result != -ESRCH)
		collector_warn(probes->collector, "%s in pid %u is not traced: %s",
			       file_module(set->file)->name, set->pid, err.text);

	LOCKED(&probes->lock);
	if (result < 0 || level != TRACE_ALL || probes->level != TRACE_ALL || set->is_unwanted) {
		set_admits(set, false);
		return;
	}
	set_admits(set, true);
	log_debug("%s in pid %u is traced", file_module(set->file)->name, set->pid);
}

static void post(struct probe_set *set)
{
	if (set->is_posted)
		return;
	set->is_posted = true;
	strand_post(set->strand, &set->job);
	workers_wake(set->probes->workers);
}

static void drop(struct probe_set *set)
{
	set->is_unwanted = true;
	set_admits(set, false);
	post(set);
}

bool probes_add(struct probes *probes, u32 pid, struct file *file, const struct plan *plan)
{
	struct share *share = workers_share(probes->workers, target_user(pid));
	LOCKED(&probes->lock);

	if (probes->uprobes->bpf->bss->ledger_is_frozen)
		return false;
	for_each_set(set, probes, pid) {
		if (set->plan == plan)
			return false;
		if (set->file == file)
			drop(set);
	}
	/* Sets are taken in turn, so that a number rests while its old probes go. */
	for (u32 i = 0; i < MAX_PROBE_SETS; i++) {
		struct probe_set *set = &probes->sets[probes->next_set++ % MAX_PROBE_SETS];

		if (set->pid)
			continue;
		*set = (struct probe_set){ .job.run = converge,
					   .probes = probes,
					   .pid = pid,
					   .file = file_get(file),
					   .plan = plan,
					   .strand = strand_new(share, false) };
		post(set);
		return true;
	}
	collector_warn(probes->collector, "only %d allocators are traced at once", MAX_PROBE_SETS);
	return false;
}

void probes_remove(struct probes *probes, u32 pid)
{
	LOCKED(&probes->lock);

	for_each_set(set, probes, pid)
		drop(set);
}

void probes_renew(struct probes *probes, u32 pid)
{
	LOCKED(&probes->lock);

	for_each_set(set, probes, pid) {
		set->needs_renewal = true;
		post(set);
	}
}

void probes_set_level(struct probes *probes, enum trace_level level)
{
	LOCKED(&probes->lock);

	if (probes->level == level)
		return;
	probes->level = level;
	for_each_set(set, probes, 0) {
		set_admits(set, false);
		post(set);
	}
	/* A call that is pending now may return unseen, or return as the frees go unseen. */
	__atomic_add_fetch(&probes->uprobes->bpf->bss->pause_count, 1, __ATOMIC_SEQ_CST);
}

void probes_settle(struct probes *probes, u64 timeout_ns)
{
	workers_drain(probes->workers, timeout_ns);
}

void probes_stop(struct probes *probes)
{
	__atomic_store_n(&probes->uprobes->bpf->bss->ledger_is_frozen, true, __ATOMIC_SEQ_CST);
	probes_remove(probes, 0);
}
