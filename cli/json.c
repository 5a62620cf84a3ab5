#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "utf8.h"

static void begin_value(JsonWriter *json, const char *key) {
    if (json->needs_comma) fputs(", ", stdout);
    if (key) printf("\"%s\": ", key);
    json->needs_comma = true;
}

static void open_bracket(JsonWriter *json, const char *key, char bracket) {
    begin_value(json, key);
    putchar(bracket);
    json->needs_comma = false;
}

static void close_bracket(JsonWriter *json, char bracket) {
    putchar(bracket);
    json->needs_comma = true;
}

JsonWriter json_begin(void) {
    JsonWriter json = {0};
    json_begin_object(&json, NULL);
    return json;
}

void json_end(JsonWriter *json) {
    json_end_object(json);
    putchar('\n');
}

void json_begin_object(JsonWriter *json, const char *key) {
    open_bracket(json, key, '{');
}

void json_end_object(JsonWriter *json) {
    close_bracket(json, '}');
}

void json_begin_array(JsonWriter *json, const char *key) {
    open_bracket(json, key, '[');
}

void json_end_array(JsonWriter *json) {
    close_bracket(json, ']');
}

void json_text(JsonWriter *json, const char *key, const char *text, size_t size) {
    begin_value(json, key);
    putchar('"');
    for (size_t at = 0; at < size;) {
        Utf8Character character = utf8_decode(text + at, size - at);
        if (!character.valid) {
            fputs("\\ufffd", stdout);
        } else if (utf8_is_control(character.code)) {
            printf("\\u%04" PRIx32, character.code);
        } else {
            if (character.code == '"' || character.code == '\\') putchar('\\');
            fwrite(text + at, 1, character.length, stdout);
        }
        at += character.length;
    }
    putchar('"');
}

void json_string(JsonWriter *json, const char *key, const char *string) {
    if (string) {
        json_text(json, key, string, strlen(string));
    } else {
        json_literal(json, key, "null");
    }
}

void json_bool(JsonWriter *json, const char *key, bool value) {
    json_literal(json, key, value ? "true" : "false");
}

void json_count(JsonWriter *json, const char *key, uint64_t value) {
    begin_value(json, key);
    printf("%" PRIu64, value);
}

void json_number(JsonWriter *json, const char *key, double value) {
    begin_value(json, key);
    if (isfinite(value)) {
        printf("%.9g", value);
    } else {
        fputs("null", stdout);
    }
}

void json_shape(JsonWriter *json, const char *key, const int64_t *shape, uint32_t rank) {
    json_begin_array(json, key);
    for (uint32_t axis = 0; axis < rank; axis++) {
        begin_value(json, NULL);
        printf("%" PRId64, shape[axis]);
    }
    json_end_array(json);
}

void json_literal(JsonWriter *json, const char *key, const char *literal) {
    begin_value(json, key);
    fputs(literal, stdout);
}
