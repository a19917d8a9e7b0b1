#include "daemon/formats/diff_text.h"

#include "daemon/profile/frame_weights.h"

#define SHOWN_FRAMES 30

static void write_cells(FILE *out, const struct view *view, u64 before, u64 after, double change)
{
	if (view->is_normalized) {
		fprintf(out, "%9.1f%%%9.1f%%%+10.1f", 100.0 * (double)before / (double)view->before,
			view_percent(view, after), 100 * change / (double)view->weight);
		return;
	}

	SCOPED(free)
	char *difference =
		xasprintf("%c%s", after < before ? '-' : '+',
			  view_brief(view, MAX(before, after) - MIN(before, after)).text);

	fprintf(out, " %9s %9s %10s", view_brief(view, before).text, view_brief(view, after).text,
		difference);
}

void diff_text_write(FILE *out, const struct view *view)
{
	SCOPED(free) struct frame_weight *frames = frame_weights_of(view);
	int change_width = view->is_normalized ? 10 : 11;
	size_t changed = 0;

	while (changed < view->name_count &&
	       (frames[changed].self_change || frames[changed].total_change))
		changed++;
	if (!changed) {
		fprintf(out, "\nNo frame's %s changed.\n",
			view->is_normalized ? "share" : "weight");
		return;
	}
	fputs("\nMost changed frames (self: in the frame itself; total: with all that it "
	      "calls)\n\n",
	      out);
	fprintf(out, "%10s%*s\n", "self", 20 + change_width, "total");
	for (int i = 0; i < 2; i++)
		fprintf(out, "%10s%10s%*s", "before", "after", change_width, "change");
	fputs("  frame\n", out);
	for (const struct frame_weight *frame = frames; frame < frames + MIN(changed, SHOWN_FRAMES);
	     frame++) {
		write_cells(out, view, frame->self_before, frame->self, frame->self_change);
		write_cells(out, view, frame->total_before, frame->total, frame->total_change);
		fprintf(out, "  %s\n", view->names[frame->name]);
	}
	if (changed > SHOWN_FRAMES)
		fprintf(out, "\n%s more changed less. The json format holds them all.\n",
			text_count(changed - SHOWN_FRAMES).text);
}
