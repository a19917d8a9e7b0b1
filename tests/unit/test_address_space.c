#include <sys/auxv.h>

#include "daemon/capture/address_space.h"
#include "tests/unit/support/fixture.h"
#include "tests/unit/support/unit.h"

static struct workers *workers;
static struct files *files;
static struct target self;

DEFINE_SCOPED(space, struct address_space *, address_space_put)

/* With a path, it is a file that can't be opened. */
static void map(struct address_space **space, u64 begin, u64 end, const char *path)
{
	struct mapped_file mapped = {
		.begin = begin, .end = end, .inode = path[0] ? ~0ULL : 0, .path = path
	};

	address_space_map(space, files, &self, &mapped);
}

static const char *layout_of(const struct address_space *space)
{
	static char text[256];
	char *end = text;

	*end = 0;
	vec_for_each(mapping, &space->mappings)
		end += sprintf(end, "%s%llx-%llx:%s", end == text ? "" : " ", mapping->begin,
			       mapping->end, mapping->lost_name ?: "");
	return text;
}

TEST(new_mapping_replaces_just_what_it_covers)
{
	static const struct {
		const char *what;
		u64 begin, end;
		const char *want;
	} cases[] = {
		{ "before", 0x10, 0x20, "10-20:new 20-50:a 60-80:b" },
		{ "between", 0x50, 0x60, "20-50:a 50-60:new 60-80:b" },
		{ "the same place", 0x20, 0x50, "20-50:new 60-80:b" },
		{ "inside", 0x30, 0x40, "20-30:a 30-40:new 40-50:a 60-80:b" },
		{ "parts of two", 0x40, 0x70, "20-40:a 40-70:new 70-80:b" },
		{ "all", 0x10, 0x90, "10-90:new" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(space) struct address_space *space = address_space_new();

		map(&space, 0x60, 0x80, "/gone/b (deleted)");
		map(&space, 0x20, 0x50, "/gone/a");
		map(&space, cases[i].begin, cases[i].end, "/gone/new");
		expect_text(cases[i].what, layout_of(space), cases[i].want);
	}
}

TEST(split_mapping_keeps_its_offsets)
{
	SCOPED(space) struct address_space *space = address_space_new();

	map(&space, 0x20, 0x50, "/gone/a");
	map(&space, 0x30, 0x40, "");
	assert_int_equal(0x48 - address_space_find(space, 0x48)->bias, 0x28);
	assert_null(address_space_find(space, 0x1f));
	assert_null(address_space_find(space, 0x50));
}

TEST(anonymous_neighbours_become_one)
{
	SCOPED(space) struct address_space *space = address_space_new();

	map(&space, 0x10, 0x20, "");
	map(&space, 0x30, 0x40, "/memfd:jit (deleted)");
	assert_string_equal(layout_of(space), "10-20: 30-40:");
	map(&space, 0x20, 0x30, "");
	map(&space, 0x18, 0x28, "");
	assert_string_equal(layout_of(space), "10-40:");
}

TEST(shared_space_never_changes)
{
	SCOPED(space) struct address_space *space = address_space_new();

	map(&space, 0x20, 0x50, "/gone/old");

	SCOPED(space) struct address_space *earlier = address_space_get(space);

	map(&space, 0x20, 0x50, "/gone/new");
	assert_string_equal(layout_of(earlier), "20-50:old");
	assert_string_equal(layout_of(space), "20-50:new");
}

TEST(own_mappings_are_as_the_loader_made_them)
{
	u64 pc = (u64)fixture_address("shape_outer");
	SCOPED(space) struct address_space *space = NULL;
	struct error err;

	assert_int_equal(address_space_read(files, &self, &space, &err), 0);

	const struct mapping *mapping = address_space_find(space, pc);

	assert_ptr_equal(address_space_find_named(space, FIXTURE), mapping);
	assert_int_equal(pc - mapping->bias, fixture_vaddr("shape_outer"));
	assert_int_equal(address_space_find_named(space, "linux-vdso.so.1")->bias,
			 getauxval(AT_SYSINFO_EHDR));
	assert_null(address_space_find(space, (u64)&err));

	assert_int_equal(mapping_for_walker(mapping, TABLE_OPAQUE).table.id, TABLE_PENDING);
	file_load(mapping->file, NULL);
	assert_true(workers_drain(workers, 60 * NS_PER_S));
	assert_int_equal(mapping_for_walker(mapping, TABLE_OPAQUE).table.id,
			 file_id(mapping->file));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_mapping_replaces_just_what_it_covers),
		cmocka_unit_test(split_mapping_keeps_its_offsets),
		cmocka_unit_test(anonymous_neighbours_become_one),
		cmocka_unit_test(shared_space_never_changes),
		cmocka_unit_test(own_mappings_are_as_the_loader_made_them),
	};

	workers = workers_new();
	files = files_new(workers, -1);
	target_init(&self, getpid());
	return cmocka_run_group_tests_name("address space", tests, NULL, NULL);
}
