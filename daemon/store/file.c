#include "daemon/store/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <zstd.h>

#include "daemon/formats/compression.h"
#include "daemon/formats/input_limits.h"
#include "daemon/formats/pprof/pprof.h"
#include "daemon/formats/source.h"
#include "daemon/formats/writers.h"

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

void store_file_name(struct store_entry *entry)
{
	u64 start_ms = entry->start_unix_ns / NS_PER_MS;
	u64 end_ms = MAX(entry->end_unix_ns / NS_PER_MS, start_ms + 1);
	time_t seconds = (time_t)(start_ms / 1000);
	char stamp[20];
	struct tm utc;

	strftime(stamp, sizeof(stamp), TIME_FORMAT, gmtime_r(&seconds, &utc));
	snprintf(entry->name, sizeof(entry->name), "%.8s_%s.%03lluZ_%llums_%llu-%llu.pb.zst",
		 event_type(entry->event)->name, stamp, start_ms % 1000, end_ms - start_ms,
		 entry->first, entry->last);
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
	    !event_named(event, &entry->event) || !strptime(stamp, TIME_FORMAT, &utc))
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

u8 *store_file_encode(const struct profile *profile, size_t *size)
{
	SCOPED(view) struct view *view = view_new(profile, &(struct view_options){ 0 });
	struct header header = {
		.magic = ZSTD_MAGIC_SKIPPABLE_START,
		.size = sizeof(header) - offsetof(struct header, signature),
		.signature = SIGNATURE,
		.version = STORE_FORMAT_VERSION,
		.summary = summary_of(profile),
	};
	char *bytes;
	FILE *memory = open_memstream(&bytes, size);

	fwrite(&header, sizeof(header), 1, memory);

	FILE *compressed = compression_open(memory, COMPRESSION_ZSTD);

	pprof_write(compressed, view);
	fclose(compressed);
	fclose(memory);
	return (u8 *)bytes;
}

int store_file_read_summary(const char *path, struct store_summary *out, struct error *err)
{
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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
	return 0;
}

struct reading {
	struct store_summary summary;
	const struct pprof_sink *sink;
};

/* zstd's checksum does not cover the header. */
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

int store_file_read(const char *path, const struct pprof_sink *sink, struct error *err)
{
	SCOPED(source) struct source *source = NULL;
	struct reading reading = { .sink = sink };
	struct source_window all;

	if (store_file_read_summary(path, &reading.summary, err) < 0 ||
	    source_open(path, &source, err) < 0)
		return err->code;
	if (source_fill(source, SIZE_MAX, MAX_PPROF_BYTES, &all, err) == 0 &&
	    pprof_decode_into((const u8 *)all.bytes, all.size,
			      &(struct pprof_sink){ begin, keep, &reading }, err) == 0)
		return 0;
	error_prefix(err, "it is damaged");
	return error_code(err, -EBADMSG);
}
