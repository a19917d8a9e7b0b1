#include "symbolizer/elf/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>

#undef ARRAY_SIZE /* libiberty has one too */
#include "common/text.h"

struct sink {
	char *text;
	size_t used;
	jmp_buf when_full;
};

/* A short symbol can expand without end. The callback demanglers hold no memory while they print
 * a C++ name, so jumping out of them is safe. */
static void collect(const char *part, size_t size, void *context)
{
	struct sink *sink = context;
	size_t kept = MIN(size, MAX_NAME_BYTES - 1 - sink->used);

	memcpy(sink->text + sink->used, part, kept);
	sink->used += kept;
	sink->text[sink->used] = 0;
	if (kept < size)
		longjmp(sink->when_full, 1);
}

void demangle(const char *symbol, char out[MAX_NAME_BYTES])
{
	struct sink sink = { .text = out };
	const char *suffix = strchrnul(symbol, '@');
	char mangled[MAX_NAME_BYTES];

	if (setjmp(sink.when_full))
		return;
	snprintf(mangled, sizeof(mangled), "%.*s", (int)(suffix - symbol), symbol);
	/* Rust's older names are valid C++ names too, but for a hash at the end. */
	if (!rust_demangle_callback(mangled, DMGL_NO_OPTS, collect, &sink)) {
		sink.used = 0;
		if (!cplus_demangle_v3_callback(mangled, DMGL_NO_OPTS, collect, &sink)) {
			sink.used = 0;
			collect(mangled, strlen(mangled), &sink);
		}
	}
	collect(suffix, strlen(suffix), &sink);
}
