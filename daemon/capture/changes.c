#include "daemon/capture/changes.h"

#include <bpf/libbpf.h>
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/sysmacros.h>

#include "common/clock.h"
#include "common/reader.h"
#include "common/vec.h"

#define BUFFER_PAGES 32

struct changes {
	int map_fd; /* libbpf wants one, though no program writes to it */
	struct perf_buffer *buffers;
	VEC(struct change) waiting;
	size_t next;	/* the first that has not been handed on */
	u64 read_at_ns; /* all that happened before is in the list */
};

DEFINE_SCOPED(changes, struct changes *, changes_free)

static bool parse_mapping(struct reader *in, struct change *change)
{
	struct mapped_file *file = &change->mapping;

	reader_uint(in, 4);
	file->begin = reader_uint(in, 8);
	file->end = file->begin + reader_uint(in, 8);
	file->file_offset = reader_uint(in, 8);

	u32 major = reader_uint(in, 4);

	file->device = makedev(major, reader_uint(in, 4));
	file->inode = reader_uint(in, 8);
	file->generation = reader_uint(in, 8);
	reader_uint(in, 8);
	if (in->failed)
		return false;
	file->path = xasprintf("%.*s", (int)(in->size - in->at), in->bytes + in->at);
	return true;
}

static bool parse(const struct perf_event_header *header, struct change *change)
{
	struct reader in = reader_of(header, header->size);

	change->time_ns = reader_uint_at(&in, in.size - 8, 8);
	change->pid = reader_uint_at(&in, sizeof(*header), 4);
	switch (header->type) {
	case PERF_RECORD_FORK:
		change->kind = CHANGE_FORK;
		change->parent_pid = reader_uint(&in, 4);
		return change->pid != change->parent_pid;
	case PERF_RECORD_COMM:
		change->kind = CHANGE_EXEC;
		return header->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_MMAP2:
		change->kind = CHANGE_MAPPING;
		change->mapping.time_ns = change->time_ns;
		return parse_mapping(&in, change);
	case PERF_RECORD_LOST:
		change->kind = CHANGE_LOST;
		return true;
	default:
		return false;
	}
}

static enum bpf_perf_event_ret collect(void *context, int cpu, struct perf_event_header *header)
{
	struct changes *changes = context;
	struct change change = { 0 };

	(void)cpu;
	if (parse(header, &change))
		vec_push(&changes->waiting, change);
	return LIBBPF_PERF_EVENT_CONT;
}

int changes_open(int epoll_fd, bool is_eager, struct changes **out, struct error *err)
{
	SCOPED(changes) struct changes *changes = xcalloc(1, sizeof(*changes));
	/* A file must be opened before its process deletes it or exits, so each record may wake us.
	 */
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = is_eager ? 1 : BUFFER_PAGES * PAGE_BYTES / 4,
	};

	changes->map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "changes", sizeof(int),
					 sizeof(int), libbpf_num_possible_cpus(), NULL);
	changes->buffers = perf_buffer__new_raw(changes->map_fd, BUFFER_PAGES, &attributes, collect,
						changes, NULL);
	if (!changes->buffers && (errno == EACCES || errno == EPERM))
		return error_set(err, -EPERM,
				 "perf events are forbidden (here they take CAP_SYS_ADMIN "
				 "and CAP_IPC_LOCK, and no seccomp rule against them)");
	if (!changes->buffers ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, perf_buffer__epoll_fd(changes->buffers),
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return error_errno(err, "follow new mappings with perf events");
	*out = MOVE(changes);
	return 0;
}

void changes_free(struct changes *changes)
{
	for (size_t i = changes->next; i < changes->waiting.count; i++)
		free((void *)changes->waiting.items[i].mapping.path);
	vec_free(&changes->waiting);
	perf_buffer__free(changes->buffers);
	scoped_fd(&changes->map_fd);
	free(changes);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct change *)a)->time_ns, ((const struct change *)b)->time_ns);
}

static void read_buffers(struct changes *changes)
{
	changes->waiting.count -= changes->next;
	if (changes->waiting.count)
		memmove(changes->waiting.items, changes->waiting.items + changes->next,
			changes->waiting.count * sizeof(struct change));
	changes->next = 0;
	changes->read_at_ns = now_ns();
	perf_buffer__consume(changes->buffers);
	vec_sort(&changes->waiting, compare_times);
}

void changes_apply(struct changes *changes, u64 time_ns,
		   void (*apply)(const struct change *, void *), void *context)
{
	if (time_ns >= changes->read_at_ns)
		read_buffers(changes);
	while (changes->next < changes->waiting.count &&
	       changes->waiting.items[changes->next].time_ns <= time_ns) {
		const struct change *change = &changes->waiting.items[changes->next++];

		apply(change, context);
		free((void *)change->mapping.path);
	}
}
