#include "base/utf8.h"

enum { REPLACEMENT = 0xfffd };

Character utf8_decode(const char *text, size_t size) {
    const uint8_t *bytes = (const uint8_t *)text;
    uint8_t lead = bytes[0];
    if (lead < 0x80) return (Character){lead, 1, CHARACTER_WHOLE};
    if (lead < 0xc2 || lead > 0xf4) return (Character){REPLACEMENT, 1, CHARACTER_BROKEN};

    /* The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF. */
    int least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    int most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    int32_t code = lead & (0x7f >> length);
    for (size_t i = 1; i < length; i++, least = 0x80, most = 0xbf) {
        if (i == size) return (Character){REPLACEMENT, i, CHARACTER_UNFINISHED};
        if (bytes[i] < least || bytes[i] > most)
            return (Character){REPLACEMENT, i, CHARACTER_BROKEN};
        code = code << 6 | (bytes[i] & 0x3f);
    }
    return (Character){code, length, CHARACTER_WHOLE};
}

bool is_control_character(int32_t code) {
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || reorders_text;
}
