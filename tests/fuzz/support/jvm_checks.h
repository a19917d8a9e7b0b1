/* What must hold of anything that is read from a JVM, whatever its memory holds. */
#pragma once

#include "tests/fuzz/support/jvm_scene.h"

void check_named_frame(const struct named_frame *frame);
/* Names each frame, and checks its size as the daemon would. */
void check_frames(struct jvm *jvm, const struct raw_frame *frames, size_t count);
/* Lists the code cache, as `perfmap` does. */
void check_listing(struct jvm *jvm);
