/* A typed array that grows. Zero it to start; pointers into it last until the next push. */
#pragma once

#include "common/alloc.h"

#define VEC(type)                       \
	struct {                        \
		typeof(type) *items;    \
		size_t count, capacity; \
	}

#define vec_push(vec, ...)                                                           \
	do {                                                                         \
		if ((vec)->count == (vec)->capacity) {                               \
			(vec)->capacity = (vec)->capacity * 2 + 8;                   \
			(vec)->items = xreallocarray((vec)->items, (vec)->capacity,  \
						     sizeof(typeof(*(vec)->items))); \
		}                                                                    \
		typeof(*(vec)->items) item_ = __VA_ARGS__;                           \
		(vec)->items[(vec)->count++] = item_;                                \
	} while (0)

#define vec_for_each(item, vec)                                                                \
	for (__auto_type(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; \
	     (item)++)

#define vec_sort(vec, compare)                                                                     \
	do {                                                                                       \
		if ((vec)->count)                                                                  \
			qsort((vec)->items, (vec)->count, sizeof(typeof(*(vec)->items)), compare); \
	} while (0)

#define vec_free(vec)                               \
	do {                                        \
		free((vec)->items);                 \
		(vec)->items = NULL;                \
		(vec)->count = (vec)->capacity = 0; \
	} while (0)

/* In a @vec sorted by @field, the last item whose @field is at most @key, or NULL. */
#define vec_floor(vec, field, key)                                  \
	({                                                          \
		size_t low_ = 0, high_ = (vec)->count;              \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->items[middle_].field <= (key))   \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_ ? &(vec)->items[low_ - 1] : NULL;              \
	})

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
