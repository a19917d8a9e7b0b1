/*
 * A running HotSpot JVM, read from outside: its layout for the walker, and names for its frames.
 * One thread at a time may use it.
 */
#pragma once

#include "include/frame_kind.h"
#include "include/hotspot.h"
#include "include/record.h"
#include "include/shortfall.h"
#include "symbolizer/elf/module.h"
#include "target/range.h"
#include "target/target.h"

#define JVM_LIBRARY "libjvm.so"
#define JVM_MAX_INLINED 128

struct jvm;

/*
 * @libjvm is loaded, and mapped with @bias; it and @target must outlive the result. Fails with
 * -EAGAIN while the JVM is starting. Any other failure is for good.
 */
int jvm_open(const struct target *target, const struct module *libjvm, u64 bias, struct jvm **out,
	     struct error *err);
void jvm_free(struct jvm *jvm);
DEFINE_SCOPED(jvm, struct jvm *, jvm_free)

/* Gives Java frames their signatures, if it is called before any is named. False if it can't. */
bool jvm_keep_signatures(struct jvm *jvm);

/* As in "17.0.15+6" or "1.8.0_472". */
const char *jvm_version(const struct jvm *jvm);
/* What can't be read of this JVM, as "it has no usable X, so Y". NULL past the last. */
const char *jvm_gap(const struct jvm *jvm, size_t index);
/* True only if it is too early for any code of its program to have run. */
bool jvm_is_bootstrapping(const struct jvm *jvm);
bool jvm_has_virtual_threads(const struct jvm *jvm);
/* Complete but for the id of the interpreter's table. */
const struct hotspot_layout *jvm_layout(const struct jvm *jvm);
const struct unwind_table *jvm_interpreter_table(const struct jvm *jvm);
u32 jvm_unload_count(const struct jvm *jvm);
/* False if it can't be read. */
bool jvm_count_collections(const struct jvm *jvm, u32 *count);
/* Whether a collection has the JVM stopped, so that no thread's name can be read. */
bool jvm_is_collecting(const struct jvm *jvm);

/*
 * Names a raw frame of Java code, with its inlined methods, the innermost first. Returns how many
 * frames that is, or 0 if the code is gone. The strings last until the next call.
 */
size_t jvm_name_frame(struct jvm *jvm, const struct raw_frame *raw,
		      struct named_frame out[JVM_MAX_INLINED]);
/* Whether the frames that were just given for @raw may lack inlined ones, and why. */
enum shortfall jvm_frame_shortfall(struct jvm *jvm, const struct raw_frame *raw);
/*
 * Every few minutes, forgets all names if classes may have been unloaded meanwhile, and then
 * returns true. Those still in use are read again.
 */
bool jvm_age_names(struct jvm *jvm, u64 time_ns);

/* Calls @visit for each blob in the code cache. Returns false if that was cut as too costly. */
bool jvm_each_blob(struct jvm *jvm, void (*visit)(const struct hotspot_blob *, void *),
		   void *context);
/* Calls @visit for each named part of a blob from jvm_each_blob(), unless the blob is gone. */
typedef void code_visitor(u64 begin, u64 end, const char *name, void *context);
void jvm_name_blob(struct jvm *jvm, const struct hotspot_blob *blob, code_visitor *visit,
		   void *context);

/*
 * The reserved addresses of the Java heap. False if they are unknown or not yet reserved. For ZGC
 * they span all that it may use, with each of its views and the gaps between them.
 */
bool jvm_heap_range(const struct jvm *jvm, u64 *begin, u64 *end);
/* Whether the heap is shared mappings of a file in memory, as ZGC's is. */
bool jvm_heap_is_shared(const struct jvm *jvm);
/* These call @visit for each reserved range. Metaspace includes the class space. */
void jvm_each_code_range(const struct jvm *jvm, range_visitor *visit, void *context);
bool jvm_each_metaspace_range(struct jvm *jvm, range_visitor *visit, void *context);
/* Frees most of what is known of the JVM. Only the four calls above work afterwards. */
void jvm_keep_only_ranges(struct jvm *jvm);

/* What java.nio has counted of the buffers from ByteBuffer.allocateDirect. */
struct direct_buffers {
	u64 count, bytes;
	u64 limit_bytes; /* 0 until the first one is made */
};

/* False if it can't be read. It may wait half a second for a collection to end. */
bool jvm_direct_buffers(const struct jvm *jvm, struct direct_buffers *out);

/* The blob that holds @pc, for diagnostics; to be freed. NULL outside the code cache. */
char *jvm_describe_pc(struct jvm *jvm, u64 pc);

/* Follows the code at @pc in @blob to its exit, to learn where the caller is. */
struct unwind_rule jvm_learn_rule(const struct jvm *jvm, const struct hotspot_blob *blob, u64 pc);
/* Whether the nmethod @blob has, at @pc, pushed words that its frame size leaves out. */
bool jvm_frame_is_extended(const struct jvm *jvm, const struct hotspot_blob *blob, u64 pc);
/* Whether that misled the walk at a frame marked RAW_UNPROVEN. If so, gives the rule for its pc. */
bool jvm_correct_frame(const struct jvm *jvm, const struct raw_frame *raw, u64 *pc,
		       struct unwind_rule *rule);
