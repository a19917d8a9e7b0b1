/* Turns the JVM's names into ours. Both functions work in place, and only ever shorten. */
#pragma once

#include <stddef.h>

/* Makes a C string in UTF-8 of @size bytes of modified UTF-8. @text has room for one more. */
void java_name_decode(char *text, size_t size);
/* Drops what differs from run to run in the name of a lambda's or another hidden class. */
void java_name_make_stable(char *class_name);
