#include "daemon/service/push/position.h"

#include <fcntl.h>
#include <string.h>

#include "common/alloc.h"

#define NEW_NAME POSITION_NAME ".new"
#define FILE_MODE 0640
/* Every record has the same length, so one can overwrite another. */
#define RECORD_FORMAT "%020llu %020llu %020llu\n"
#define RECORD_BYTES 63
#define OPEN_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

struct record {
	char text[RECORD_BYTES + 2]; /* with room to see that a file is too long */
};

static struct record record_of(const struct position *position)
{
	struct record record;

	snprintf(record.text, sizeof(record.text), RECORD_FORMAT, position->number,
		 position->open_number, position->open_parts);
	return record;
}

int position_read(int folder_fd, struct position *out, struct error *err)
{
	SCOPED(fd) int fd = openat(folder_fd, POSITION_NAME, O_RDONLY | OPEN_FLAGS);
	struct record record = { 0 };
	struct position position;

	if (fd < 0 || read(fd, record.text, sizeof(record.text) - 1) < 0)
		return error_errno(err, "read " POSITION_NAME);
	if (sscanf(record.text, "%llu %llu %llu", &position.number, &position.open_number,
		   &position.open_parts) != 3 ||
	    strcmp(record.text, record_of(&position).text) != 0)
		return error_set(err, -EBADMSG, POSITION_NAME " is damaged");
	*out = position;
	return 0;
}

static bool write_record(int folder_fd, const char *name, int flags, const struct record *record)
{
	SCOPED(fd) int fd = openat(folder_fd, name, O_WRONLY | OPEN_FLAGS | flags, FILE_MODE);

	return fd >= 0 && write(fd, record->text, RECORD_BYTES) == RECORD_BYTES;
}

/* It is not synced: that would take a disk write for each request, to save a few repeats. */
int position_write(int folder_fd, const struct position *position, struct error *err)
{
	struct record record = record_of(position);

	unlinkat(folder_fd, NEW_NAME, 0);
	if (write_record(folder_fd, NEW_NAME, O_CREAT | O_EXCL, &record) &&
	    renameat(folder_fd, NEW_NAME, folder_fd, POSITION_NAME) == 0)
		return 0;
	error_errno(err, "write " POSITION_NAME);
	unlinkat(folder_fd, NEW_NAME, 0);
	/* On a full disk, the old file still has its block. */
	return write_record(folder_fd, POSITION_NAME, 0, &record) ? 0 : err->code;
}
