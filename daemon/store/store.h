/*
 * Reads a store: a folder of immutable files, each of one stretch of time. It takes no
 * lock, so a daemon may write meanwhile. Threads may share one. docs/store.md has the format.
 */
#pragma once

#include "common/vec.h"
#include "daemon/formats/pprof/pprof.h"
#include "daemon/store/seconds.h"

#define STORE_DEFAULT_PATH "/var/lib/mixstack"
#define STORE_NAME_BYTES 112
#define STORE_MAX_FILES 1000000

enum store_kind {
	STORE_PROFILE,
	STORE_READINGS, /* of the parts of JVMs' memory */
	STORE_CENSUS,
	STORE_KIND_COUNT
};

/*
 * What a file's name says. Each window that is closed gets the next number, whatever the clock
 * does. A file stands for all of its event's windows from @first to @last. Files that are not
 * profiles are numbered in the same way, apart from those.
 */
struct store_entry {
	char name[STORE_NAME_BYTES];
	enum store_kind kind;
	enum profile_event event; /* EVENT_OTHER unless it is a profile */
	u64 start_unix_ns, end_unix_ns;
	u64 first, last;
};

typedef VEC(struct store_entry) store_entry_list;

struct store_listing {
	store_entry_list entries;  /* the profiles, in the order of their numbers */
	store_entry_list memory;   /* the other kinds, in the order of theirs */
	store_entry_list replaced; /* by one of those, and not yet removed */
};

/* What a file says in its first bytes. */
struct store_summary {
	u64 value;	 /* of all its samples; how many readings or censuses it has */
	u64 period_ns;	 /* what a value of 1 stands for, in a CPU profile */
	u64 duration_ns; /* of its windows, without the gaps between them */
};

struct store;

int store_open(const char *path, struct store **out, struct error *err);
void store_free(struct store *store);
DEFINE_SCOPED(store, struct store *, store_free)

const char *store_path(const struct store *store);
int store_folder_fd(const struct store *store);

/* Replaces what @listing holds. Zero it to start. */
int store_list(const struct store *store, struct store_listing *listing, struct error *err);

static inline void scoped_store_listing(struct store_listing *listing)
{
	vec_free(&listing->entries);
	vec_free(&listing->memory);
	vec_free(&listing->replaced);
}

/*
 * These fail with -ENOENT if the file was merged or removed since it was listed, -EBADMSG if it is
 * damaged, and -EPROTONOSUPPORT if a later version wrote it.
 */
int store_read(const struct store *store, const struct store_entry *entry,
	       const struct pprof_sink *sink, struct error *err);
/* For the kinds that are not profiles. The caller frees @text, which has no terminator. */
int store_read_text(const struct store *store, const struct store_entry *entry, char **text,
		    size_t *size, struct error *err);
int store_read_summary(const struct store *store, const struct store_entry *entry,
		       struct store_summary *out, struct error *err);
/* Replaces what @out holds. It gets no rows if the file has no times. */
int store_read_seconds(const struct store *store, const struct store_entry *entry,
		       struct seconds *out, struct error *err);
/* Its bytes, for the caller to free. NULL if the file has none, or they can't be read. */
u8 *store_read_process_index(const struct store *store, const struct store_entry *entry,
			     size_t *size);
