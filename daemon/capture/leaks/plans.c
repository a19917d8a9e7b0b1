#include "daemon/capture/leaks/plans.h"

#include "common/hash.h"
#include "common/lock.h"
#include "common/log.h"
#include "common/text.h"
#include "symbolizer/x86/probe_place.h"

struct site {
	char *name;
	const char *allocator;
};

struct known_plan {
	u64 key; /* the file's id, and whether returns are kept */
	struct plan *plan;
	UT_hash_handle hh;
};

struct plans {
	const struct capture_options *options;
	struct collector *collector;

	pthread_mutex_t lock;
	struct known_plan *known;
	bool pair_is_found[MAX_PAIRS];
	u32 site_count;
	struct site sites[MAX_PROBE_SITES]; /* the first stands for none */
};

struct draft {
	struct plans *plans;
	const struct module *module;
	entry_list entries;
	bool keep_returns;
	struct probe_exits exits;
	struct plan *plan;
};

struct plans *plans_new(const struct capture_options *options, struct collector *collector)
{
	struct plans *plans = xcalloc(1, sizeof(*plans));

	plans->options = options;
	plans->collector = collector;
	pthread_mutex_init(&plans->lock, NULL);
	plans->sites[plans->site_count++].name = xstrdup("?");
	return plans;
}

/* The first of as many sites as there are entries, or 0 if there is no room. */
static u32 add_sites(const struct draft *draft)
{
	struct plans *plans = draft->plans;
	LOCKED(&plans->lock);
	u32 first = plans->site_count;
	char name[MAX_NAME_BYTES];

	if (first + draft->entries.count > MAX_PROBE_SITES)
		return 0;
	vec_for_each(entry, &draft->entries) {
		demangle(symtab_name(&draft->module->symbols, entry->symbol), name);
		plans->sites[plans->site_count++] =
			(struct site){ xstrdup(name), entry->allocator };
		if (entry->pair)
			plans->pair_is_found[entry->pair - 1] = true;
	}
	return first;
}

static void add_point(struct draft *draft, enum probe_group group, u32 vaddr,
		      union probe_cookie cookie, enum trap trap)
{
	struct uprobe_point point = { .cookie = cookie };

	point.cookie.trap = trap;
	point.cookie.is_exit = draft->plan->groups[group].is_exit;
	if (module_file_offset(draft->module, vaddr, &point.file_offset))
		vec_push(&draft->plan->groups[group].points, point);
}

static bool gets_return_probe(const struct draft *draft, const struct entry_point *entry)
{
	return entry->shape.allocates && !entry->may_unwind && !draft->keep_returns;
}

static bool has_return_probe(u32 vaddr, const void *context)
{
	const struct draft *draft = context;

	vec_for_each(entry, &draft->entries)
		if (entry->symbol->vaddr == vaddr && gets_return_probe(draft, entry))
			return true;
	return false;
}

static void add_ret_instructions(struct draft *draft, const struct entry_point *entry,
				 union probe_cookie cookie)
{
	size_t first = draft->exits.returns.count;

	draft->exits.is_partial = false;
	probe_place_exits(draft->module, entry->symbol, &draft->exits);
	for (size_t i = first; i < draft->exits.returns.count; i++) {
		const struct probe_place *place = &draft->exits.returns.items[i];

		cookie.result_is_argument = place->result_is_argument;
		add_point(draft, GROUP_RET_INSTRUCTIONS, place->vaddr, cookie,
			  place->is_emulated ? TRAP_EMULATED : TRAP_STEPPED);
	}
	if (draft->exits.is_partial)
		collector_warn(draft->plans->collector,
			       "%s in %s can end in code that is not probed, so some of its blocks "
			       "may be missing",
			       plans_site_name(draft->plans, cookie.site), draft->module->name);
}

static u32 count_arguments(struct call_shape shape)
{
	if (shape.kind >= CALL_MMAP && shape.kind <= CALL_MUNMAP)
		return shape.kind == CALL_MUNMAP ? 2 : 4;
	return MAX(MAX(shape.size, shape.count), MAX(shape.old, shape.out));
}

static void add_entry(struct draft *draft, const struct entry_point *entry, u32 site)
{
	union probe_cookie cookie = { .shape = entry->shape,
				      .site = site,
				      .pair = entry->pair,
				      .has_return_probe = gets_return_probe(draft, entry),
				      .is_innermost = entry->is_innermost };
	struct probe_place place =
		probe_place_entry(draft->module, entry->symbol, count_arguments(entry->shape),
				  entry->shape.allocates);

	log_debug("%s in %s is probed at +%u, %s", plans_site_name(draft->plans, site),
		  draft->module->name, place.vaddr - entry->symbol->vaddr,
		  place.is_emulated ? "emulated" : "stepped");
	add_point(draft, entry->shape.old ? GROUP_FREES : GROUP_ALLOCATIONS, place.vaddr, cookie,
		  place.is_emulated ? TRAP_EMULATED : TRAP_STEPPED);
	if (cookie.has_return_probe)
		add_point(draft, GROUP_RETURN_PROBES, place.vaddr, cookie, TRAP_RETURN);
	else if (entry->shape.allocates)
		add_ret_instructions(draft, entry, cookie);
	if (!entry->pair)
		draft->plan->allocator = draft->plan->allocator ?: entry->allocator;
}

static struct plan *make_plan(struct plans *plans, const struct module *module, bool keep_returns)
{
	struct draft draft = { plans, module, .keep_returns = keep_returns,
			       .exits = { has_return_probe, &draft } };

	allocator_find(module, &draft.entries);
	for (size_t i = 0; i < plans->options->pairs.count; i++)
		allocator_find_pair(module, &plans->options->pairs.items[i], i + 1, &draft.entries);

	u32 site = draft.entries.count ? add_sites(&draft) : 0;

	if (site) {
		draft.plan = xcalloc(1, sizeof(*draft.plan));
		draft.plan->groups[GROUP_RETURN_PROBES].is_exit = true;
		draft.plan->groups[GROUP_RETURN_PROBES].uses_return_probes = true;
		draft.plan->groups[GROUP_RET_INSTRUCTIONS].is_exit = true;
		vec_for_each(entry, &draft.entries)
			add_entry(&draft, entry, site++);
	} else if (draft.entries.count) {
		collector_warn(plans->collector, "%s is not traced: the limit is %s functions",
			       module->name, text_count(MAX_PROBE_SITES).text);
	}
	vec_free(&draft.entries);
	vec_free(&draft.exits.returns);
	return draft.plan;
}

static struct known_plan *recall(struct plans *plans, u64 key, struct known_plan *fresh)
{
	LOCKED(&plans->lock);
	struct known_plan *known;

	HASH_FIND(hh, plans->known, &key, sizeof(key), known);
	if (!known && fresh)
		HASH_ADD(hh, plans->known, key, sizeof(key), fresh);
	return known ?: fresh;
}

const struct plan *plans_get(struct plans *plans, const struct file *file, bool keep_returns)
{
	u64 key = (u64)file_id(file) << 1 | keep_returns;
	const struct known_plan *known = recall(plans, key, NULL);

	if (known)
		return known->plan;

	/* Reading the file may block, so it is done outside the lock, and now and then twice. */
	struct known_plan *fresh = xcalloc(1, sizeof(*fresh));

	fresh->key = key;
	fresh->plan = make_plan(plans, file_module(file), keep_returns);
	known = recall(plans, key, fresh);
	if (known != fresh)
		free(fresh);
	return known->plan;
}

const char *plans_site_name(const struct plans *plans, u32 site)
{
	return plans->sites[site % MAX_PROBE_SITES].name ?: "?";
}

bool plans_frame_is_allocators(struct plans *plans, const struct named_frame *frame)
{
	LOCKED(&plans->lock);

	for (const struct site *site = plans->sites; site < plans->sites + plans->site_count;
	     site++) {
		if (!site->allocator)
			continue;
		if (strcmp(frame->name, site->name) == 0 ||
		    (text_ends_with(site->allocator, "malloc") &&
		     strstr(basename(frame->file), site->allocator)))
			return true;
	}
	return false;
}

void plans_name_used(struct plans *plans, const u32 *site_hits, char *out, size_t size)
{
	LOCKED(&plans->lock);
	VEC(const char *) named = { 0 };

	*out = 0;
	for (u32 i = 0; i < plans->site_count; i++) {
		const char *allocator = plans->sites[i].allocator;
		bool is_new = allocator && site_hits[i];

		vec_for_each(known, &named)
			is_new = is_new && strcmp(*known, allocator) != 0;
		if (!is_new)
			continue;
		snprintf(out + strlen(out), size - strlen(out), "%s%s", *out ? ", " : "",
			 allocator);
		vec_push(&named, allocator);
	}
	vec_free(&named);
}

const struct pair *plans_missing_pair(struct plans *plans)
{
	LOCKED(&plans->lock);

	for (size_t i = 0; i < plans->options->pairs.count; i++)
		if (!plans->pair_is_found[i])
			return &plans->options->pairs.items[i];
	return NULL;
}
