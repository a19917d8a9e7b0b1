/* One file of a store: its name, and its bytes. */
#pragma once

#include "daemon/store/store.h"

#define STORE_FORMAT_VERSION 1

/* Fills in the name from the other fields, whose times it rounds to what a name can hold. */
void store_file_name(struct store_entry *entry);
/* False if @name is not that of a store's file. */
bool store_file_parse_name(const char *name, struct store_entry *entry);

/* The caller frees it. */
u8 *store_file_encode(const struct profile *profile, size_t *size);
int store_file_read_summary(const char *path, struct store_summary *out, struct error *err);
int store_file_read(const char *path, const struct pprof_sink *sink, struct error *err);
