/* Text for people: results on stdout; errors and notes on stderr. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "pteron.h"

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#if defined(__MINGW32__) && !defined(__clang__) /* where printf would mean Microsoft's dialect */
#define PRINTF_DIALECT gnu_printf
#else
#define PRINTF_DIALECT printf
#endif

/* Prints "pteron: " and a line on stderr, with control characters escaped. */
__attribute__((format(PRINTF_DIALECT, 1, 2))) void note(const char *format, ...);

/* Says why and is false, so that a failure reads `return FAIL(...)`. */
#define FAIL(...) (note(__VA_ARGS__), false)

/* Whether a call to the library succeeded. If not, this says why. */
static inline bool succeeded(pteron_status status, const pteron_error *error) {
    return status == PTERON_OK || FAIL("%s", error->message);
}

/* These print text from a file on stdout, with control characters escaped. */
void print_text(const char *text, size_t size);
void print_name(const char *name);

/* Prints a model's words at once. A terminal gets control characters escaped, but for newlines and
 * tabs; a pipe gets the text as it is. */
void print_prose(const char *text, size_t size);

/* Prints a size such as "97.5 MiB". */
void print_bytes(uint64_t bytes);

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
