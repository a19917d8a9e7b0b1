#include "symbolizer/elf/bare_code.h"

#include "symbolizer/x86/flow.h"

/* One stretch of code without unwind information. */
struct stretch {
	struct bare_code *bare;
	struct code code;
	struct flow_search search;
	u8 *is_entry;

	/* The function that is being followed, and the rules found in it so far. */
	u64 entry;
	VEC(struct found_rule {
		u64 address;
		struct unwind_rule rule;
	})
	found;
	struct machine at_switch; /* at an indirect jump within its frame */
	bool has_switch;
	bool is_unbalanced;
};

static void add_section(struct bare_code *bare, u64 vaddr, u64 size)
{
	size_t at = bare->section_count;

	if (at == ARRAY_SIZE(bare->sections) || vaddr > UINT32_MAX || size > UINT32_MAX - vaddr)
		return;
	for (; at && bare->sections[at - 1].begin > vaddr; at--)
		bare->sections[at] = bare->sections[at - 1];
	bare->sections[at] = (struct code_range){ vaddr, vaddr + size };
	bare->section_count++;
}

void bare_code_init(struct bare_code *bare, const struct elf_file *file,
		    const struct symtab *symbols, struct unwind_table *table)
{
	GElf_Shdr header;

	*bare = (struct bare_code){ .file = file, .symbols = symbols, .table = table };
	/* Go keeps frame pointers, and switches stacks in ways that instructions don't show. */
	if (!elf_file_section(file, ".go.buildinfo", 0, &header))
		bare->budget_bytes = BARE_CODE_MAX_TOTAL_BYTES;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			add_section(bare, header.sh_addr, header.sh_size);
	if (bare->section_count)
		return;
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			add_section(bare, segment->p_vaddr, segment->p_filesz);
}

static void mark_entry(struct stretch *stretch, u64 address)
{
	if (code_holds(&stretch->code, address))
		stretch->is_entry[address - stretch->code.address] = true;
}

/* A function begins at a symbol, and wherever code calls or takes an address. */
static void mark_entries(struct stretch *stretch)
{
	const struct code *code = &stretch->code;
	const struct symtab *symbols = stretch->bare->symbols;
	const struct symbol *symbol =
		vec_floor(&symbols->functions, vaddr, code->address + code->size);

	for (size_t i = symbol ? symbol - symbols->functions.items + 1 : 0;
	     i && symbols->functions.items[i - 1].vaddr >= code->address; i--)
		mark_entry(stretch, symbols->functions.items[i - 1].vaddr);
	mark_entry(stretch, stretch->bare->file->header.e_entry);
	for (u64 address = code->address; code_holds(code, address);) {
		struct instruction step = machine_step(NULL, code, address);

		address += step.length;
		if (step.target && (step.flow == FLOW_CALL || step.flow == FLOW_NEXT))
			mark_entry(stretch, step.target);
	}
}

static struct unwind_rule rule_at(const struct stretch *stretch, const struct machine *machine)
{
	struct value cfa = value_plus(machine_first_register(X86_SP), 8);
	struct unwind_rule rule = flow_rule_since_entry(machine, cfa);

	/* A thread's entry clears rbp without saving it. */
	if (stretch->entry == stretch->bare->file->header.e_entry ||
	    (!rule.bp.how && machine_is_zero(machine->registers[X86_BP])))
		return (struct unwind_rule){ .kind = RULE_ROOT };
	/* A frame pointer holds on every path; the stack pointer may differ from one to the next.
	 */
	if (rule.kind == RULE_VALUES && rule.cfa.base == X86_SP &&
	    machine_same(machine->registers[X86_BP], value_plus(cfa, -16)))
		rule.cfa = unwind_sum(X86_BP, 16);
	return rule;
}

static bool note_rule(struct flow_search *search, u64 address, const struct machine *machine)
{
	struct stretch *stretch = search->context;

	/* This is a tail call, or follows a call that never returns. */
	if (address != stretch->entry && stretch->is_entry[address - stretch->code.address])
		return false;
	vec_push(&stretch->found, { address, rule_at(stretch, machine) });
	return true;
}

static void note_exit(struct flow_search *search, const struct instruction *step,
		      struct machine *machine)
{
	struct stretch *stretch = search->context;
	bool has_frame = !machine_same(machine->registers[X86_SP], machine_first_register(X86_SP));

	stretch->is_unbalanced |= step->flow == FLOW_RETURN && has_frame;
	if (step->flow == FLOW_INDIRECT_JUMP && has_frame) {
		stretch->at_switch = *machine;
		stretch->has_switch = true;
	}
}

/* Code that no branch names is a case of the last function's switch, if its returns agree. */
static bool follow_case(struct stretch *stretch, u64 address)
{
	struct machine machine = stretch->at_switch;

	stretch->is_unbalanced = false;
	flow_follow(&stretch->search, address, &machine);
	if (!stretch->is_unbalanced)
		return true;
	vec_for_each(found, &stretch->found)
		stretch->search.is_visited[found->address - stretch->code.address] = 0;
	stretch->found.count = 0;
	return false;
}

static void follow_function(struct stretch *stretch, u64 address)
{
	struct unwind_table *table = stretch->bare->table;
	struct code_range *last =
		table->functions.count ? &table->functions.items[table->functions.count - 1] : NULL;
	struct machine machine;

	if (last && last->end > address)
		last->end = address;
	vec_push(&table->functions, { address, stretch->code.address + stretch->code.size });
	stretch->entry = address;
	stretch->has_switch = false;
	flow_enter_function(&machine);
	flow_follow(&stretch->search, address, &machine);
}

static bool code_is(const struct code *code, u64 address, const char *bytes, size_t size)
{
	size_t at = address - code->address;

	return code->size - at >= size && memcmp(code->bytes + at, bytes, size) == 0;
}

static void add_rules_from(struct stretch *stretch, u64 address)
{
	static const char sigreturn[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
	const struct code *code = &stretch->code;
	bool is_entry = stretch->is_entry[address - code->address];
	enum unwind_kind kind = RULE_VALUES;

	stretch->found.count = 0;
	if (is_entry || !stretch->has_switch || !follow_case(stretch, address))
		follow_function(stretch, address);
	/* glibc ends clone's information before the system call, where it parts for the child. */
	if (address == code->address && code_is(code, address, "\x0f\x05", 2))
		kind = RULE_CLONE;
	if (code_is(code, address, sigreturn, sizeof(sigreturn) - 1)) {
		/* A handler returns here, and a return address is looked up one byte earlier. */
		unwind_table_add_kind(stretch->bare->table, address - 1, RULE_SIGNAL);
		stretch->found.count = MIN(stretch->found.count, 2);
		kind = RULE_SIGNAL;
	}
	vec_for_each(found, &stretch->found) {
		if (found->rule.kind == RULE_VALUES)
			found->rule.kind = kind;
		unwind_table_add(stretch->bare->table, found->address, &found->rule);
	}
}

static void add_stretch(struct bare_code *bare, u32 begin, u32 size)
{
	SCOPED(free) u8 *bytes = xcalloc(3, size);
	struct stretch stretch = {
		.bare = bare,
		.code = { bytes, begin, elf_file_read(bare->file, begin, bytes, size) },
		.is_entry = bytes + size,
	};

	stretch.search = (struct flow_search){
		.code = &stretch.code,
		.is_visited = bytes + 2ULL * size,
		.budget = 2ULL * size,
		.before = note_rule,
		.on_exit = note_exit,
		.context = &stretch,
	};
	mark_entries(&stretch);
	for (size_t at = 0; at < stretch.code.size;) {
		if (stretch.search.is_visited[at]) {
			at += stretch.search.is_visited[at];
			continue;
		}

		struct instruction step = machine_step(NULL, &stretch.code, begin + at);
		bool is_filler = step.flow == FLOW_PADDING || step.flow == FLOW_STOP || !bytes[at];

		if (stretch.is_entry[at] || !is_filler)
			add_rules_from(&stretch, begin + at);
		at += bytes[at] ? step.length : 1;
	}
	vec_free(&stretch.found);
}

void bare_code_add(struct bare_code *bare, u32 begin, u32 end)
{
	/* Most gaps only align the next function, and are not worth reading. */
	if (end - begin < 16 && end % 16 == 0)
		return;
	for (size_t i = 0; i < bare->section_count; i++) {
		u32 from = MAX(begin, bare->sections[i].begin),
		    to = MIN(end, bare->sections[i].end);

		if (from >= to)
			continue;
		if (to - from > MIN(bare->budget_bytes, BARE_CODE_MAX_STRETCH_BYTES)) {
			unwind_table_add_kind(bare->table, from, RULE_FRAME_POINTER);
			continue;
		}
		unwind_table_add_kind(bare->table, from, RULE_NONE);
		bare->budget_bytes -= to - from;
		add_stretch(bare, from, to - from);
	}
}
