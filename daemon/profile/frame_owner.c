#include "daemon/profile/frame_owner.h"

#include "common/text.h"

/* A proxy, such as JNA makes of an interface, has no source, and may be in any package. */
#define PROXY_CLASS "$Proxy"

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
	"com/kenai/jffi/",
	"com/sun/jna/",
	"kotlin/",
	"scala/",
	NULL,
};
/* What applications run on or in. The JDK's tools, such as javac, are more than its classes. */
static const char *const framework_packages[] = {
	"org/apache/catalina/",
	"org/apache/coyote/",
	"org/apache/tomcat/",
	"org/apache/jasper/",
	"org/apache/juli/",
	"org/apache/commons/",
	"org/apache/logging/",
	"org/apache/http/",
	"org/eclipse/jetty/",
	"io/undertow/",
	"org/xnio/",
	"org/jboss/",
	"org/glassfish/",
	"jakarta/",
	"org/springframework/",
	"io/quarkus/",
	"io/micronaut/",
	"io/vertx/",
	"io/grpc/",
	"reactor/",
	"akka/",
	"kotlinx/",
	"org/hibernate/",
	"com/zaxxer/",
	"com/fasterxml/",
	"com/google/common/",
	"com/google/gson/",
	"com/google/protobuf/",
	"org/slf4j/",
	"ch/qos/logback/",
	"com/sun/tools/",
	NULL,
};
static const char *const runtime_files[] = {
	"libc.so",   "libc-",	    "ld-",	   "libstdc++",	  "libc++",    "libpthread",
	"libjvm.so", "libjemalloc", "libtcmalloc", "libmimalloc", "libjli.so", NULL,
};
static const char *const jvm_entries[] = {
	"JLI_Launch",
	"ThreadJavaMain",
	"JavaMain",
	"java_start",
	"thread_native_entry",
	"JVM_",
	"jni_",
	"JavaCalls::",
	"InterpreterRuntime::",
	"SharedRuntime::",
	"call_stub",
	NULL,
};
static const char *const thread_starts[] = { "clone", "clone3",		 "start_thread",
					     "start", "libc_start_main", "libc_start_call_main",
					     NULL };

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

bool method_is_jdks(const char *name)
{
	return starts_with_any(name, jdk_packages);
}

enum ownership ownership_of(const struct named_frame *frame)
{
	if (frame_kind_is_java(frame->kind)) {
		if (starts_with_any(frame->name, library_packages) ||
		    strstr(frame->name, PROXY_CLASS))
			return OWNED_BY_LIBRARY;
		return method_is_jdks(frame->name) ? OWNED_BY_JDK : OWNED_BY_APPLICATION;
	}
	return (frame->kind == FRAME_NATIVE || frame->kind == FRAME_JIT) &&
			       !starts_with_any(basename(frame->file), runtime_files)
		       ? OWNED_BY_NATIVE_CODE
		       : OWNED_BY_RUNTIME;
}

enum ownership ownership_of_time(const struct named_frame *frame)
{
	return frame_kind_is_java(frame->kind) && starts_with_any(frame->name, framework_packages)
		       ? OWNED_BY_LIBRARY
		       : ownership_of(frame);
}

bool frame_is_jvms(const struct named_frame *frame)
{
	const char *file = basename(frame->file);

	if (frame->kind != FRAME_NATIVE)
		return frame->kind == FRAME_STUB;
	if (!*file)
		return starts_with_any(frame->name, jvm_entries);
	return strcmp(file, "libjvm.so") == 0 || strcmp(file, "libjli.so") == 0 ||
	       strcmp(file, "java") == 0;
}

bool frame_starts_thread(const struct named_frame *frame)
{
	/* Without its debug symbols, the C library has no names for these. */
	return frame->kind == FRAME_NATIVE &&
	       (text_is_among(frame->name + strspn(frame->name, "_"), thread_starts) ||
		text_starts_with(frame->name, "libc.so.6+"));
}
