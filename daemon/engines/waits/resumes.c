#include "daemon/engines/waits/resumes.h"

#include "common/alloc.h"

/* GCC gives a function a suffix when it drops or splits its arguments. */
static const char *const switch_functions[] = { "finish_task_switch.isra.0", "finish_task_switch" };

void resumes_choose_program(struct mixstack_bpf *bpf, const struct btf *kernel)
{
	bool has_tracepoint = kernel && btf__find_by_name_kind(kernel, "btf_trace_sched_exit_tp",
							       BTF_KIND_TYPEDEF) > 0;

	bpf_program__set_autoload(bpf->progs.on_resume, has_tracepoint);
	bpf_program__set_autoload(bpf->progs.on_resume_probe, !has_tracepoint);
}

/* The tracepoint is attached with the other programs. */
void resumes_attach(struct mixstack_bpf *bpf)
{
	struct bpf_program *probe = bpf->progs.on_resume_probe;
	struct bpf_link **link = &bpf->links.on_resume_probe;

	for (size_t i = 0; i < ARRAY_SIZE(switch_functions); i++)
		if (bpf_program__autoload(probe) && !*link)
			*link = bpf_program__attach_kprobe(probe, false, switch_functions[i]);
	bpf->bss->resumes_are_seen = bpf->links.on_resume || *link;
}
