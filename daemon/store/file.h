/* One file of a store: its name, and its bytes. */
#pragma once

#include "daemon/store/store.h"

#define STORE_FORMAT_VERSION 1
#define STORE_MAX_TEXT_BYTES (16 << 20)

/* As in a file's name, and as `query -e` takes it. NULL for a profile, whose event names it. */
const char *store_kind_name(enum store_kind kind);
/* STORE_PROFILE for any other @name. */
enum store_kind store_kind_named(const char *name);

/* Fills in the name from the other fields, whose times it rounds to what a name can hold. */
void store_file_name(struct store_entry *entry);
/* False if @name is not that of a store's file. */
bool store_file_parse_name(const char *name, struct store_entry *entry);

/* The caller frees it. @seconds has the recorded time, and gets the rest from @profile. */
u8 *store_file_encode(const struct profile *profile, struct seconds *seconds, size_t *size);
/* The same for a kind that is not a profile. */
u8 *store_file_encode_text(const char *text, size_t text_size, u64 value, size_t *size);
/* Gives only what the header's checksum, or else the rest of the file, bears out. */
int store_file_read_summary(const char *path, struct store_summary *out, struct error *err);
int store_file_read_seconds(const char *path, struct seconds *out, struct error *err);
u8 *store_file_read_process_index(const char *path, size_t *size);
int store_file_read_text(const char *path, char **text, size_t *size, struct error *err);
int store_file_read(const char *path, const struct pprof_sink *sink, struct error *err);
