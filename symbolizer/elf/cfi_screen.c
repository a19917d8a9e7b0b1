#include "symbolizer/elf/cfi_screen.h"

#include <dwarf.h>

#define LENGTH_BYTES 4
/* The length of the shortest instruction, on any CPU. */
#define MAX_CODE_FACTOR 8
/* In steps. A state is copied whole, and an expression is kept, at many times its size. */
#define STATE_COST 32
#define EXPRESSION_BYTE_COST 64

/* A CIE: what the entries of several functions have in common. */
struct common_entry {
	size_t offset;
	u8 address_encoding, code_factor;
	bool has_data;
};

struct screen {
	u8 *bytes;
	u64 vaddr;
	u64 steps_left;
	VEC(struct common_entry) commons;
	function_entries functions;
};

/* Whether the program in the rest of @in is sound, and the file can still afford it. */
static bool admit_program(struct screen *screen, struct reader *in)
{
	u64 run = STATE_COST, total = 0; /* the steps up to here, and those for all rows so far */
	u32 remembered = 0;

	while (in->at < in->size && !in->failed && total <= screen->steps_left) {
		struct cfi_instruction next = cfi_read_instruction(in);

		remembered +=
			(next.code == DW_CFA_remember_state) - (next.code == DW_CFA_restore_state);
		if (remembered > CFI_MAX_REMEMBERED_STATES)
			return false;
		run += next.code == DW_CFA_remember_state ? STATE_COST : 1;
		total += next.expression_bytes * EXPRESSION_BYTE_COST + (next.ends_row ? run : 0);
	}
	if (in->failed || total + run > screen->steps_left)
		return false;
	screen->steps_left -= total + run;
	return true;
}

/* One of those that eh_frame_read_address() knows. */
static u8 read_encoding(struct reader *in)
{
	u8 encoding = reader_uint(in, 1), form = encoding & 0x0f;

	in->failed |= (encoding & 0x70) > DW_EH_PE_pcrel ||
		      (form != DW_EH_PE_absptr && (form & ~DW_EH_PE_signed) != DW_EH_PE_udata4 &&
		       (form & ~DW_EH_PE_signed) != DW_EH_PE_udata8);
	return encoding;
}

static bool read_augmentation(struct reader *in, const char *letters, struct common_entry *common)
{
	u64 size = cfi_read_leb(in);
	size_t start = in->at;

	for (; *letters && !in->failed; letters++) {
		if (*letters == 'R')
			common->address_encoding = read_encoding(in);
		else if (*letters == 'P')
			eh_frame_read_address(in, read_encoding(in), 0);
		else if (*letters == 'L')
			reader_take(in, 1);
		else if (*letters != 'S')
			return false;
	}
	return in->at - start == size && !(common->address_encoding & DW_EH_PE_indirect);
}

static bool admit_common(struct screen *screen, struct reader *in, size_t offset)
{
	u8 version = reader_uint(in, 1);
	const char *letters = (const char *)in->bytes + in->at;

	if (!reader_take(in, strnlen(letters, in->size - in->at) + 1) ||
	    (version != 1 && version != 3) || screen->commons.count == CFI_MAX_COMMON_ENTRIES)
		return false;

	u64 code_factor = cfi_read_leb(in);
	struct common_entry common = { offset, .code_factor = code_factor, .has_data = *letters };

	/* The data factor, and the return address's column, which versions spell alike if small. */
	cfi_read_leb(in);
	if (code_factor > MAX_CODE_FACTOR || reader_uint(in, 1) >= 0x80 ||
	    (*letters && (*letters != 'z' || !read_augmentation(in, letters + 1, &common))) ||
	    !admit_program(screen, in))
		return false;
	vec_push(&screen->commons, common);
	return true;
}

static bool admit_function(struct screen *screen, struct reader *in, size_t offset,
			   size_t common_offset)
{
	const struct common_entry *common = vec_floor(&screen->commons, offset, common_offset);

	if (!common || common->offset != common_offset ||
	    screen->functions.count == UNWIND_MAX_ROWS)
		return false;

	u64 begin = eh_frame_read_address(in, common->address_encoding, screen->vaddr);
	u64 size = eh_frame_read_address(in, common->address_encoding & 0x0f, 0);

	if (common->has_data)
		reader_take(in, cfi_read_leb(in));

	size_t program = in->at;

	if (!size || begin >= UINT32_MAX || size >= UINT32_MAX - begin ||
	    !admit_program(screen, in))
		return false;
	vec_push(&screen->functions, { { begin, begin + size },
				       offset,
				       common_offset,
				       program,
				       in->size,
				       common->code_factor });
	return true;
}

/* It then reads as a CIE of an unknown version, which libdw steps over. */
static void blank(const struct screen *screen, size_t offset)
{
	u32 length;

	memcpy(&length, screen->bytes + offset, LENGTH_BYTES);
	memset(screen->bytes + offset + LENGTH_BYTES, 0, length);
}

static size_t screen_entries(struct screen *screen, size_t size)
{
	struct reader all = reader_of(screen->bytes, size);

	for (size_t offset = 0;; offset = all.at) {
		u64 length = reader_uint(&all, LENGTH_BYTES);

		if (length < 2 * sizeof(u32) || !reader_take(&all, length))
			return offset;

		struct reader in = reader_of(all.bytes, all.at);
		u64 back = reader_uint_at(&in, offset + LENGTH_BYTES, sizeof(u32));

		if (!(back ? admit_function(screen, &in, offset, offset + LENGTH_BYTES - back)
			   : admit_common(screen, &in, offset)))
			blank(screen, offset);
	}
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_entry *a = left, *b = right;

	return COMPARE(a->range.begin, b->range.begin) ?: COMPARE(a->offset, b->offset);
}

size_t cfi_screen(u8 *bytes, size_t size, u64 vaddr, function_entries *functions)
{
	struct screen screen = { .bytes = bytes, .vaddr = vaddr, .steps_left = CFI_MAX_STEPS };
	u32 covered = 0;

	size = screen_entries(&screen, size);
	vec_sort(&screen.functions, compare_functions);
	/* Of two that overlap, libdw could run the dearer one for both. */
	vec_for_each(function, &screen.functions) {
		if (function->range.begin < covered) {
			blank(&screen, function->offset);
			continue;
		}
		vec_push(functions, *function);
		covered = function->range.end;
	}
	vec_free(&screen.commons);
	vec_free(&screen.functions);
	return size;
}
