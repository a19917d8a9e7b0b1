#include "common/sort.h"

#include <stdbool.h>
#include <string.h>

#include "common/vec.h"

typedef int compare_items(const void *, const void *);

/* Equal items keep the order of their addresses. */
static int compare_through(const void *left, const void *right, void *context)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;

	return (*(compare_items **)context)(a, b) ?: COMPARE(a, b);
}

/* The items that come late are set aside, sorted, and merged back in from the end. */
void sort_nearly_sorted(void *items, size_t count, size_t size, compare_items *compare)
{
	SCOPED(free) char *late = xreallocarray(NULL, count, size);
	size_t kept = 0, late_count = 0;
	char *all = items;

	for (size_t i = 0; i < count; i++) {
		bool is_late = kept && compare(all + i * size, all + (kept - 1) * size) < 0;

		memmove(is_late ? late + late_count++ * size : all + kept++ * size, all + i * size,
			size);
	}

	SCOPED(free) const char **order = xcalloc(late_count, sizeof(*order));

	for (size_t i = 0; i < late_count; i++)
		order[i] = late + i * size;
	qsort_r(order, late_count, sizeof(*order), compare_through, &compare);
	while (late_count) {
		char *to = all + (kept + late_count - 1) * size;
		bool takes_kept =
			kept && compare(all + (kept - 1) * size, order[late_count - 1]) > 0;

		memcpy(to, takes_kept ? all + --kept * size : order[--late_count], size);
	}
}
