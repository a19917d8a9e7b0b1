/*
 * A flame graph in one file: the page in page/, with its style, script and data set in.
 *
 * The data is a JSON object with the heading and the names, and a string of numbers with the
 * stacks, in the view's order. A stack is: how many frames it shares with the one before, how many
 * follow, those frames (name * kinds + kind), its value and its count. So each box of the graph is
 * written once. A number is five bits a character, lowest first, counted from '?', with 32 added
 * while more follow. None of those characters means anything to HTML.
 */
#include <assert.h>
#include <jansson.h>
#include <string.h>

#include "daemon/formats/heading.h"
#include "daemon/formats/writers.h"
#include "daemon/profile/frame_name.h"

#define EMBED(symbol, file)                                  \
	__asm__(".pushsection .rodata\n" #symbol ":\n"       \
		".incbin \"daemon/formats/page/" file "\"\n" \
		".byte 0\n"                                  \
		".popsection");                              \
	extern const char(symbol)[] __attribute__((visibility("hidden")))

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_js, "page.js");

/* A box that later stacks may still widen. */
struct open_box {
	size_t index;
	u64 weights[FRAME_KIND_COUNT];
};

static json_t *describe(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	SCOPED(heading) struct heading *heading = heading_new(view);
	json_t *facts = json_array(), *kinds = json_array(), *names = json_array();

	vec_for_each(fact, &heading->facts)
		json_array_append_new(facts, json_pack("{ss ss sb}", "label", fact->label, "text",
						       fact->text, "isWarning", fact->is_warning));
	for (size_t i = 0; i < FRAME_KIND_COUNT; i++)
		json_array_append_new(kinds, json_string(frame_kind_name(i)));
	for (size_t i = 0; i < view->name_count; i++)
		json_array_append_new(names, json_string(view->names[i]));

	json_t *data = json_object();
	json_object_set_new(data, "title", json_string(heading->title));
	json_object_set_new(data, "ifEmpty", json_string(heading->if_empty));
	json_object_set_new(data, "event", json_string(view->event.count.type ? "leaks" : "cpu"));
	json_object_set_new(data, "byCount", json_boolean(view->by_count));
	json_object_set_new(data, "isEstimate", json_boolean(info->sample_bytes));
	json_object_set_new(data, "facts", facts);
	json_object_set_new(data, "kinds", kinds);
	json_object_set_new(data, "names", names);
	return data;
}

/* Only '<' can end a script element or open a comment in one, and JSON has it in strings only. */
static int write_json_piece(const char *piece, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (piece[i] == '<')
			fputs_unlocked("\\u003c", out);
		else
			putc_unlocked(piece[i], (FILE *)out);
	}
	return 0;
}

static void write_data(FILE *out, const struct view *view)
{
	json_t *data = describe(view);

	json_dump_callback(data, write_json_piece, out, JSON_COMPACT);
	json_decref(data);
}

/* A kind for each box, in the order written: the one with the most weight in that box. */
static u8 *choose_kinds(const struct view *view)
{
	size_t boxes = 0;
	u32 max_depth = 0;

	for (size_t i = 0; i < view->stack_count; i++) {
		boxes += view->stacks[i].depth - view_shared_depth(view, i);
		max_depth = MAX(max_depth, view->stacks[i].depth);
	}

	SCOPED(free) struct open_box *path = xcalloc(max_depth, sizeof(*path));
	u8 *kinds = xcalloc(boxes, sizeof(*kinds));

	boxes = 0;
	for (size_t i = 0; i < view->stack_count; i++) {
		const struct view_stack *stack = &view->stacks[i];

		for (u32 level = view_shared_depth(view, i); level < stack->depth; level++)
			path[level] = (struct open_box){ .index = boxes++ };
		for (const struct view_source *from = stack->sources; from; from = from->next) {
			for (u32 level = 0; level < stack->depth; level++) {
				enum frame_kind kind = view_frame_kind(view, stack, from, level);
				struct open_box *box = &path[level];

				box->weights[kind] += view_sample_weight(view, from->sample);
				if (box->weights[kind] > box->weights[kinds[box->index]])
					kinds[box->index] = kind;
			}
		}
	}
	return kinds;
}

static void write_number(FILE *out, u64 number)
{
	for (; number >= 32; number /= 32)
		putc_unlocked('?' + 32 + number % 32, out);
	putc_unlocked('?' + number, out);
}

static void write_stacks(FILE *out, const struct view *view)
{
	SCOPED(free) u8 *kinds = choose_kinds(view);
	size_t box = 0;

	for (size_t i = 0; i < view->stack_count; i++) {
		const struct view_stack *stack = &view->stacks[i];
		u32 shared = view_shared_depth(view, i);

		write_number(out, shared);
		write_number(out, stack->depth - shared);
		for (u32 level = shared; level < stack->depth; level++)
			write_number(out,
				     (u64)stack->frames[level] * FRAME_KIND_COUNT + kinds[box++]);
		write_number(out, stack->value);
		write_number(out, stack->count);
	}
}

/* Writes the page from @at up to @slot, and gives what follows the slot. */
static const char *write_up_to(FILE *out, const char *at, const char *slot)
{
	const char *found = strstr(at, slot);

	assert(found);
	fwrite(at, 1, found - at, out);
	return found + strlen(slot);
}

void html_write(FILE *out, const struct view *view)
{
	const char *at = write_up_to(out, page_html, "{{style}}");

	fputs(page_css, out);
	at = write_up_to(out, at, "{{data}}");
	write_data(out, view);
	at = write_up_to(out, at, "{{stacks}}");
	write_stacks(out, view);
	at = write_up_to(out, at, "{{script}}");
	fputs(page_js, out);
	fputs(at, out);
}
