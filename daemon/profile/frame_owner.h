/* Whose code a frame is, as far as its name and its file tell. */
#pragma once

#include "include/frame_kind.h"

/* In rising order of how likely it is to be the reader's own. */
enum ownership {
	OWNED_BY_RUNTIME,
	OWNED_BY_JDK,
	OWNED_BY_NATIVE_CODE,
	OWNED_BY_LIBRARY,
	OWNED_BY_APPLICATION,
};

/* @name is as in "java/util/HashMap.get". */
bool method_is_jdks(const char *name);
enum ownership ownership_of(const struct named_frame *frame);
/* The same for a reader who asks where time went. There servers and frameworks are libraries too.
 */
enum ownership ownership_of_time(const struct named_frame *frame);

/*
 * Whether it is in the JVM or its launcher. A folded file names no files, so there this is true
 * only of the functions by which a thread enters the JVM.
 */
bool frame_is_jvms(const struct named_frame *frame);
/* Whether it is the C library's, and may start a thread or a program. */
bool frame_starts_thread(const struct named_frame *frame);
