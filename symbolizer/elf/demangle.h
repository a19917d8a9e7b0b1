#pragma once

#define MAX_NAME_BYTES 4096

/* Writes a C++ or Rust symbol as in source, without parameters, and any other as it is. */
void demangle(const char *symbol, char out[MAX_NAME_BYTES]);
