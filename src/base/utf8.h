/* Names and text come from untrusted files, so whatever prints them looks at each character. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* The first character of `size` bytes, of which there is at least one. Its code is U+FFFD unless it
 * is whole. */
Character utf8_decode(const char *text, size_t size);

/* Whether a terminal would obey the character rather than show it. */
bool is_control_character(int32_t code);
