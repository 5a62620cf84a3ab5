#include "debug/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void begin_value(Json *json, const char *key) {
    if (json->needs_comma) text_append(json->out, ",", 1);
    if (key) text_printf(json->out, "\"%s\":", key);
    json->needs_comma = true;
}

void json_open(Json *json, const char *key, char bracket) {
    begin_value(json, key);
    text_append(json->out, &bracket, 1);
    json->needs_comma = false;
}

void json_close(Json *json, char bracket) {
    text_append(json->out, &bracket, 1);
    json->needs_comma = true;
}

/* The length of the well-formed UTF-8 sequence of several bytes that starts here, or 0. */
static size_t sequence_length(const unsigned char *bytes) {
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8) return 0;
    size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool is_surrogate = code >= 0xD800 && code < 0xE000;
    return code >= LEAST[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

void json_put_string(Json *json, const char *key, const char *string) {
    begin_value(json, key);
    text_printf(json->out, string ? "\"" : "null");
    if (!string) return;
    while (*string) {
        unsigned char byte = (unsigned char)*string;
        size_t length = byte < 0x80 ? 1 : sequence_length((const unsigned char *)string);
        if (length == 0 || byte < ' ' || strchr("\"\\<\x7f", byte))
            text_printf(json->out, "\\u%04x", length ? byte : 0xFFFD);
        else
            text_append(json->out, string, length);
        string += length ? length : 1;
    }
    text_append(json->out, "\"", 1);
}

void json_put_bool(Json *json, const char *key, bool value) {
    begin_value(json, key);
    text_printf(json->out, value ? "true" : "false");
}

void json_put_integer(Json *json, const char *key, int64_t value) {
    begin_value(json, key);
    text_printf(json->out, "%" PRId64, value);
}

void json_put_real(Json *json, const char *key, double value) {
    if (!isfinite(value)) {
        const char *infinity = value > 0 ? "Infinity" : "-Infinity";
        json_put_string(json, key, isnan(value) ? "NaN" : infinity);
        return;
    }
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.10g", value);
    char *comma = strchr(digits, ','); /* the caller's locale can have one for a point */
    if (comma) *comma = '.';
    begin_value(json, key);
    text_append(json->out, digits, strlen(digits));
}

void json_put_integers(Json *json, const char *key, const int64_t *values, size_t count) {
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_put_integer(json, NULL, values[i]);
    json_close(json, ']');
}

void json_put_strings(Json *json, const char *key, const char *const *strings, size_t count) {
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_put_string(json, NULL, strings[i]);
    json_close(json, ']');
}
