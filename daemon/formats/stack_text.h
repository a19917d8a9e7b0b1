/* Stacks as the text reports show them: the leaf first, with recursion and long middles cut. */
#pragma once

#include "daemon/profile/view.h"

void stack_text_write(FILE *out, const struct view *view, const struct view_stack *stack);
/* The sentence for @count stacks or frames that are not shown. */
void stack_text_write_rest(FILE *out, const struct view *view, size_t count, const char *noun,
			   u64 weight);
