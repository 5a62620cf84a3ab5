/* Characters, and Unicode's classes of them. */
#pragma once

#include "base/utf8.h"
#include "span.h"

/* The text is not empty; for the last character, it is also well formed. */
static inline Character first_character(Span text) {
    return utf8_decode(text.chars, text.size);
}
Character last_character(Span text);

/* How many bytes at the start are whole characters. */
size_t well_formed_size(Span text);

/* Of the first character with all that joins it, such as accents. The text is well formed, and not
 * empty. */
size_t first_grapheme_size(Span text);

/* Unicode's White_Space, and what \w matches. */
bool is_white_space(int32_t code);
bool is_word_character(int32_t code);
