#include "daemon/store/name_tally.h"

void name_tally_clear(struct name_tally *tally)
{
	vec_for_each(tallied, &tally->names)
		free(tallied->name);
	vec_free(&tally->names);
	id_table_free(&tally->table);
}

u32 name_tally_add(struct name_tally *tally, const char *name, double weight)
{
	if (!*name)
		return ID_NONE;

	u32 hash = id_hash(name, strlen(name));
	u32 found = id_table_find(&tally->table, hash, id,
				  strcmp(tally->names.items[id].name, name) == 0);

	if (found == ID_NONE && tally->names.count < NAME_TALLY_MAX_NAMES) {
		found = tally->names.count;
		id_table_add(&tally->table, hash, found);
		vec_push(&tally->names, { xstrdup(name), .id = found });
	}
	if (found != ID_NONE)
		tally->names.items[found].weight += weight;
	return found;
}

static int by_weight(const void *left, const void *right)
{
	const struct tallied_name *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

void name_tally_rank(struct name_tally *tally)
{
	vec_sort(&tally->names, by_weight);
}
