#include "utf8.h"

static size_t sequence_length(uint8_t lead) {
    if (lead < 0x80) return 1;
    if ((lead & 0xe0) == 0xc0) return 2;
    if ((lead & 0xf0) == 0xe0) return 3;
    if ((lead & 0xf8) == 0xf0) return 4;
    return 0;
}

Utf8Character utf8_decode(const char *text, size_t size) {
    static const uint32_t smallest_code[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = sequence_length(bytes[0]);
    Utf8Character single = {.code = bytes[0], .length = 1, .valid = length == 1};
    if (length <= 1 || length > size) return single;

    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return single;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < smallest_code[length] || code > 0x10ffff || surrogate) return single;
    return (Utf8Character){.code = code, .length = length, .valid = true};
}

bool utf8_is_control(uint32_t code) {
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || reorders_text;
}
