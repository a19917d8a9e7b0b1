#include "daemon/capture/leaks/traps_x86.h"

#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/capture/leaks/ledger.h"

#define SYS_URETPROBE 335
#define ROUNDS 9
#define CALLS_PER_ROUND 100

__asm__(".pushsection .text\n"
	"decoy_emulated: push %rbx; pop %rbx; ret\n"
	"decoy_stepped: test %rdi, %rdi; ret\n"
	"decoy_returning: push %rbx; pop %rbx; ret\n"
	".popsection");
void decoy_emulated(void), decoy_stepped(void), decoy_returning(void);

/* Turns the address at @context into an offset in the program, which is the first object. */
static int to_file_offset(struct dl_phdr_info *object, size_t size, void *context)
{
	u64 *place = context, vaddr = *place - object->dlpi_addr;

	(void)size;
	for (const Elf64_Phdr *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
		if (segment->p_type == PT_LOAD && vaddr - segment->p_vaddr < segment->p_filesz)
			*place = vaddr - segment->p_vaddr + segment->p_offset;
	return true;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

static u64 time_and_detach(const struct uprobes *uprobes, void (*decoy)(void), uprobe_links *links)
{
	u64 times[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		/* The allocator's programs meter their own time. */
		u64 begin_ns = now_ns() - ledger_meter(uprobes->bpf).spent_ns;

		for (int i = 0; i < CALLS_PER_ROUND; i++)
			decoy();
		times[round] = (now_ns() - ledger_meter(uprobes->bpf).spent_ns - begin_ns) /
			       CALLS_PER_ROUND;
	}
	uprobes_detach(uprobes, links, false);
	qsort(times, ROUNDS, sizeof(*times), compare_times);
	return times[ROUNDS / 2];
}

static int time_decoy(const struct uprobes *uprobes, void (*decoy)(void), bool uses_return_probes,
		      u64 *call_ns, struct error *err)
{
	SCOPED(fd) int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct uprobe_point point = { (u64)decoy, { .has_return_probe = uses_return_probes } };
	bool is_session = programs_link_kind(uprobes->bpf) == LINK_SESSION;
	struct uprobe_group group = { { &point, 1, 1 }, false, uses_return_probes && !is_session };
	uprobe_links links = { 0 };

	dl_iterate_phdr(to_file_offset, &point.file_offset);
	if (uprobes_attach(uprobes, &group, self, (struct uprobe_filter){ getpid(), getpid() }, 0,
			   &links, err) < 0)
		return err->code;
	*call_ns = time_and_detach(uprobes, decoy, &links);
	return 0;
}

static int refuse(struct error *err)
{
	return error_wrap(err, "this kernel refuses uprobes (%s)",
			  err->code == -EACCES || err->code == -EPERM
				  ? "they take CAP_SYS_ADMIN here"
				  : "it needs CONFIG_UPROBE_EVENTS");
}

int traps_measure_entry(const struct uprobes *uprobes, const struct bpf_program *program,
			bool is_emulated, u32 *trap_ns, struct error *err)
{
	SCOPED(fd) int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	void (*decoy)(void) = is_emulated ? decoy_emulated : decoy_stepped;
	uprobe_links links = { 0 };
	u64 place = (u64)decoy;

	dl_iterate_phdr(to_file_offset, &place);
	if (uprobes_attach_one(program, self, getpid(), place, 0, &links, err) < 0)
		return refuse(err);
	*trap_ns = time_and_detach(uprobes, decoy, &links);
	return 0;
}

int traps_measure(const struct uprobes *uprobes, struct error *err)
{
	u32 *trap_ns = uprobes->bpf->bss->trap_ns;
	u64 emulated_ns = 0, stepped_ns = 0, both_ns = 0;

	if (time_decoy(uprobes, decoy_emulated, false, &emulated_ns, err) < 0 ||
	    time_decoy(uprobes, decoy_stepped, false, &stepped_ns, err) < 0 ||
	    time_decoy(uprobes, decoy_returning, true, &both_ns, err) < 0)
		return refuse(err);
	trap_ns[TRAP_EMULATED] = emulated_ns;
	trap_ns[TRAP_STEPPED] = stepped_ns;
	/* A return probe traps at the entry too, which the entry's own probe pays for. */
	trap_ns[TRAP_RETURN] = both_ns - MIN(emulated_ns, both_ns);
	memset(uprobes->bpf->bss->meters, 0, sizeof(uprobes->bpf->bss->meters));
	log_debug("a trap takes %u ns if emulated, %u if stepped, and %u at a return",
		  trap_ns[TRAP_EMULATED], trap_ns[TRAP_STEPPED], trap_ns[TRAP_RETURN]);
	return 0;
}

static void exit_with_success(int signal)
{
	(void)signal;
	_exit(EXIT_SUCCESS);
}

/* Whether the call gets to the kernel's own code, which answers a stranger with SIGILL. */
static bool reaches_uretprobe(bool through_filter)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(rules), rules };
	int status = -1;
	pid_t child = fork();

	if (!child) {
		signal(SIGILL, exit_with_success);
		if (!through_filter || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
					prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0))
			syscall(SYS_URETPROBE);
		_exit(EXIT_FAILURE);
	}
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool traps_return_may_kill(void)
{
	struct utsname host;

	if (reaches_uretprobe(true))
		return false;
	/* A filter on ourselves can hide the call. It came in 6.11, and 6.14 exempted it. */
	uname(&host);
	return reaches_uretprobe(false) || text_starts_with(host.release, "6.11.") ||
	       text_starts_with(host.release, "6.12.") || text_starts_with(host.release, "6.13.");
}

bool traps_return_upsets(u32 pid)
{
	SCOPED(free) char *path = xasprintf("/proc/%u/status", pid);
	SCOPED(file) FILE *status = fopen(path, "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (text_starts_with(line, "x86_Thread_features:"))
			return strstr(line, "shstk");
	return false;
}
