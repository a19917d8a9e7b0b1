#include "daemon/formats/diff_text.h"

#include "common/vec.h"
#include "daemon/profile/frame_weights.h"

#define SHOWN_FRAMES 30
#define SHOWN_METHODS 10

void diff_text_write_cells(FILE *out, const struct view *view, u64 before, u64 after, double change)
{
	if (view->is_normalized) {
		fprintf(out, "%9.1f%%%9.1f%%%+10.1f", 100.0 * (double)before / (double)view->before,
			view_percent(view, after), 100 * change / (double)view->weight);
		return;
	}

	before = view_scale_before(view, before);

	SCOPED(free)
	char *difference =
		xasprintf("%c%s", after < before ? '-' : '+',
			  view_brief(view, MAX(before, after) - MIN(before, after)).text);

	fprintf(out, " %9s %9s %10s", view_brief(view, before).text, view_brief(view, after).text,
		difference);
}

static int change_width(const struct view *view)
{
	return view->is_normalized ? 10 : 11;
}

void diff_text_write_columns(FILE *out, const struct view *view, const char *ending)
{
	fprintf(out, "%10s%10s%*s%s", "before", "after", change_width(view), "change", ending);
}

/* A method that is new outranks both its callers and a helper that it shares with others. */
static double surprise_of(const struct frame_weight *method)
{
	double change = method->total_change;

	return change * change / (2 * (double)method->total - change);
}

static int compare_methods(const void *left, const void *right)
{
	const struct frame_weight *a = left, *b = right;

	return COMPARE(surprise_of(b), surprise_of(a))
		       ?: COMPARE(b->innermost, a->innermost) ?: COMPARE(a->name, b->name);
}

static void write_methods(FILE *out, const struct view *view, const struct frame_weight *frames)
{
	VEC(struct frame_weight) methods = { 0 };

	for (const struct frame_weight *frame = frames; frame < frames + view->name_count; frame++)
		if (frame->is_applications && frame->total_change)
			vec_push(&methods, *frame);
	if (!methods.count)
		return;
	vec_sort(&methods, compare_methods);
	methods.count = MIN(methods.count, SHOWN_METHODS);
	fputs("\nMost changed methods of the application (with all that they call)\n\n", out);
	diff_text_write_columns(out, view, "  method\n");
	vec_for_each(method, &methods) {
		diff_text_write_cells(out, view, method->total_before, method->total,
				      method->total_change);
		fprintf(out, "  %s\n", view->names[method->name]);
	}
	vec_free(&methods);
}

void diff_text_write(FILE *out, const struct view *view)
{
	SCOPED(free) struct frame_weight *frames = frame_weights_of(view);
	size_t changed = 0;

	while (changed < view->name_count &&
	       (frames[changed].self_change || frames[changed].total_change))
		changed++;
	if (!changed) {
		fprintf(out, "\nNo frame's %s changed.\n",
			view->is_normalized ? "share" : "weight");
		return;
	}
	write_methods(out, view, frames);
	fputs("\nMost changed frames (self: in the frame itself; total: with all that it "
	      "calls)\n\n",
	      out);
	fprintf(out, "%10s%*s\n", "self", 20 + change_width(view), "total");
	diff_text_write_columns(out, view, "");
	diff_text_write_columns(out, view, "  frame\n");
	for (const struct frame_weight *frame = frames; frame < frames + MIN(changed, SHOWN_FRAMES);
	     frame++) {
		diff_text_write_cells(out, view, frame->self_before, frame->self,
				      frame->self_change);
		diff_text_write_cells(out, view, frame->total_before, frame->total,
				      frame->total_change);
		fprintf(out, "  %s\n", view->names[frame->name]);
	}
	if (changed > SHOWN_FRAMES)
		fprintf(out, "\n%s more frames changed less. The json format holds them all.\n",
			text_count(changed - SHOWN_FRAMES).text);
}
