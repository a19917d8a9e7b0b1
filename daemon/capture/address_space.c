#include "daemon/capture/address_space.h"

#include "common/text.h"

struct address_space *address_space_new(void)
{
	return address_space_get(xcalloc(1, sizeof(struct address_space)));
}

struct address_space *address_space_get(struct address_space *space)
{
	__atomic_add_fetch(&space->references, 1, __ATOMIC_RELAXED);
	return space;
}

static void mapping_clear(const struct mapping *mapping)
{
	file_put(mapping->file);
	free(mapping->lost_name);
}

void address_space_put(struct address_space *space)
{
	if (__atomic_sub_fetch(&space->references, 1, __ATOMIC_ACQ_REL))
		return;
	vec_for_each(mapping, &space->mappings)
		mapping_clear(mapping);
	vec_free(&space->mappings);
	free(space);
}

static struct mapping copy_part(const struct mapping *mapping, u64 begin, u64 end)
{
	return (struct mapping){
		.begin = begin,
		.end = end,
		.bias = mapping->bias,
		.file = mapping->file ? file_get(mapping->file) : NULL,
		.lost_name = mapping->lost_name ? xstrdup(mapping->lost_name) : NULL,
	};
}

static bool is_anonymous(const struct mapping *mapping)
{
	return !mapping->file && !mapping->lost_name;
}

static struct mapping open_mapping(const struct address_space *space, struct files *files,
				   struct target *target, const struct mapped_file *mapped)
{
	struct mapping mapping = { .begin = mapped->begin, .end = mapped->end };
	bool may_open = mapped->inode && space->opened_count < MAX_OPENED_MAPPINGS;
	int fd = -1;

	if (strcmp(mapped->path, "[vdso]") == 0)
		mapping.file = files_open_vdso(files);
	else if (may_open)
		mapping.file = files_recall(files, mapped);
	if (!mapping.file && may_open && (fd = target_open_mapped(target, mapped)) >= 0)
		mapping.file = files_open(files, fd, mapped->path);
	if (mapping.file &&
	    !module_bias(file_module(mapping.file), mapped->begin, mapped->end - mapped->begin,
			 mapped->file_offset, &mapping.bias))
		file_put(MOVE(mapping.file));
	/* JITs also keep their code in files that only memory holds. */
	if (!mapping.file && mapped->inode && !text_starts_with(mapped->path, "/memfd:") &&
	    !text_starts_with(mapped->path, "/dev/zero") &&
	    !text_starts_with(mapped->path, "/anon_hugepage")) {
		mapping.lost_name = module_name_from_path(mapped->path);
		mapping.bias = mapped->begin - mapped->file_offset;
	}
	return mapping;
}

/* A JIT changes the access to its pages all the time, so anonymous neighbours become one. */
static void append(struct address_space *space, struct mapping mapping)
{
	struct mapping *last =
		space->mappings.count ? &space->mappings.items[space->mappings.count - 1] : NULL;

	if (last && last->end == mapping.begin && is_anonymous(last) && is_anonymous(&mapping)) {
		last->end = mapping.end;
	} else if (space->mappings.count < MAX_CODE_MAPPINGS) {
		vec_push(&space->mappings, mapping);
		space->opened_count += mapping.file != NULL;
	} else {
		mapping_clear(&mapping);
	}
}

const struct mapping *address_space_map(struct address_space **space, struct files *files,
					struct target *target, const struct mapped_file *mapped)
{
	struct mapping added = open_mapping(*space, files, target, mapped);
	const struct mapping *there = address_space_find(*space, added.begin);

	if (there && there->end >= added.end && is_anonymous(there) && is_anonymous(&added))
		return NULL;

	struct address_space *next = address_space_new();

	vec_for_each(old, &(*space)->mappings)
		if (old->begin < added.begin)
			append(next, copy_part(old, old->begin, MIN(old->end, added.begin)));
	append(next, added);
	vec_for_each(old, &(*space)->mappings)
		if (old->end > mapped->end)
			append(next, copy_part(old, MAX(old->begin, mapped->end), old->end));
	address_space_put(*space);
	*space = next;
	return address_space_find(next, mapped->begin);
}

struct reading {
	struct address_space *space;
	struct files *files;
	struct target *target;
};

static void read_mapping(const struct mapped_file *mapped, void *context)
{
	struct reading *reading = context;
	size_t count = reading->space->mappings.count;

	/* The listing can repeat itself if mappings change while it is read. */
	if (!count || reading->space->mappings.items[count - 1].end <= mapped->begin)
		append(reading->space,
		       open_mapping(reading->space, reading->files, reading->target, mapped));
}

int address_space_read(struct files *files, struct target *target, struct address_space **out,
		       struct error *err)
{
	struct reading reading = { address_space_new(), files, target };

	if (target_each_code_mapping(target, read_mapping, &reading, err) < 0) {
		address_space_put(reading.space);
		return err->code;
	}
	*out = reading.space;
	return 0;
}

const struct mapping *address_space_find(const struct address_space *space, u64 pc)
{
	const struct mapping *mapping = vec_floor(&space->mappings, begin, pc);

	return mapping && pc < mapping->end ? mapping : NULL;
}

const struct mapping *address_space_find_named(const struct address_space *space, const char *name)
{
	vec_for_each(mapping, &space->mappings)
		if (mapping->file && strcmp(file_module(mapping->file)->name, name) == 0)
			return mapping;
	return NULL;
}

struct code_mapping mapping_for_walker(const struct mapping *mapping, u32 anonymous_table)
{
	struct code_mapping code = {
		mapping->begin, mapping->end, mapping->bias, { TABLE_PENDING, 0 }
	};

	if (!mapping->file)
		code.table.id = mapping->lost_name ? TABLE_FRAME_POINTER : anonymous_table;
	else if (file_is_loaded(mapping->file))
		code.table =
			(struct unwind_table_ref){ file_id(mapping->file),
						   file_module(mapping->file)->table.row_pages };
	return code;
}
