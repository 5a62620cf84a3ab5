/* Cuts a Jinja template into text and tags, and a tag into words, as transformers' settings do. */
#pragma once

#include <stdbool.h>

#include "memory.h"

typedef struct Slice {
    const char *start;
    const char *end;
} Slice;

typedef enum TagKind { TAG_NONE, TAG_UNCLOSED, TAG_OUTPUT, TAG_STATEMENT, TAG_COMMENT } TagKind;

typedef struct Tag {
    Slice text_before;
    TagKind kind;
    Slice inside;
} Tag;

/* Moves `*at` past the next tag. The source ends in a NUL, and its lines in LF. */
Tag jinja_next_tag(const char *source, const char **at);
/* Takes a name, a number, a quoted string or one character from the front. Empty at the end. */
Slice jinja_next_word(Slice *words);
Slice jinja_peek(Slice words);
/* Takes the words up to and with the bracket that closes one just taken. */
Slice jinja_take_bracketed(Slice *words);

static inline bool slice_is_empty(Slice slice) {
    return slice.start == slice.end;
}

bool slice_is(Slice slice, const char *text);
bool slice_has(Slice slice, const char *text);
bool jinja_is_string(Slice word);
/* Appends what a quoted string stands for. False if it has an escape that is not a common one. */
bool jinja_append_string(Bytes *to, Slice word);
