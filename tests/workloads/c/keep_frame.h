#pragma once

/* Keeps a function as one frame under its own name: not inlined, cloned or merged with its like. */
#if __has_attribute(noipa)
#define KEEP_FRAME __attribute__((noipa))
#else
#define KEEP_FRAME __attribute__((noinline))
#endif
