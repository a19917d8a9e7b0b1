/* Turns one process's raw frames into the profile's, and remembers the result for each. */
#pragma once

#include "daemon/capture/collector.h"
#include "daemon/capture/replay.h"
#include "symbolizer/kernel.h"

struct naming {
	struct collector *collector;
	struct frame_source source;
	bool keeps_ids; /* since stacks are held on to */
	struct known_frame *known;
	size_t name_count, name_bytes; /* in the source */
	VEC(u32) frames;	       /* ids of the stack that is being named, the leaf first */
};

void naming_clear(struct naming *naming);
/* Drops all that no stack holds on to. It is for between two stacks. */
void naming_forget(struct naming *naming);

/* Names the Java frames now, while their code exists, and keeps the names for later. */
void naming_pin(struct naming *naming, const struct code_view *code, const struct raw_frame *frames,
		u32 count);

/* A stack is built from the leaf: begin, add its parts, and submit. */
void naming_begin(struct naming *naming);
void naming_add(struct naming *naming, const struct named_frame *frame);
void naming_add_kernel(struct naming *naming, const struct kernel_symbols *symbols, const u64 *pcs,
		       u32 count, bool are_all_returns);
void naming_add_class(struct naming *naming, const struct code_view *code,
		      const struct raw_frame *class);
/* Returns a file that must be loaded first, or else NULL. */
struct file *naming_add_user(struct naming *naming, const struct code_view *code,
			     const struct raw_frame *frames, u32 count);
void naming_submit(struct naming *naming, const struct stack_record *record,
		   const struct labels *labels, u64 count);
