#include "daemon/profile/findings.h"

#include "common/text.h"

/* How likely a frame is to be the reader's own code. */
enum ownership {
	OWNED_BY_RUNTIME,
	OWNED_BY_JDK,
	OWNED_BY_NATIVE_CODE,
	OWNED_BY_LIBRARY,
	OWNED_BY_APPLICATION,
};

static const char *const jdk_packages[] = { "java/", "javax/", "jdk/", "sun/", "com/sun/", NULL };
/* Libraries that take native memory on their callers' behalf. */
static const char *const library_packages[] = {
	"io/netty/",
	"org/rocksdb/",
	"org/apache/arrow/",
	"org/xerial/snappy/",
	"com/github/luben/",
	"net/jpountz/",
	"org/lwjgl/",
	"org/bytedeco/",
	"jnr/",
	"kotlin/",
	"scala/",
	NULL,
};
static const char *const runtime_files[] = {
	"libc.so",   "libc-",	    "ld-",	   "libstdc++",	  "libc++",    "libpthread",
	"libjvm.so", "libjemalloc", "libtcmalloc", "libmimalloc", "libjli.so", NULL,
};

/* The first of these that a stack has, anywhere, applies. */
static const struct {
	const char *frame_prefix;
	const char *advice;
} advice[] = {
	{ "io/netty/buffer/PoolArena",
	  "Netty's pool took this chunk, and recycles buffers in it. The stack shows who grew the "
	  "pool, not who kept a buffer; for that, set -Dio.netty.leakDetection.level=paranoid." },
	{ "sun/nio/ch/Util.getTemporaryDirectBuffer",
	  "Each thread caches a direct buffer as large as the heap buffers that it does I/O with. "
	  "Use smaller reads and writes, or set -Djdk.nio.maxCachedBufferSize=262144." },
	{ "java/nio/DirectByteBuffer.<init>",
	  "A direct buffer is freed only when a collection finds it unreachable. Reuse or release "
	  "buffers, and cap them with -XX:MaxDirectMemorySize." },
	{ "java/util/zip/Deflater.",
	  "A Deflater keeps zlib's memory until it is ended or collected. Call end(), or close its "
	  "stream, in a finally block." },
	{ "java/util/zip/Inflater.", "An Inflater keeps zlib's memory until it is ended or "
				     "collected. Call end(), or close its "
				     "stream, in a finally block." },
	{ "java/lang/Thread.start",
	  "Each thread keeps its stack until it exits. Share one executor, or call shutdown() on "
	  "each; -Xss sets how much a stack reserves." },
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

static enum ownership ownership_of(const struct named_frame *frame)
{
	if (frame_kind_is_java(frame->kind)) {
		if (starts_with_any(frame->name, jdk_packages))
			return OWNED_BY_JDK;
		return starts_with_any(frame->name, library_packages) ? OWNED_BY_LIBRARY
								      : OWNED_BY_APPLICATION;
	}
	return (frame->kind == FRAME_NATIVE || frame->kind == FRAME_JIT) &&
			       !starts_with_any(basename(frame->file), runtime_files)
		       ? OWNED_BY_NATIVE_CODE
		       : OWNED_BY_RUNTIME;
}

static const struct profile_sample *heaviest_source(const struct view_stack *stack)
{
	const struct profile_sample *heaviest = stack->sources->sample;

	for (const struct view_source *source = stack->sources; source; source = source->next)
		heaviest = source->sample->value > heaviest->value ? source->sample : heaviest;
	return heaviest;
}

static void find_site(const struct profile *profile, struct finding *finding)
{
	const struct profile_sample *sample = heaviest_source(finding->stack);
	enum ownership best = OWNED_BY_RUNTIME;
	size_t first_advice = ARRAY_SIZE(advice);
	bool has_libjvm = false;

	/* The leaf is the allocator's function. */
	for (u32 level = sample->depth - 1; level-- > 0;) {
		const struct named_frame *frame = profile_frame(profile, sample->frames[level]);

		if (ownership_of(frame) > best) {
			best = ownership_of(frame);
			finding->site = frame;
		}
		has_libjvm |= strcmp(basename(frame->file), "libjvm.so") == 0;
		/* What lies beyond the application's frame did not make this allocation. */
		for (size_t i = 0; i < first_advice && best < OWNED_BY_APPLICATION; i++)
			if (text_starts_with(frame->name, advice[i].frame_prefix))
				first_advice = i;
	}
	finding->is_jvms_own = has_libjvm && !finding->site;
	finding->advice = first_advice < ARRAY_SIZE(advice) ? advice[first_advice].advice : NULL;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(MIN(a->judgement.verdict, VERDICT_LEVEL), MIN(b->judgement.verdict, VERDICT_LEVEL))
		       ?: COMPARE(b->stack->weight, a->stack->weight) ?: COMPARE(a->stack, b->stack);
}

finding_list findings_of(const struct view *view)
{
	const struct profile_info *info = profile_info(view->profile);
	double tracked_ns =
		(double)(info->duration_ns - MIN(info->leaks.paused_ns, info->duration_ns));
	finding_list findings = { 0 };

	for (const struct view_stack *stack = view->stacks;
	     stack < view->stacks + view->stack_count; stack++) {
		struct finding finding = { .stack = stack, .trend = view_trend(stack) };

		if (strcmp(view->names[stack->frames[0]], PROFILE_LOST_NAME) == 0)
			continue;
		finding.judgement =
			trend_judge(&finding.trend, info->leaks.scale, info->duration_ns);
		/* A steady leak went on during the pauses. */
		if (tracked_ns)
			finding.judgement.bytes_per_second *=
				(double)info->duration_ns / tracked_ns;
		find_site(view->profile, &finding);
		vec_push(&findings, finding);
	}
	vec_sort(&findings, compare_findings);
	return findings;
}
