/* Writes one JSON object on one line of stdout. `key` is NULL for the items of an array. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct JsonWriter {
    bool needs_comma;
} JsonWriter;

JsonWriter json_begin(void);
void json_end(JsonWriter *json);

void json_begin_object(JsonWriter *json, const char *key);
void json_end_object(JsonWriter *json);
void json_begin_array(JsonWriter *json, const char *key);
void json_end_array(JsonWriter *json);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_text(JsonWriter *json, const char *key, const char *text, size_t size);
/* NULL becomes null. */
void json_string(JsonWriter *json, const char *key, const char *string);
void json_bool(JsonWriter *json, const char *key, bool value);
void json_count(JsonWriter *json, const char *key, uint64_t value);
/* JSON has no NaN or infinity: they become null. */
void json_number(JsonWriter *json, const char *key, double value);
void json_shape(JsonWriter *json, const char *key, const int64_t *shape, uint32_t rank);
/* Text that is a JSON value already. */
void json_literal(JsonWriter *json, const char *key, const char *literal);
