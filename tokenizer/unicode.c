#include "unicode.h"

#include <utf8proc.h>

Character last_character(Span text) {
    size_t start = text.size - 1;
    while (start > 0 && (text.chars[start] & 0xc0) == 0x80)
        start--;
    return first_character(span_from(text, start));
}

size_t well_formed_size(Span text) {
    size_t size = 0;
    while (size < text.size) {
        Character character = first_character(span_from(text, size));
        if (character.wholeness != CHARACTER_WHOLE) break;
        size += character.size;
    }
    return size;
}

size_t first_grapheme_size(Span text) {
    Character last = first_character(text);
    size_t size = last.size;
    utf8proc_int32_t state = 0;
    while (size < text.size) {
        Character next = first_character(span_from(text, size));
        if (utf8proc_grapheme_break_stateful(last.code, next.code, &state)) break;
        size += next.size;
        last = next;
    }
    return size;
}

bool is_white_space(int32_t code) {
    return (code >= '\t' && code <= '\r') || code == 0x85 ||
           utf8proc_category_string(code)[0] == 'Z';
}

bool is_word_character(int32_t code) {
    const char *category = utf8proc_category_string(code);
    bool is_joiner = code == 0x200c || code == 0x200d;
    bool is_enclosed_letter =
        (code >= 0x24b6 && code <= 0x24e9) || (code >= 0x1f130 && code <= 0x1f149) ||
        (code >= 0x1f150 && code <= 0x1f169) || (code >= 0x1f170 && code <= 0x1f189);
    return category[0] == 'L' || category[0] == 'M' || strcmp(category, "Nd") == 0 ||
           strcmp(category, "Nl") == 0 || strcmp(category, "Pc") == 0 || is_joiner ||
           is_enclosed_letter;
}
