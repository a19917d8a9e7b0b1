#include <stdlib.h>

#include "common/sort.h"
#include "common/vec.h"
#include "tests/unit/support/unit.h"

struct item {
	int key, place;
};

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct item *)a)->key, ((const struct item *)b)->key);
}

static int compare_keys_and_places(const void *a, const void *b)
{
	return compare_keys(a, b)
		       ?: COMPARE(((const struct item *)a)->place, ((const struct item *)b)->place);
}

TEST(any_order_is_sorted_and_equal_items_keep_theirs)
{
	unsigned int seed = 1;

	for (int count = 0; count < 200; count++) {
		struct item got[200], want[200];
		int disorder = 1 + count % 40;

		for (int i = 0; i < count; i++)
			got[i] = want[i] = (struct item){ i / 4 + rand_r(&seed) % disorder, i };
		sort_nearly_sorted(got, count, sizeof(*got), compare_keys);
		qsort(want, count, sizeof(*want), compare_keys_and_places);
		if (memcmp(got, want, count * sizeof(*got)) != 0)
			fail_msg("%d items", count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_order_is_sorted_and_equal_items_keep_theirs),
	};

	return cmocka_run_group_tests_name("sort", tests, NULL, NULL);
}
