/* /: the timeline's page, which the assembler joins from page/ and the flame graph's own files. */
#include "daemon/service/http/routes.h"

#define FILES(folder, names) ".irp name," names "\n.incbin \"" folder "/\\name\"\n.endr\n"
#define OWN(names) FILES("daemon/service/http/page", names)
#define SHARED(names) FILES("daemon/formats/page", names)
#define TEXT(text) ".ascii \"" text "\"\n"

/* clang-format off */
__asm__(".pushsection .rodata\n"
	"timeline_page:\n"
	OWN("head.html")
	TEXT("<style>") SHARED("colours.css,page.css") OWN("timeline.css") TEXT("</style>")
	OWN("body.html")
	TEXT("<script>'use strict';")
	SHARED("dom.js,amounts.js") OWN("place.js,times.js,plot.js,frame.js,keys.js,history.js")
	TEXT("</script>")
	".byte 0\n"
	".popsection");
/* clang-format on */
extern char timeline_page[] __attribute__((visibility("hidden")));

int route_page(struct request *request, struct error *err)
{
	(void)err;
	request_answer(request, MHD_HTTP_OK, "text/html; charset=utf-8",
		       MHD_create_response_from_buffer(strlen(timeline_page), timeline_page,
						       MHD_RESPMEM_PERSISTENT));
	return 0;
}
