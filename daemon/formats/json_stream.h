/* Writes JSON a piece at a time, so that a large profile is never one tree in memory. */
#pragma once

#include <jansson.h>

#include "common/alloc.h"

DEFINE_SCOPED(json, json_t *, json_decref)

/* Writes the item at @index of an array, on a line of its own. Takes @item over. */
static inline void json_stream_item(FILE *out, size_t index, json_t *item)
{
	fputs(index ? ",\n" : "\n", out);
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
