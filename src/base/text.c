#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_reserve(Text *text, size_t length) {
    if (length < text->capacity - text->length) return true;
    size_t capacity = 2 * (text->length + length) + 256;
    char *chars = realloc(text->chars, capacity);
    TRY(chars);
    text->chars = chars;
    text->capacity = capacity;
    return true;
}

static bool make_room(Text *text, size_t length) {
    if (length >= text->capacity - text->length && !text->failed)
        text->failed = !text_reserve(text, length);
    return !text->failed;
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

static void append_integer(Text *text, int number) {
    char digits[16];
    char *first = digits + sizeof digits;
    unsigned rest = number < 0 ? 0U - (unsigned)number : (unsigned)number;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0) *--first = '-';
    text_append(text, first, (size_t)(digits + sizeof digits - first));
}

/* Returns the rest of the string. Pieces are so short that a loop beats strchr and memcpy. */
static const char *append_until(Text *text, const char *string, char stop) {
    enum { PIECE = 64 };
    for (size_t length = PIECE; length == PIECE; string += length) {
        if (!make_room(text, PIECE)) return "";
        char *end = text->chars + text->length;
        for (length = 0; length < PIECE && string[length] && string[length] != stop; length++)
            end[length] = string[length];
        end[length] = '\0';
        text->length += length;
    }
    return string;
}

void text_fill(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (; *(format = append_until(text, format, '%')); format += 2) {
        if (format[1] == 's')
            append_until(text, va_arg(arguments, const char *), '\0');
        else if (format[1] == 'c')
            text_append(text, &(char){(char)va_arg(arguments, int)}, 1);
        else
            append_integer(text, va_arg(arguments, int));
    }
    va_end(arguments);
}

void text_free(Text *text) {
    free(text->chars);
    *text = (Text){0};
}
