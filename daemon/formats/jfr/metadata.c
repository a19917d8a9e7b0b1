/* The metadata is a tree of elements whose texts are indexes into a table (MetadataReader.java). */
#include "daemon/formats/jfr/metadata.h"

#include <stdio.h>
#include <string.h>

#define MAX_FIELDS 8
#define MAX_CATEGORIES 3

struct annotation {
	enum jfr_type type; /* 0 if there is none */
	const char *value;  /* or NULL */
};

struct field {
	const char *name;
	enum jfr_type type;
	const char *label; /* or NULL */
	struct annotation content;
	bool is_pooled, is_array;
};

#define PLAIN(name, type, text)             \
	{                                   \
		name, type, .label = (text) \
	}
#define POOLED(name, type, text)                    \
	{                                           \
		name, type, text, .is_pooled = true \
	}
#define AMOUNT(name, text, type, unit)                          \
	{                                                       \
		name, JFR_LONG, text, .content = { type, unit } \
	}

#define START_TIME AMOUNT("startTime", "Start Time", JFR_TIMESTAMP, "TICKS")
#define DURATION AMOUNT("duration", "Duration", JFR_TIMESPAN, "TICKS")
#define EVENT_THREAD POOLED("eventThread", JFR_THREAD, "Event Thread")
#define STACK_TRACE POOLED("stackTrace", JFR_STACK_TRACE, "Stack Trace")
#define SAMPLE_FIELDS                                                           \
	START_TIME, POOLED("sampledThread", JFR_THREAD, "Thread"), STACK_TRACE, \
		POOLED("state", JFR_THREAD_STATE, "Thread State")
#define WAIT_FIELDS START_TIME, DURATION, EVENT_THREAD, STACK_TRACE
#define PAUSE_FIELDS START_TIME, DURATION, EVENT_THREAD
#define SAFEPOINT_ID PLAIN("safepointId", JFR_LONG, "Safepoint Identifier")
#define GC_ID PLAIN("gcId", JFR_INT, "GC Identifier")

#define ANNOTATION(text) .name = (text), .super_type = "java.lang.annotation.Annotation"
#define EVENT(text, label, ...)                                                            \
	.name = (text), .super_type = "jdk.jfr.Event", .annotation = { JFR_LABEL, label }, \
	.categories = { __VA_ARGS__ }
#define IS_CONTENT_TYPE .annotation = { .type = JFR_CONTENT_TYPE }
#define HAS_VALUE .fields = { PLAIN("value", JFR_STRING, NULL) }
#define JVM "Java Virtual Machine"
#define APPLICATION "Java Application"

/*
 * async-profiler's JfrReader.java takes the fields of the events that it knows by position, so
 * those have all of theirs. Other events have only the fields that we can fill.
 */
static const struct type {
	const char *name, *super_type;
	bool is_simple; /* readers show its one field in its place */
	struct annotation annotation;
	const char *categories[MAX_CATEGORIES];
	struct field fields[MAX_FIELDS + 1];
} types[JFR_TYPE_COUNT] = {
	/* clang-format off */
	[JFR_BOOLEAN] = { .name = "boolean" },
	[JFR_INT] = { .name = "int" },
	[JFR_LONG] = { .name = "long" },
	[JFR_STRING] = { .name = "java.lang.String" },
	[JFR_LABEL] = { ANNOTATION("jdk.jfr.Label"), HAS_VALUE },
	[JFR_CATEGORY] = { ANNOTATION("jdk.jfr.Category"),
		.fields = { { "value", JFR_STRING, .is_array = true } } },
	[JFR_CONTENT_TYPE] = { ANNOTATION("jdk.jfr.ContentType") },
	[JFR_TIMESTAMP] = { ANNOTATION("jdk.jfr.Timestamp"), IS_CONTENT_TYPE, HAS_VALUE },
	[JFR_TIMESPAN] = { ANNOTATION("jdk.jfr.Timespan"), IS_CONTENT_TYPE, HAS_VALUE },
	[JFR_DATA_AMOUNT] = { ANNOTATION("jdk.jfr.DataAmount"), IS_CONTENT_TYPE, HAS_VALUE },
	[JFR_MEMORY_ADDRESS] = { ANNOTATION("jdk.jfr.MemoryAddress"), IS_CONTENT_TYPE },

	[JFR_CLASS] = { "java.lang.Class",
		.fields = { POOLED("classLoader", JFR_CLASS_LOADER, "Class Loader"),
			    POOLED("name", JFR_SYMBOL, "Name"),
			    POOLED("package", JFR_PACKAGE, "Package"),
			    PLAIN("modifiers", JFR_INT, "Access Modifiers") } },
	[JFR_CLASS_LOADER] = { "jdk.types.ClassLoader",
		.fields = { POOLED("type", JFR_CLASS, "Type"),
			    POOLED("name", JFR_SYMBOL, "Name") } },
	[JFR_PACKAGE] = { "jdk.types.Package", .fields = { POOLED("name", JFR_SYMBOL, "Name") } },
	[JFR_THREAD] = { "java.lang.Thread",
		.fields = { PLAIN("osName", JFR_STRING, "OS Thread Name"),
			    PLAIN("osThreadId", JFR_LONG, "OS Thread Id"),
			    PLAIN("javaName", JFR_STRING, "Java Thread Name"),
			    PLAIN("javaThreadId", JFR_LONG, "Java Thread Id") } },
	[JFR_THREAD_STATE] = { "jdk.types.ThreadState", .is_simple = true,
		.fields = { PLAIN("name", JFR_STRING, "Name") } },
	[JFR_SYMBOL] = { "jdk.types.Symbol", .is_simple = true,
		.fields = { PLAIN("string", JFR_STRING, "String") } },
	[JFR_METHOD] = { "jdk.types.Method",
		.fields = { POOLED("type", JFR_CLASS, "Type"),
			    POOLED("name", JFR_SYMBOL, "Name"),
			    POOLED("descriptor", JFR_SYMBOL, "Descriptor"),
			    PLAIN("modifiers", JFR_INT, "Access Modifiers"),
			    PLAIN("hidden", JFR_BOOLEAN, "Hidden") } },
	[JFR_FRAME_TYPE] = { "jdk.types.FrameType", .is_simple = true,
		.fields = { PLAIN("description", JFR_STRING, "Description") } },
	[JFR_STACK_FRAME] = { "jdk.types.StackFrame",
		.fields = { POOLED("method", JFR_METHOD, "Java Method"),
			    PLAIN("lineNumber", JFR_INT, "Line Number"),
			    PLAIN("bytecodeIndex", JFR_INT, "Bytecode Index"),
			    POOLED("type", JFR_FRAME_TYPE, "Frame Type") } },
	[JFR_STACK_TRACE] = { "jdk.types.StackTrace",
		.fields = { PLAIN("truncated", JFR_BOOLEAN, "Truncated"),
			    { "frames", JFR_STACK_FRAME, "Stack Frames", .is_array = true } } },
	[JFR_LOG_LEVEL] = { "profiler.types.LogLevel", .is_simple = true,
		.fields = { PLAIN("name", JFR_STRING, "Name") } },

	[JFR_EXECUTION_SAMPLE] = {
		EVENT("jdk.ExecutionSample", "Method Profiling Sample", JVM, "Profiling"),
		.fields = { SAMPLE_FIELDS } },
	[JFR_WALL_CLOCK_SAMPLE] = {
		EVENT("profiler.WallClockSample", "Wall Clock Sample", JVM, "Profiling"),
		.fields = { SAMPLE_FIELDS,
			    PLAIN("samples", JFR_INT, "Samples"),
			    AMOUNT("timeSpan", "Time Span", JFR_TIMESPAN, "TICKS") } },
	[JFR_ALLOCATION_SAMPLE] = {
		EVENT("jdk.ObjectAllocationSample", "Object Allocation Sample", APPLICATION),
		.fields = { START_TIME, EVENT_THREAD, STACK_TRACE,
			    POOLED("objectClass", JFR_CLASS, "Object Class"),
			    AMOUNT("weight", "Sample Weight", JFR_DATA_AMOUNT, "BYTES") } },
	[JFR_MONITOR_ENTER] = {
		EVENT("jdk.JavaMonitorEnter", "Java Monitor Blocked", APPLICATION),
		.fields = { WAIT_FIELDS,
			    POOLED("monitorClass", JFR_CLASS, "Monitor Class"),
			    POOLED("previousOwner", JFR_THREAD, "Previous Monitor Owner"),
			    AMOUNT("address", "Monitor Address", JFR_MEMORY_ADDRESS, NULL) } },
	[JFR_MONITOR_WAIT] = { EVENT("jdk.JavaMonitorWait", "Java Monitor Wait", APPLICATION),
		.fields = { WAIT_FIELDS } },
	[JFR_THREAD_PARK] = { EVENT("jdk.ThreadPark", "Java Thread Park", APPLICATION),
		.fields = { WAIT_FIELDS,
			    POOLED("parkedClass", JFR_CLASS, "Class Parked On"),
			    AMOUNT("timeout", "Park Timeout", JFR_TIMESPAN, "NANOSECONDS"),
			    AMOUNT("until", "Park Until", JFR_TIMESTAMP, "MILLISECONDS_SINCE_EPOCH"),
			    AMOUNT("address", "Object Address", JFR_MEMORY_ADDRESS, NULL) } },
	[JFR_THREAD_SLEEP] = { EVENT("jdk.ThreadSleep", "Java Thread Sleep", APPLICATION),
		.fields = { WAIT_FIELDS } },
	[JFR_OTHER_WAIT] = { EVENT("mixstack.Wait", "Time Off CPU", "Operating System"),
		.fields = { WAIT_FIELDS } },
	[JFR_SAFEPOINT_DELAY] = {
		EVENT("mixstack.SafepointDelay", "Safepoint Delay", JVM, "Runtime", "Safepoint"),
		.fields = { WAIT_FIELDS } },

	[JFR_SAFEPOINT_BEGIN] = {
		EVENT("jdk.SafepointBegin", "Safepoint Begin", JVM, "Runtime", "Safepoint"),
		.fields = { PAUSE_FIELDS, SAFEPOINT_ID,
			    PLAIN("totalThreadCount", JFR_INT, "Total Threads"),
			    PLAIN("jniCriticalThreadCount", JFR_INT, "JNI Critical Threads") } },
	[JFR_SAFEPOINT_SYNCHRONIZATION] = {
		EVENT("jdk.SafepointStateSynchronization", "Safepoint State Synchronization", JVM,
		      "Runtime", "Safepoint"),
		.fields = { PAUSE_FIELDS, SAFEPOINT_ID } },
	[JFR_SAFEPOINT_END] = {
		EVENT("jdk.SafepointEnd", "Safepoint End", JVM, "Runtime", "Safepoint"),
		.fields = { PAUSE_FIELDS, SAFEPOINT_ID } },
	[JFR_VM_OPERATION] = { EVENT("jdk.ExecuteVMOperation", "VM Operation", JVM, "Runtime"),
		.fields = { PAUSE_FIELDS,
			    PLAIN("operation", JFR_STRING, "Operation"),
			    PLAIN("safepoint", JFR_BOOLEAN, "At Safepoint"),
			    SAFEPOINT_ID } },
	[JFR_GARBAGE_COLLECTION] = {
		EVENT("jdk.GarbageCollection", "Garbage Collection", JVM, "GC", "Collector"),
		.fields = { PAUSE_FIELDS, GC_ID,
			    PLAIN("name", JFR_STRING, "Name"),
			    PLAIN("cause", JFR_STRING, "Cause"),
			    AMOUNT("sumOfPauses", "Sum of Pauses", JFR_TIMESPAN, "TICKS"),
			    AMOUNT("longestPause", "Longest Pause", JFR_TIMESPAN, "TICKS") } },
	[JFR_GC_PAUSE] = { EVENT("jdk.GCPhasePause", "GC Phase Pause", JVM, "GC", "Phases"),
		.fields = { PAUSE_FIELDS, GC_ID, PLAIN("name", JFR_STRING, "Name") } },
	[JFR_CPU_THROTTLING] = {
		EVENT("jdk.ContainerCPUThrottling", "CPU Throttling", "Operating System",
		      "Processor"),
		.fields = { START_TIME,
			    PLAIN("cpuElapsedSlices", JFR_LONG, "CPU Elapsed Slices"),
			    PLAIN("cpuThrottledSlices", JFR_LONG, "CPU Throttled Slices"),
			    AMOUNT("cpuThrottledTime", "CPU Throttled Time", JFR_TIMESPAN,
				   "NANOSECONDS"),
			    PLAIN("cgroup", JFR_STRING, "Control Group") } },

	/* No event has these, but `jfr view` refuses a table that joins a type it can't find. */
	[JFR_SAFEPOINT_CLEANUP] = {
		EVENT("jdk.SafepointCleanup", "Safepoint Cleanup", JVM, "Runtime", "Safepoint"),
		.fields = { PAUSE_FIELDS, SAFEPOINT_ID } },
	[JFR_YOUNG_COLLECTION] = {
		EVENT("jdk.YoungGarbageCollection", "Young Garbage Collection", JVM, "GC",
		      "Collector"),
		.fields = { PAUSE_FIELDS, GC_ID } },
	[JFR_OLD_COLLECTION] = {
		EVENT("jdk.OldGarbageCollection", "Old Garbage Collection", JVM, "GC", "Collector"),
		.fields = { PAUSE_FIELDS, GC_ID } },
	[JFR_HEAP_SUMMARY] = { EVENT("jdk.GCHeapSummary", "Heap Summary", JVM, "GC", "Heap"),
		.fields = { START_TIME, GC_ID,
			    PLAIN("when", JFR_STRING, "When"),
			    AMOUNT("heapUsed", "Heap Used", JFR_DATA_AMOUNT, "BYTES") } },

	[JFR_ACTIVE_SETTING] = { EVENT("jdk.ActiveSetting", "Recording Setting", "Flight Recorder"),
		.fields = { START_TIME,
			    PLAIN("id", JFR_LONG, "Event Id"),
			    PLAIN("name", JFR_STRING, "Setting Name"),
			    PLAIN("value", JFR_STRING, "Setting Value") } },
	[JFR_LOG] = { EVENT("profiler.Log", "Log Message", "Profiler"),
		.fields = { START_TIME,
			    POOLED("level", JFR_LOG_LEVEL, "Level"),
			    PLAIN("message", JFR_STRING, "Message") } },
	/* clang-format on */
};

struct tree {
	jfr_bytes elements;
	VEC(char *) texts;
};

/* It is left out if its value is NULL. */
struct attribute {
	const char *key, *value;
};

struct type_id {
	char text[8];
};

static struct type_id id_of(enum jfr_type type)
{
	struct type_id id;

	snprintf(id.text, sizeof(id.text), "%u", type);
	return id;
}

static void put_index(struct tree *tree, const char *text)
{
	size_t index = 0;

	while (index < tree->texts.count && strcmp(tree->texts.items[index], text) != 0)
		index++;
	if (index == tree->texts.count)
		vec_push(&tree->texts, xstrdup(text));
	jfr_put_number(&tree->elements, index);
}

/* Its children are to follow. @attributes ends with a NULL key. */
static void put_element(struct tree *tree, const char *name, const struct attribute *attributes,
			size_t child_count)
{
	size_t count = 0;

	for (const struct attribute *each = attributes; each->key; each++)
		count += each->value != NULL;
	put_index(tree, name);
	jfr_put_number(&tree->elements, count);
	for (const struct attribute *each = attributes; each->key; each++) {
		if (!each->value)
			continue;
		put_index(tree, each->key);
		put_index(tree, each->value);
	}
	jfr_put_number(&tree->elements, child_count);
}

#define ATTRIBUTES(...) ((const struct attribute[]){ __VA_ARGS__ __VA_OPT__(, ){ 0 } })

static void put_annotation(struct tree *tree, struct annotation annotation)
{
	struct type_id id = id_of(annotation.type);

	if (annotation.type)
		put_element(tree, "annotation",
			    ATTRIBUTES({ "class", id.text }, { "value", annotation.value }), 0);
}

static void put_field(struct tree *tree, const struct field *field)
{
	struct type_id id = id_of(field->type);

	put_element(tree, "field",
		    ATTRIBUTES({ "name", field->name }, { "class", id.text },
			       { "constantPool", field->is_pooled ? "true" : NULL },
			       { "dimension", field->is_array ? "1" : NULL }),
		    (field->label != NULL) + (field->content.type != 0));
	if (field->label)
		put_annotation(tree, (struct annotation){ JFR_LABEL, field->label });
	put_annotation(tree, field->content);
}

static void put_type(struct tree *tree, enum jfr_type number)
{
	const struct type *type = &types[number];
	const char *const *path = type->categories;
	struct type_id id = id_of(number), category = id_of(JFR_CATEGORY);
	size_t field_count = 0;

	while (type->fields[field_count].name)
		field_count++;
	put_element(tree, "class",
		    ATTRIBUTES({ "name", type->name }, { "id", id.text },
			       { "superType", type->super_type },
			       { "simpleType", type->is_simple ? "true" : NULL }),
		    field_count + (type->annotation.type != 0) + (path[0] != NULL));
	put_annotation(tree, type->annotation);
	if (path[0])
		put_element(tree, "annotation",
			    ATTRIBUTES({ "class", category.text }, { "value-0", path[0] },
				       { "value-1", path[1] }, { "value-2", path[2] }),
			    0);
	for (const struct field *field = type->fields; field->name; field++)
		put_field(tree, field);
}

void jfr_put_metadata(jfr_bytes *out)
{
	jfr_bytes event = { 0 };
	struct tree tree = { 0 };
	const u64 start[] = { JFR_METADATA, /* time */ 0, /* duration */ 0, /* version */ 1 };

	put_element(&tree, "root", ATTRIBUTES(), 2);
	put_element(&tree, "metadata", ATTRIBUTES(), JFR_TYPE_COUNT - JFR_BOOLEAN);
	for (enum jfr_type type = JFR_BOOLEAN; type < JFR_TYPE_COUNT; type++)
		put_type(&tree, type);
	put_element(&tree, "region", ATTRIBUTES({ "locale", "en_US" }, { "gmtOffset", "0" }), 0);

	for (size_t i = 0; i < ARRAY_SIZE(start); i++)
		jfr_put_number(&event, start[i]);
	jfr_put_number(&event, tree.texts.count);
	vec_for_each(text, &tree.texts) {
		jfr_put_text(&event, *text, strlen(*text));
		free(*text);
	}
	jfr_put_bytes(&event, tree.elements.items, tree.elements.count);
	jfr_put_event(out, &event);
	vec_free(&tree.texts);
	vec_free(&tree.elements);
	vec_free(&event);
}
