/* A function that can fail returns false. It says why in an Error, except that false with nothing
 * said means that host memory ran out. */
#pragma once

#include <stdarg.h>

#include "pteron.h"

typedef pteron_error Error;

#if defined(__MINGW32__) && !defined(__clang__) /* where printf would mean Microsoft's dialect */
#define PRINTF_LIKE(format_index, first) __attribute__((format(gnu_printf, format_index, first)))
#else
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#endif

#define TRY(step)                  \
    do {                           \
        if (!(step)) return false; \
    } while (0)

/* For a function that answers a question, whose false means "no" and never a failure. */
#define ONLY_IF(condition) TRY(condition)

static inline void error_clear(Error *error) {
    error->status = PTERON_OK;
    error->message[0] = '\0';
    error->blames_operator = false;
}

static inline bool error_is_set(const Error *error) {
    return error->status != PTERON_OK;
}

/* The first failure is kept, since later ones are its consequences. */
void error_set(Error *error, pteron_status status, const char *format, ...) PRINTF_LIKE(3, 4);
void error_set_list(Error *error, pteron_status status, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);
void error_set_out_of_memory(Error *error);

/* A browser's thread cannot block. There, a *resumable* function that has to wait fails with this
 * instead, and is called again with the same arguments once the wait is over. */
enum { STATUS_NOT_YET = PTERON_ERROR_INTERRUPTED + 1 };

/* Returns false. */
bool error_set_not_yet(Error *error);

static inline bool error_is_not_yet(const Error *error) {
    return (int)error->status == STATUS_NOT_YET;
}

/* If memory is what ran out, says how much `what` needed. Returns false. */
bool error_add_need(Error *error, const char *what, uint64_t bytes);

/* Put words before or after the message of a failure on its way up. */
void error_prepend(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_append(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#define FAIL(error, status, ...) (error_set(error, PTERON_ERROR_##status, __VA_ARGS__), false)
