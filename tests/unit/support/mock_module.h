/* The made-up JVM as mixstack meets it. */
#pragma once

#include "symbolizer/hotspot/jvm.h"
#include "tests/unit/support/mock_jvm.h"

/* The module of a library that is @size bytes long. Its bias is the library's address. */
struct module *mock_module(size_t size);

/* Raw frames as BPF would send them. */
struct raw_frame mock_compiled_frame(const struct mock_jvm *mock, enum mock_blob_id id, u32 pc);
struct raw_frame mock_stub_frame(const struct mock_jvm *mock, enum mock_blob_id id, u32 pc);
struct raw_frame mock_interpreted_frame(const struct mock_jvm *mock, const struct jvm *jvm,
					int method, u32 bci);
struct raw_frame mock_class_frame(const struct mock_jvm *mock, const struct jvm *jvm,
				  enum mock_class_id id);
