#include "daemon/store/file.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <zlib.h>
#include <zstd.h>

#include "daemon/formats/compression.h"
#include "daemon/profile/input_limits.h"
#include "daemon/formats/pprof/pprof.h"
#include "daemon/formats/source.h"
#include "daemon/store/process_index.h"

#define TIME_FORMAT "%Y%m%dT%H%M%S"
#define SIGNATURE "mixstack"

/* A zstd frame that decoders skip. Every version begins with the fields up to @version. */
struct header {
	u32 magic;
	u32 size; /* of the rest */
	char signature[sizeof(SIGNATURE) - 1];
	u64 version;
	struct store_summary summary;
};

/* A second such frame, since zstd's checksum does not cover the first. Older files lack it. */
struct header_check {
	u32 magic;
	u32 size;
	u32 crc; /* of the header, and then the file's size as a u64 */
};

/* A file with times has one more for each of its two indexes. The content follows. */
struct index_frame {
	u32 magic;
	u32 size;
};

#define SECONDS_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 2)
#define PROCESSES_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 3)

static struct header_check check_of(const struct header *header, u64 file_size)
{
	u32 crc = crc32(0, (const u8 *)header, sizeof(*header));

	return (struct header_check){ ZSTD_MAGIC_SKIPPABLE_START + 1, sizeof(crc),
				      crc32(crc, (const u8 *)&file_size, sizeof(file_size)) };
}

const char *store_kind_name(enum store_kind kind)
{
	return (const char *const[]){ NULL, "memory", "census" }[kind];
}

enum store_kind store_kind_named(const char *name)
{
	for (enum store_kind kind = STORE_PROFILE + 1; kind < STORE_KIND_COUNT; kind++)
		if (strcasecmp(name, store_kind_name(kind)) == 0)
			return kind;
	return STORE_PROFILE;
}

void store_file_name(struct store_entry *entry)
{
	u64 start_ms = entry->start_unix_ns / NS_PER_MS;
	u64 end_ms = MAX(entry->end_unix_ns / NS_PER_MS, start_ms + 1);
	time_t seconds = (time_t)(start_ms / 1000);
	char stamp[20];
	struct tm utc;

	strftime(stamp, sizeof(stamp), TIME_FORMAT, gmtime_r(&seconds, &utc));
	snprintf(entry->name, sizeof(entry->name), "%.8s_%s.%03lluZ_%llums_%llu-%llu.%s.zst",
		 store_kind_name(entry->kind) ?: event_type(entry->event)->name, stamp,
		 start_ms % 1000, end_ms - start_ms, entry->first, entry->last,
		 entry->kind == STORE_PROFILE ? "pb" : "jsonl");
	entry->start_unix_ns = start_ms * NS_PER_MS;
	entry->end_unix_ns = end_ms * NS_PER_MS;
}

bool store_file_parse_name(const char *name, struct store_entry *entry)
{
	char event[16], stamp[16];
	u64 start_ms, length_ms;
	struct tm utc = { 0 };

	if (sscanf(name, "%15[a-z]_%15[0-9T].%3lluZ_%12llums_%18llu-%18llu", event, stamp,
		   &start_ms, &length_ms, &entry->first, &entry->last) != 6 ||
	    !strptime(stamp, TIME_FORMAT, &utc))
		return false;
	entry->kind = store_kind_named(event);
	entry->event = EVENT_OTHER;
	if (entry->kind == STORE_PROFILE && !event_named(event, &entry->event))
		return false;
	entry->start_unix_ns = timegm(&utc) * NS_PER_S + start_ms * NS_PER_MS;
	entry->end_unix_ns = entry->start_unix_ns + length_ms * NS_PER_MS;
	store_file_name(entry);
	return entry->first <= entry->last && strcmp(entry->name, name) == 0;
}

static struct store_summary summary_of(const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);

	return (struct store_summary){ profile_totals(profile).value, info->period_ns,
				       info->duration_ns };
}

/* A file in memory, whose @content is compressed as it is written. */
struct encoding {
	struct header header;
	char *bytes;
	size_t size;
	FILE *memory, *content;
};

static void write_index(FILE *out, u32 magic, const u8 *bytes, size_t size)
{
	fwrite(&(struct index_frame){ magic, size }, sizeof(struct index_frame), 1, out);
	fwrite(bytes, 1, size, out);
}

static void write_indexes(FILE *out, const struct profile *profile, const struct seconds *seconds)
{
	size_t rows_size, plain_size, packed_size;
	SCOPED(free) u8 *rows = seconds_encode(seconds, &rows_size);
	SCOPED(free) u8 *plain = process_index_encode(profile, seconds, &plain_size);
	SCOPED(free) u8 *packed = compression_pack(plain, plain_size, &packed_size);

	write_index(out, SECONDS_MAGIC, rows, rows_size);
	write_index(out, PROCESSES_MAGIC, packed, packed_size);
}

/* @profile and @seconds are NULL for the other kinds. */
static void begin_encoding(struct encoding *file, struct store_summary summary,
			   const struct profile *profile, const struct seconds *seconds)
{
	file->header = (struct header){
		.magic = ZSTD_MAGIC_SKIPPABLE_START,
		.size = sizeof(struct header) - offsetof(struct header, signature),
		.signature = SIGNATURE,
		.version = STORE_FORMAT_VERSION,
		.summary = summary,
	};
	file->memory = xopen_memstream(&file->bytes, &file->size);
	fwrite(&file->header, sizeof(file->header), 1, file->memory);
	fwrite(&(struct header_check){ 0 }, sizeof(struct header_check), 1, file->memory);
	if (seconds && seconds->rows.count)
		write_indexes(file->memory, profile, seconds);
	file->content = compression_open(file->memory, COMPRESSION_ZSTD);
}

static u8 *end_encoding(struct encoding *file, size_t *size)
{
	fclose(file->content);
	fclose(file->memory);

	struct header_check check = check_of(&file->header, file->size);

	memcpy(file->bytes + sizeof(file->header), &check, sizeof(check));
	*size = file->size;
	return (u8 *)file->bytes;
}

u8 *store_file_encode(const struct profile *profile, struct seconds *seconds, size_t *size)
{
	SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
	struct encoding file;

	seconds_describe(seconds, profile);
	begin_encoding(&file, summary_of(profile), profile, seconds);
	pprof_write(file.content, view);
	return end_encoding(&file, size);
}

u8 *store_file_encode_text(const char *text, size_t text_size, u64 value, size_t *size)
{
	struct encoding file;

	begin_encoding(&file, (struct store_summary){ .value = value }, NULL, NULL);
	fwrite(text, 1, text_size, file.content);
	return end_encoding(&file, size);
}

/* Returns 1 if its checksum is there and right. */
static int read_header_from(int fd, struct store_summary *out, struct error *err)
{
	struct header header;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(err, -errno, "%m");
	if (!S_ISREG(status.st_mode) || read(fd, &header, sizeof(header)) != sizeof(header) ||
	    header.magic != ZSTD_MAGIC_SKIPPABLE_START || !header.version ||
	    memcmp(header.signature, SIGNATURE, sizeof(header.signature)) != 0)
		return error_set(err, -EBADMSG, "it is damaged: it has no header");
	if (header.version > STORE_FORMAT_VERSION)
		return error_set(err, -EPROTONOSUPPORT,
				 "it has format version %llu, and this mixstack reads up to %d "
				 "(upgrade mixstack)",
				 header.version, STORE_FORMAT_VERSION);
	*out = header.summary;

	struct header_check check, expected = check_of(&header, status.st_size);

	return read(fd, &check, sizeof(check)) == sizeof(check) &&
	       memcmp(&check, &expected, sizeof(check)) == 0;
}

static int read_header(const char *path, struct store_summary *out, struct error *err)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return read_header_from(fd, out, err);
}

int store_file_read_seconds(const char *path, struct seconds *out, struct error *err)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct store_summary summary;
	struct index_frame frame;

	scoped_seconds(out);
	*out = (struct seconds){ 0 };
	if (read_header_from(fd, &summary, err) < 0)
		return err->code;
	if (read(fd, &frame, sizeof(frame)) != sizeof(frame) || frame.magic != SECONDS_MAGIC)
		return 0;

	size_t size = MIN(frame.size, seconds_max_bytes());
	SCOPED(free) u8 *bytes = xcalloc(size, 1);
	ssize_t read_size = read(fd, bytes, size);

	if (read_size < 0)
		return error_set(err, -errno, "%m");
	return seconds_decode(bytes, read_size, out, err) < 0 ? error_wrap(err, "it is damaged")
							      : 0;
}

u8 *store_file_read_process_index(const char *path, size_t *size)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct store_summary summary;
	struct index_frame frame;
	struct error ignored;

	if (read_header_from(fd, &summary, &ignored) <= 0 ||
	    read(fd, &frame, sizeof(frame)) != sizeof(frame) || frame.magic != SECONDS_MAGIC ||
	    lseek(fd, frame.size, SEEK_CUR) < 0 ||
	    read(fd, &frame, sizeof(frame)) != sizeof(frame) || frame.magic != PROCESSES_MAGIC ||
	    frame.size > PROCESS_INDEX_MAX_BYTES)
		return NULL;

	SCOPED(free) u8 *packed = xcalloc(frame.size, 1);

	if (read(fd, packed, frame.size) != frame.size)
		return NULL;
	return compression_unpack(packed, frame.size, PROCESS_INDEX_MAX_BYTES, size);
}

int store_file_read_text(const char *path, char **text, size_t *size, struct error *err)
{
	SCOPED(source) struct source *source = NULL;
	struct store_summary summary;
	struct source_window all;
	int is_checked = read_header(path, &summary, err);

	if (is_checked < 0 || source_open(path, &source, err) < 0)
		return err->code;
	if (!is_checked)
		return error_set(err, -EBADMSG, "it is damaged: its header does not match it");
	if (source_fill(source, SIZE_MAX, STORE_MAX_TEXT_BYTES, &all, err) < 0) {
		error_prefix(err, "it is damaged");
		return error_code(err, -EBADMSG);
	}
	*text = xmemdup(all.bytes, all.size);
	*size = all.size;
	return 0;
}

struct reading {
	struct store_summary summary;
	const struct pprof_sink *sink;
};

static struct profile *begin(const struct profile *heading, u64 total, void *context,
			     struct error *err)
{
	const struct reading *reading = context;
	struct store_summary found = summary_of(heading);

	found.value = total;
	if (memcmp(&found, &reading->summary, sizeof(found)) == 0)
		return reading->sink->begin(heading, total, reading->sink->context, err);
	error_set(err, -EBADMSG, "its header does not match it");
	return NULL;
}

static bool keep(struct profile_sample *sample, void *context)
{
	const struct reading *reading = context;

	return reading->sink->keep(sample, reading->sink->context);
}

static bool keep_wait(const struct long_wait *wait, void *context)
{
	const struct pprof_sink *sink = ((const struct reading *)context)->sink;

	return !sink->keep_wait || sink->keep_wait(wait, sink->context);
}

int store_file_read(const char *path, const struct pprof_sink *sink, struct error *err)
{
	SCOPED(source) struct source *source = NULL;
	struct reading reading = { .sink = sink };
	struct source_window all;

	if (read_header(path, &reading.summary, err) < 0 || source_open(path, &source, err) < 0)
		return err->code;
	if (source_fill(source, SIZE_MAX, MAX_PPROF_BYTES, &all, err) == 0 &&
	    pprof_decode_into((const u8 *)all.bytes, all.size,
			      &(struct pprof_sink){ begin, keep, &reading, keep_wait }, err) == 0)
		return 0;
	error_prefix(err, "it is damaged");
	return error_code(err, -EBADMSG);
}

static struct profile *begin_nothing(const struct profile *heading, u64 total, void *scratch,
				     struct error *err)
{
	(void)heading, (void)total, (void)err;
	return scratch;
}

static bool keep_nothing(struct profile_sample *sample, void *context)
{
	(void)sample, (void)context;
	return false;
}

int store_file_read_summary(const char *path, struct store_summary *out, struct error *err)
{
	int is_checked = read_header(path, out, err);

	if (is_checked)
		return MIN(is_checked, 0);

	SCOPED(profile) struct profile *scratch = profile_new(EVENT_OTHER);

	return store_file_read(
		path, &(struct pprof_sink){ begin_nothing, keep_nothing, .context = scratch }, err);
}
