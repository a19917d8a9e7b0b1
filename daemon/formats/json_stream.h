/* Writes JSON a piece at a time, so that a large profile is never one tree in memory. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/alloc.h"
#include "include/types.h"

DEFINE_SCOPED(json, json_t *, json_decref)

static inline json_int_t json_ms(u64 ns)
{
	return (json_int_t)(ns / NS_PER_MS);
}

/* Makes jansson call out_of_memory(). Left alone, it would leave out what it could not allocate. */
void json_require_memory(void);

/*
 * Writes a view's name as a string. That is printable UTF-8 already, so it needs no checks and no
 * copy. With @is_in_html, '<' is escaped too.
 */
void json_stream_name(FILE *out, const char *name, bool is_in_html);

/* NULL for 0. */
static inline json_t *json_number_if_known(unsigned long long number)
{
	return number ? json_integer((json_int_t)number) : NULL;
}

/* Begins the item at @index of an array, on a line of its own. */
static inline void json_stream_next(FILE *out, size_t index)
{
	fputs(index ? ",\n" : "\n", out);
}

/* Writes the item at @index of an array, on a line of its own. Takes @item over. */
static inline void json_stream_item(FILE *out, size_t index, json_t *item)
{
	json_stream_next(out, index);
	json_dumpf(item, out, JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(item);
}

/* Starts an object with the members of @head, which it takes over, and opens the array @key in it.
 */
static inline void json_stream_open(FILE *out, json_t *head, const char *key)
{
	fputc('{', out);
	json_dumpf(head, out, JSON_COMPACT | JSON_EMBED);
	json_decref(head);
	fprintf(out, ",\n\"%s\":[", key);
}
