/* Writes JSON on one line, which is safe in a terminal and inside an HTML script element. `key` is
 * NULL for an array's item. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Json {
    struct Text *out;
    /* JSON has no NaN or infinity. They become null if this is set, and otherwise the strings
     * "NaN", "Infinity" and "-Infinity". */
    bool nulls_non_finite;
    bool needs_comma;
} Json;

/* `bracket` is one of {}[]. */
void json_open(Json *json, const char *key, char bracket);
void json_close(Json *json, char bracket);

/* Bytes that are not UTF-8 become U+FFFD. */
void json_put_text(Json *json, const char *key, const char *text, size_t size);
/* NULL becomes null. */
void json_put_string(Json *json, const char *key, const char *string);
void json_put_bool(Json *json, const char *key, bool value);
void json_put_integer(Json *json, const char *key, int64_t value);
void json_put_real(Json *json, const char *key, double value);
/* Text that is a JSON value already. */
void json_put_literal(Json *json, const char *key, const char *literal);
void json_put_integers(Json *json, const char *key, const int64_t *values, size_t count);
void json_put_strings(Json *json, const char *key, const char *const *strings, size_t count);
