#include "daemon/profile/findings.h"

#include "common/text.h"

/* HotSpot pools the chunks of its arenas, and empties the pool every 5 s. */
#define ARENA_SECONDS 10.0
/* What is smaller and does not grow needs no cure. */
#define MIN_ADVISED_BYTES (1 << 20)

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
/* HotSpot keeps these when a thread is done with them, for whichever thread needs one next. */
static const char *const jvm_pools[] = { "ParkEvent::Allocate", "Parker::Allocate",
					 "ChunkPool::allocate", "Arena::Arena", NULL };

#define COMPILER_ADVICE                                                                    \
	"The JIT compiler works in arenas, which the JVM gives back some seconds after a " \
	"compilation. What it keeps for compiled code levels off once the program has warmed up."
#define CLASSES_ADVICE                                                                           \
	"Loaded classes live in metaspace. If it still grows after the warm-up, look for class " \
	"loaders that are kept, or for classes that are generated again and again."
#define COLLECTOR_ADVICE \
	"The collector's tables grow with the Java heap, and stop when it does; -Xmx bounds both."

/* The first of these that a stack has, between its leaf and the application's frame, applies. */
static const struct {
	const char *frame_prefix;
	const char *advice;
} advice[] = {
	{ "Metaspace::allocate", CLASSES_ADVICE },
	{ "G1PageBasedVirtualSpace::commit", COLLECTOR_ADVICE },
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
	{ "java/util/zip/Inflater.",
	  "An Inflater keeps zlib's memory until it is ended or collected. Call end(), or close "
	  "its stream, in a finally block." },
	{ "org/rocksdb/",
	  "RocksDB's iterators, options and batches keep native memory until they are closed. Use "
	  "try-with-resources. Its caches and memtables level off at their set sizes." },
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

static void find_site(const struct profile *profile, struct finding *finding)
{
	const struct profile_sample *sample = view_heaviest_source(finding->stack);
	enum ownership best = OWNED_BY_RUNTIME;
	size_t first_advice = ARRAY_SIZE(advice);
	bool has_libjvm = false, is_compilers = false, is_pooled = false;

	/* The leaf is the allocator's function. */
	for (u32 level = sample->depth - 1; level-- > 0;) {
		const struct named_frame *frame = profile_frame(profile, sample->frames[level]);
		bool is_jvms = strcmp(basename(frame->file), "libjvm.so") == 0;

		if (ownership_of(frame) > best) {
			best = ownership_of(frame);
			finding->site = frame;
		}
		has_libjvm |= is_jvms;
		is_compilers |= strcmp(frame->name, "CompileBroker::compiler_thread_loop") == 0;
		is_pooled |= is_jvms && starts_with_any(frame->name, jvm_pools);
		/* What lies beyond the application's frame did not make this allocation. */
		for (size_t i = 0; i < first_advice && best < OWNED_BY_APPLICATION; i++)
			if (text_starts_with(frame->name, advice[i].frame_prefix))
				first_advice = i;
	}
	if (is_compilers)
		finding->owner = FINDING_OF_COMPILER;
	else if (is_pooled)
		finding->owner = FINDING_OF_JVM_POOL;
	else if (has_libjvm && !finding->site)
		finding->owner = FINDING_OF_JVM;
	if (is_pooled)
		finding->site = NULL;
	else if (first_advice < ARRAY_SIZE(advice))
		finding->advice = advice[first_advice].advice;
}

static void add_stack(struct finding *finding, const struct view_stack *stack)
{
	struct trend trend = view_trend(stack);

	if (!finding->stack || stack->weight > finding->stack->weight)
		finding->stack = stack;
	finding->stack_count++;
	finding->weight += stack->weight;
	finding->value += stack->value;
	finding->count += stack->count;
	trend_add(&finding->trend, &trend);
}

/* A sample weighs just the sampling interval; a mapping or a pair's block has its own size. */
static bool has_few_samples(const struct profile_info *info, const struct trend *trend)
{
	return trend->final_bytes < MIN_TELLING_SAMPLES * info->sample_bytes &&
	       trend->final_bytes % info->sample_bytes == 0 && !trend->mapped_bytes;
}

/* A few mappings whose pages come into use, as a JVM's do while it warms up. */
static bool is_filling_in(const struct finding *finding)
{
	return finding->trend.mapped_bytes && finding->count < MIN_TELLING_SAMPLES &&
	       finding->trend.final_bytes < MIN_ADVISED_BYTES;
}

static void judge(const struct profile_info *info, struct finding *finding)
{
	struct judgement *judgement = &finding->judgement;
	u64 tracked_ns = info->duration_ns - MIN(info->leaks.paused_ns, info->duration_ns);

	*judgement = trend_judge(&finding->trend, info->leaks.scale, info->duration_ns);
	if (judgement->verdict != VERDICT_GROWING)
		judgement->bytes_per_second =
			trend_rate_of_mappings(&finding->trend, finding->count, info->duration_ns);
	if (judgement->bytes_per_second)
		judgement->verdict = VERDICT_GROWING;
	/* A steady leak went on during the pauses. */
	if (tracked_ns)
		judgement->bytes_per_second *= (double)info->duration_ns / (double)tracked_ns;
	if (finding->owner == FINDING_OF_COMPILER && judgement->mean_age_seconds < ARENA_SECONDS) {
		judgement->verdict = VERDICT_TRANSIENT;
		judgement->bytes_per_second = 0;
	}
	if (judgement->verdict == VERDICT_GROWING && is_filling_in(finding))
		*judgement = (struct judgement){ .verdict = VERDICT_LEVEL };
	if (judgement->verdict >= VERDICT_LEVEL && finding->value < MIN_ADVISED_BYTES)
		finding->advice = NULL;
	if (judgement->verdict == VERDICT_GROWING && has_few_samples(info, &finding->trend)) {
		judgement->verdict = VERDICT_LEVEL;
		judgement->bytes_per_second = 0;
		finding->advice = "It may be rising, but too few of its blocks were sampled to "
				  "tell. Trace for longer, or lower --sample.";
	}
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(MIN(a->judgement.verdict, VERDICT_LEVEL), MIN(b->judgement.verdict, VERDICT_LEVEL))
		       ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->stack, b->stack);
}

finding_list findings_of(const struct view *view)
{
	struct finding compilers = { .owner = FINDING_OF_COMPILER, .advice = COMPILER_ADVICE };
	finding_list findings = { 0 };

	for (const struct view_stack *stack = view->stacks;
	     stack < view->stacks + view->stack_count; stack++) {
		struct finding finding = { 0 };

		if (strcmp(view->names[stack->frames[0]], PROFILE_LOST_NAME) == 0)
			continue;
		add_stack(&finding, stack);
		find_site(view->profile, &finding);
		if (finding.owner == FINDING_OF_COMPILER)
			add_stack(&compilers, stack);
		else
			vec_push(&findings, finding);
	}
	if (compilers.stack)
		vec_push(&findings, compilers);
	vec_for_each(finding, &findings)
		judge(profile_info(view->profile), finding);
	vec_sort(&findings, compare_findings);
	return findings;
}
