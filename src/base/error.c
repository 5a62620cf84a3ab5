#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void error_set_list(Error *error, pteron_status status, const char *format, va_list arguments) {
    if (error_is_set(error)) return;
    error->status = status;
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
}

void error_set(Error *error, pteron_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, status, format, arguments);
    va_end(arguments);
}

void error_set_out_of_memory(Error *error) {
    error_set(error, PTERON_ERROR_MEMORY,
              "host memory ran out; close other programs or use a smaller model");
}

bool error_set_not_yet(Error *error) {
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): no caller of the API sees it */
    error_set(error, (pteron_status)STATUS_NOT_YET, "the call has to wait");
    return false;
}

bool error_add_need(Error *error, const char *what, uint64_t bytes) {
    if (error->status == PTERON_ERROR_MEMORY)
        error_prepend(error, "%" PRIu64 " bytes are needed for %s, and ", bytes, what);
    return false;
}

void error_prepend(Error *error, const char *format, ...) {
    error_set_out_of_memory(error);
    char cause[sizeof error->message];
    memcpy(cause, error->message, sizeof cause);

    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error_append(error, "%s", cause);
}

void error_append(Error *error, const char *format, ...) {
    size_t length = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message + length, sizeof error->message - length, format, arguments);
    va_end(arguments);
}
