#include "symbolizer/hotspot/java_names.h"

#include <unistr.h>

#include "common/text.h"

/* The ten bits of the UTF-16 surrogate at @at, if its second byte begins with @kind; or -1. */
static int surrogate(const u8 *at, u8 kind)
{
	return at[0] == 0xed && (at[1] & 0xf0) == kind ? (at[1] & 0x0f) << 6 | (at[2] & 0x3f) : -1;
}

void java_name_decode(char *text, size_t size)
{
	u8 *out = (u8 *)text;

	for (const u8 *in = out, *end = in + size; in < end;) {
		int high = end - in >= 6 ? surrogate(in, 0xa0) : -1;
		int low = high >= 0 ? surrogate(in + 3, 0xb0) : -1;

		if (low >= 0) {
			out += u8_uctomb(out, 0x10000 + (high << 10 | low), 4);
			in += 6;
		} else {
			*out++ = *in ?: '?';
			in++;
		}
	}
	*out = 0;
}

void java_name_make_stable(char *class_name)
{
	char *plus = strrchr(class_name, '+');

	if (plus && text_starts_with(plus, "+0x") &&
	    !plus[3 + strspn(plus + 3, "0123456789abcdef")])
		*plus = 0;

	char *dollar = strrchr(class_name, '$');

	if (dollar && dollar[1] && !dollar[1 + strspn(dollar + 1, "0123456789")]) {
		*dollar = 0;
		if (!text_ends_with(class_name, "$$Lambda"))
			*dollar = '$';
	}
}
