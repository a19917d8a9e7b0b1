/* Weighs names, to tell which are the busiest. Zero it to start. */
#pragma once

#include "common/id_table.h"
#include "common/vec.h"

#define NAME_TALLY_MAX_NAMES 4096

struct tallied_name {
	char *name;
	double weight;
	u32 id; /* how many came before it */
};

struct name_tally {
	VEC(struct tallied_name) names;
	struct id_table table;
};

void name_tally_clear(struct name_tally *tally);
/* Returns the name's id, or ID_NONE if it is empty, or is new and there is no room for it. */
u32 name_tally_add(struct name_tally *tally, const char *name, double weight);
/* Puts the heaviest first. Nothing may be added afterwards. */
void name_tally_rank(struct name_tally *tally);
