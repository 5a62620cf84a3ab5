#include "base64.h"

static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool base64_decode(Span digits, Text *out_bytes) {
    while (digits.size && digits.chars[digits.size - 1] == '=')
        digits.size--;
    uint32_t bits = 0;
    int bit_count = 0;
    for (size_t i = 0; i < digits.size; i++) {
        const char *digit = strchr(DIGITS, digits.chars[i]);
        ONLY_IF(digit && *digit);
        bits = bits << 6 | (uint32_t)(digit - DIGITS);
        bit_count += 6;
        if (bit_count < 8) continue;
        bit_count -= 8;
        if (out_bytes) text_append(out_bytes, &(char){(char)(bits >> bit_count)}, 1);
    }
    return digits.size > 1;
}
