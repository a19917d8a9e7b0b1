/*
 * The types that our JFR files use. Those named jdk.* have the names of the JDK's
 * hotspot/share/jfr/metadata/metadata.xml, and profiler.* those of async-profiler's
 * jfrMetadata.cpp.
 */
#pragma once

#include "daemon/formats/jfr/wire.h"

/* The order of each one's fields is in metadata.c. */
enum jfr_type {
	JFR_METADATA,
	JFR_CONSTANT_POOLS,
	JFR_BOOLEAN,
	JFR_INT,
	JFR_LONG,
	JFR_STRING,
	JFR_LABEL,
	JFR_CATEGORY,
	JFR_CONTENT_TYPE,
	JFR_TIMESTAMP,
	JFR_TIMESPAN,
	JFR_DATA_AMOUNT,
	JFR_MEMORY_ADDRESS,
	JFR_CLASS,
	JFR_CLASS_LOADER,
	JFR_PACKAGE,
	JFR_THREAD,
	JFR_THREAD_STATE,
	JFR_SYMBOL,
	JFR_METHOD,
	JFR_FRAME_TYPE,
	JFR_STACK_FRAME,
	JFR_STACK_TRACE,
	JFR_LOG_LEVEL,
	JFR_EXECUTION_SAMPLE,
	JFR_WALL_CLOCK_SAMPLE,
	JFR_ALLOCATION_SAMPLE,
	JFR_MONITOR_ENTER,
	JFR_MONITOR_WAIT,
	JFR_THREAD_PARK,
	JFR_THREAD_SLEEP,
	JFR_OTHER_WAIT,
	JFR_SAFEPOINT_DELAY,
	JFR_SAFEPOINT_BEGIN,
	JFR_SAFEPOINT_SYNCHRONIZATION,
	JFR_SAFEPOINT_CLEANUP,
	JFR_SAFEPOINT_END,
	JFR_VM_OPERATION,
	JFR_GARBAGE_COLLECTION,
	JFR_GC_PAUSE,
	JFR_YOUNG_COLLECTION,
	JFR_OLD_COLLECTION,
	JFR_HEAP_SUMMARY,
	JFR_CPU_THROTTLING,
	JFR_ACTIVE_SETTING,
	JFR_LOG,
	JFR_TYPE_COUNT
};

/* Readers show a number that has this value as not available. */
#define JFR_NO_VALUE (1ULL << 63)
#define JFR_NO_INT (1U << 31)

/* Writes the event that describes them. */
void jfr_put_metadata(jfr_bytes *out);
