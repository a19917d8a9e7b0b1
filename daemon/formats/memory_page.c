/* A census in one file: the page in memory_page/, which draws the JSON report that is set in it. */
#include "daemon/formats/embed.h"
#include "daemon/formats/json_stream.h"
#include "daemon/formats/memory_report.h"

#define OWN(names) EMBED_FILES("daemon/formats/memory_page", names)

EMBED(memory_html, OWN("page.html"));
EMBED(memory_css, EMBED_PAGE_FILES("colours.css,page.css,panel.css") OWN("page.css"));
EMBED(memory_js, EMBED_PAGE_FILES("dom.js,address.js,theme.js,clipboard.js,amounts.js")
			 OWN("tree.js,icicle.js,tables.js,page.js"));

/* Beside the report, the page needs the parts' labels, and each finding in its two halves. */
static json_t *describe_page(const struct census *census)
{
	json_t *labels = json_object(), *findings = json_array();

	for (int part = 0; part < RESIDENT_PART_COUNT; part++)
		json_object_set_new(labels, memory_part_names[part].key,
				    json_string(memory_part_names[part].label));
	vec_for_each(finding, &census->findings)
		json_array_append_new(findings, json_pack("{ss ss}", "evidence", finding->evidence,
							  "nextStep", finding->next_step));
	return json_pack("{so so so}", "report", memory_json(census), "partLabels", labels,
			 "findings", findings);
}

/* In JSON a '<' can only be within a string. Escaped, it can't end the script or begin a comment.
 */
static int write_escaped(const char *text, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			fputs("\\u003c", out);
		else
			fputc(text[i], out);
	}
	return 0;
}

void memory_page_write(FILE *out, const struct census *census)
{
	SCOPED(json) json_t *data = describe_page(census);
	const char *at = embed_write_up_to(out, memory_html, "{{style}}");

	fputs(memory_css, out);
	at = embed_write_up_to(out, at, "{{data}}");
	json_dump_callback(data, write_escaped, out, JSON_COMPACT);
	at = embed_write_up_to(out, at, "{{script}}");
	fputs(memory_js, out);
	fputs(at, out);
}
