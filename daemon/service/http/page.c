/* /: the timeline's page, which the assembler joins from page/ and the flame graph's own files. */
#include "daemon/formats/embed.h"
#include "daemon/service/http/routes.h"

#define OWN(names) EMBED_FILES("daemon/service/http/page", names)
#define TEXT(text) ".ascii \"" text "\"\n"

/* clang-format off */
EMBED(timeline_page,
	OWN("head.html")
	TEXT("<style>")
	EMBED_PAGE_FILES("colours.css,page.css") OWN("colours.css,layout.css,charts.css")
	TEXT("</style>")
	OWN("body.html")
	TEXT("<script>'use strict';")
	EMBED_PAGE_FILES("dom.js,amounts.js")
	OWN("times.js,place.js,words.js,redraw.js")
	OWN("routes.js,feed.js,watch.js,selection.js,sources.js")
	OWN("axis.js,points.js,brush.js,services.js,plot.js,lanes.js")
	OWN("frame.js,controls.js,keys.js,history.js")
	TEXT("</script>"));
/* clang-format on */

int route_page(struct request *request, struct error *err)
{
	(void)err;
	request_answer(request, MHD_HTTP_OK, "text/html; charset=utf-8",
		       MHD_create_response_from_buffer(strlen(timeline_page), (char *)timeline_page,
						       MHD_RESPMEM_PERSISTENT));
	return 0;
}
