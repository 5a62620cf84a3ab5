/* Names come from untrusted files, so whatever prints them looks at each character first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Utf8Character {
    uint32_t code; /* if not `valid`, the stray byte */
    size_t length;
    bool valid;
} Utf8Character;

/* The first character of `size` bytes, of which there is at least one. */
Utf8Character utf8_decode(const char *text, size_t size);

/* Whether a terminal would obey the character rather than show it. */
bool utf8_is_control(uint32_t code);
