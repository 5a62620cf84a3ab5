#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/utf8.h"

static void begin_value(Json *json, const char *key) {
    if (json->needs_comma) text_append(json->out, ", ", 2);
    if (key) text_printf(json->out, "\"%s\": ", key);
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

void json_put_literal(Json *json, const char *key, const char *literal) {
    begin_value(json, key);
    text_append(json->out, literal, strlen(literal));
}

void json_put_text(Json *json, const char *key, const char *text, size_t size) {
    json_put_literal(json, key, "\"");
    for (size_t at = 0; at < size;) {
        Character c = utf8_decode(text + at, size - at);
        if (c.code == '"' || c.code == '\\') text_append(json->out, "\\", 1);
        if (c.wholeness != CHARACTER_WHOLE || is_control_character(c.code) || c.code == '<')
            text_printf(json->out, "\\u%04x", (unsigned)c.code);
        else
            text_append(json->out, text + at, c.size);
        at += c.size;
    }
    text_append(json->out, "\"", 1);
}

void json_put_string(Json *json, const char *key, const char *string) {
    if (string)
        json_put_text(json, key, string, strlen(string));
    else
        json_put_literal(json, key, "null");
}

void json_put_bool(Json *json, const char *key, bool value) {
    json_put_literal(json, key, value ? "true" : "false");
}

void json_put_integer(Json *json, const char *key, int64_t value) {
    begin_value(json, key);
    text_printf(json->out, "%" PRId64, value);
}

void json_put_real(Json *json, const char *key, double value) {
    if (!isfinite(value)) {
        const char *infinity = value > 0 ? "Infinity" : "-Infinity";
        const char *name = isnan(value) ? "NaN" : infinity;
        json_put_string(json, key, json->nulls_non_finite ? NULL : name);
        return;
    }
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.10g", value);
    char *comma = strchr(digits, ','); /* the caller's locale can have one for a point */
    if (comma) *comma = '.';
    json_put_literal(json, key, digits);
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
