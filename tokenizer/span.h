/* Borrowed bytes, and the characters in them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"
#include "base/text.h"

typedef struct Span {
    const char *chars;
    size_t size;
} Span;

/* The arguments of "%.*s" in a message, which shows no more than the start of a long span. */
#define SHOWN(span) (int)((span).size < 200 ? (span).size : 200), (span).chars

static inline Span span_of(const char *string) {
    return (Span){string, strlen(string)};
}

static inline Span span_of_text(const Text *text) {
    return (Span){text_string(text), text->length};
}

static inline Span span_slice(Span span, size_t start, size_t end) {
    return (Span){span.chars + start, end - start};
}

static inline Span span_from(Span span, size_t start) {
    return span_slice(span, start, span.size);
}

static inline bool span_starts_with(Span span, Span prefix) {
    return span.size >= prefix.size && memcmp(span.chars, prefix.chars, prefix.size) == 0;
}

static inline bool span_is(Span span, const char *string) {
    return span.size == strlen(string) && span_starts_with(span, span_of(string));
}

/* Points the span at a copy in the arena. */
static inline bool span_keep(Arena *arena, Span *span) {
    span->chars = arena_copy(arena, span->chars, span->size);
    return span->chars;
}

static inline void text_append_span(Text *text, Span span) {
    text_append(text, span.chars, span.size);
}
