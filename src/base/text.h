/* A string that grows. If memory runs out it stops growing, and `failed` says so at the end. */
#pragma once

#include "base/error.h"

typedef struct Text {
    char *chars;
    size_t length;
    size_t capacity;
    bool failed;
} Text;

/* Makes sure that so much more will fit. A failure leaves the text as it was. */
bool text_reserve(Text *text, size_t length);
void text_append(Text *text, const char *chars, size_t length);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_printf_list(Text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* As text_printf, for plain %s, %c and %d alone. Planning would spend a third of its time in
 * printf. */
void text_fill(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_free(Text *text);

static inline const char *text_string(const Text *text) {
    return text->length ? text->chars : "";
}
