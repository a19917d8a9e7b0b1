/* A flame graph in one file: the page in page/, with its style, scripts and data set in. */
#include "daemon/formats/embed.h"
#include "daemon/formats/html_data.h"
#include "daemon/formats/html_stacks.h"
#include "daemon/formats/writers.h"

/* clang-format off */
EMBED(page_html, EMBED_PAGE_FILES("page.html"));
EMBED(page_css,
      EMBED_PAGE_FILES("colours.css,page.css,panel.css,heat.css,waits.css,leaks.css,calls.css")
      EMBED_PAGE_FILES("layout.css"));
EMBED(page_js,
      EMBED_PAGE_FILES("dom.js,address.js,theme.js,clipboard.js,view.js")
      EMBED_PAGE_FILES("tree.js,nodes.js,moments.js,profile.js,amounts.js")
      EMBED_PAGE_FILES("patterns.js,searcher.js,search.js")
      EMBED_PAGE_FILES("palette.js,layout.js,paint.js,tooltip.js,graph.js,hot.js,heat.js")
      EMBED_PAGE_FILES("cells.js,table.js,calls.js,chart.js,findings.js,waits.js,heading.js")
      EMBED_PAGE_FILES("save.js,scene.js,buttons.js,keys.js,page.js"));
/* clang-format on */

/* Three elements, as page/profile.js finds them. @suffix keeps their ids apart from others'. */
static void write_event(FILE *out, const struct view *view, const char *suffix)
{
	SCOPED(findings) finding_list findings = { 0 };
	SCOPED(heat_map) struct heat_map heat = html_heat_of(view);

	if (view->has_findings && !view->before_profile)
		findings = findings_of(view);
	fprintf(out,
		"<script id=\"data%s\" type=\"application/json\" data-event=\"%s\" "
		"data-title=\"%s\">",
		suffix, view->event.name ?: "", view->event.title);
	html_data_write(out, view, &findings, &heat);
	fprintf(out, "</script>\n<script id=\"stacks%s\" type=\"text/plain\">", suffix);
	html_stacks_write(out, view, &findings);
	fprintf(out, "</script>\n<script id=\"pieces%s\" type=\"text/plain\">", suffix);
	html_heat_write(out, &heat);
	fputs("</script>\n", out);
}

void html_write_several(FILE *out, const struct view *const *views, size_t count)
{
	const char *at = embed_write_up_to(out, page_html, "{{style}}");

	fputs(page_css, out);
	at = embed_write_up_to(out, at, "{{events}}");
	for (size_t i = 0; i < count; i++)
		write_event(out, views[i], i ? views[i]->event.name : "");
	at = embed_write_up_to(out, at, "{{script}}");
	fputs(page_js, out);
	fputs(at, out);
}

void html_write(FILE *out, const struct view *view)
{
	html_write_several(out, &view, 1);
}
