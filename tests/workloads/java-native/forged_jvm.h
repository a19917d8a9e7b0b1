#pragma once

/* @name is one of tests/unit/support/forgeries.c. */
void forged_jvm_start(const char *name);
/* Calls @function from the forgery's compiled method. */
void forged_jvm_call(long argument, void (*function)(long));
