/* A fuzzer's input, in the forms that the product takes. */
#pragma once

#include "common/text.h"

/* A descriptor of a new file in memory that holds these bytes. */
int input_file_new(const void *bytes, size_t size);
struct short_text input_file_path(int fd);
/* With a terminator. The caller frees it. */
char *input_file_text(const void *bytes, size_t size);
