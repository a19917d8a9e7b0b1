/*
 * Errors that carry their cause. A function that fails returns -errno and fills the caller's
 * struct error; each layer adds what it was doing, and the top prints the text once.
 */
#pragma once

#include <errno.h>

struct error {
	int code; /* -errno */
	char text[1024];
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_append_cause(struct error *err, int code);
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Keeps a failure negative even if a library forgot to set errno. */
static inline int error_code(struct error *err, int code)
{
	err->code = code < 0 ? code : -EIO;
	return err->code;
}

/* Each of these yields the negative code, for `return error_set(...)`. */

/* The text is the whole message. */
#define error_set(err, code, ...) (error_format(err, __VA_ARGS__), error_code(err, code))
/* The text is followed by the description of errno. */
#define error_errno(err, ...)                    \
	({                                       \
		int cause_ = -errno;             \
		error_format(err, __VA_ARGS__);  \
		error_append_cause(err, cause_); \
		error_code(err, cause_);         \
	})
/* The text goes before what a callee reported. */
#define error_wrap(err, ...) (error_prefix(err, __VA_ARGS__), error_code(err, (err)->code))
