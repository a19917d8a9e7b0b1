/* Finds variables that VMStructs leaves out, by what they point to, since symbols may be gone. */
#include "symbolizer/hotspot/internal.h"

/* For all segments together. A real library has less than two megabytes. */
#define MAX_SEARCHED_BYTES (16 << 20)

u64 variables_find(const struct jvm *jvm, bool (*is_wanted)(u64 value, void *context),
		   void *context)
{
	u64 budget = MAX_SEARCHED_BYTES;

	vec_for_each(segment, &jvm->libjvm->segments) {
		u64 begin = (jvm->bias + segment->p_vaddr + segment->p_filesz) & ~7ULL;
		u64 size = MIN(segment->p_memsz - segment->p_filesz, budget);
		SCOPED(free) u64 *words = xcalloc(size, 1);
		size_t count = target_read_some(jvm->target, begin, words, size) / sizeof(*words);

		budget -= size;
		for (size_t i = 0; i < count; i++)
			if (words[i] && is_wanted(words[i], context))
				return begin + i * sizeof(*words);
	}
	return 0;
}
