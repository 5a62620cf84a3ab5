/* Characters in UTF-8. */
#pragma once

#include "span.h"

typedef enum Wholeness {
    CHARACTER_WHOLE,
    CHARACTER_UNFINISHED, /* more bytes could complete it */
    CHARACTER_BROKEN,
} Wholeness;

typedef struct Character {
    int32_t code;
    size_t size; /* if it is not whole, the bytes that one U+FFFD stands for */
    Wholeness wholeness;
} Character;

/* The text is not empty; for the last character, it is also well formed. */
Character first_character(Span text);
Character last_character(Span text);

/* How many bytes at the start are whole characters. */
size_t well_formed_size(Span text);

/* Of the first character with all that joins it, such as accents. The text is well formed, and not
 * empty. */
size_t first_grapheme_size(Span text);

/* Unicode's White_Space, and what \w matches. */
bool is_white_space(int32_t code);
bool is_word_character(int32_t code);
