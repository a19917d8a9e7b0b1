/* Functions whose frames are hard to unwind. Each calls its argument once, and returns. */
#pragma once

typedef void shape(void (*callee)(void));

struct named_shape {
	const char *name;
	shape *run;
};

/* Ends with an empty entry. */
extern const struct named_shape shapes[];

/* shape_outer calls shape_middle, which calls the static shape_inner. */
shape shape_outer, shape_middle;
/* Has @depth frames. */
void shape_descend(void (*callee)(void), long depth);
/* Calls the C library's getppid through the PLT. */
void shape_import(void);

/* Code to copy elsewhere: a function with a frame pointer, which calls one like it. */
extern const char shape_movable[], shape_movable_end[];
