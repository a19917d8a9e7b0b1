#pragma once

#include <stddef.h>

/* As qsort(), but stable, and in linear time if few items come after a greater one. */
void sort_nearly_sorted(void *items, size_t count, size_t size,
			int (*compare)(const void *, const void *));

#define vec_sort_nearly_sorted(vec, compare) \
	sort_nearly_sorted((vec)->items, (vec)->count, sizeof(typeof(*(vec)->items)), compare)
