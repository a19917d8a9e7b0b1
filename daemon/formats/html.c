/* A flame graph in one file: the page in page/, with its style, scripts and data set in. */
#include <assert.h>
#include <string.h>

#include "daemon/formats/html_data.h"
#include "daemon/formats/html_stacks.h"
#include "daemon/formats/writers.h"

/* Joins @files, which have commas between them, into one string. */
#define EMBED(symbol, files)                               \
	__asm__(".pushsection .rodata\n" #symbol ":\n"     \
		".irp file," files "\n"                    \
		".incbin \"daemon/formats/page/\\file\"\n" \
		".endr\n"                                  \
		".byte 0\n"                                \
		".popsection");                            \
	extern const char(symbol)[] __attribute__((visibility("hidden")))

EMBED(page_html, "page.html");
EMBED(page_css, "colours.css,page.css,panel.css");
EMBED(page_js, "dom.js,tree.js,nodes.js,amounts.js,palette.js,layout.js,paint.js,graph.js,"
	       "search.js,table.js,chart.js,findings.js,keys.js,page.js");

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
	SCOPED(findings) finding_list findings = { 0 };
	const char *at = write_up_to(out, page_html, "{{style}}");

	if (view->has_findings && !view->before_profile)
		findings = findings_of(view);
	fputs(page_css, out);
	at = write_up_to(out, at, "{{data}}");
	html_data_write(out, view, &findings);
	at = write_up_to(out, at, "{{stacks}}");
	html_stacks_write(out, view, &findings);
	at = write_up_to(out, at, "{{script}}");
	fputs(page_js, out);
	fputs(at, out);
}
