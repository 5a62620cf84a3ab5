#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static bool make_room(Text *text, size_t length) {
    if (text->failed) return false;
    if (length < text->capacity - text->length) return true;
    size_t capacity = 2 * (text->length + length) + 256;
    char *chars = realloc(text->chars, capacity);
    if (!chars) {
        text->failed = true;
        return false;
    }
    text->chars = chars;
    text->capacity = capacity;
    return true;
}

void text_append(Text *text, const char *chars, size_t length) {
    if (!make_room(text, length)) return;
    memcpy(text->chars + text->length, chars, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

void text_printf_list(Text *text, const char *format, va_list arguments) {
    for (size_t length = 0; make_room(text, length);) {
        size_t room = text->capacity - text->length;
        va_list copy;
        va_copy(copy, arguments);
        length = (size_t)vsnprintf(text->chars + text->length, room, format, copy);
        va_end(copy);
        if (length < room) {
            text->length += length;
            return;
        }
    }
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_printf_list(text, format, arguments);
    va_end(arguments);
}

void text_free(Text *text) {
    free(text->chars);
    *text = (Text){0};
}

ShapeText shape_text(const int64_t *sizes, int rank) {
    ShapeText text = {"["};
    size_t length = 1;
    for (int i = 0; i < MIN(rank, MAX_RANK); i++)
        length += (size_t)snprintf(text.chars + length, sizeof text.chars - length, "%s%" PRId64,
                                   i ? ", " : "", sizes[i]);
    text.chars[length] = ']';
    return text;
}
