/* Writes JSON that is also safe inside an HTML script element. `key` is NULL for an array's item.
 */
#pragma once

#include "base/text.h"

typedef struct Json {
    Text *out;
    bool needs_comma;
} Json;

/* `bracket` is one of {}[]. */
void json_open(Json *json, const char *key, char bracket);
void json_close(Json *json, char bracket);

/* NULL becomes null, and bytes that are not UTF-8 become U+FFFD. */
void json_put_string(Json *json, const char *key, const char *string);
void json_put_bool(Json *json, const char *key, bool value);
void json_put_integer(Json *json, const char *key, int64_t value);
/* JSON has no NaN or infinity: they become the strings "NaN", "Infinity" and "-Infinity". */
void json_put_real(Json *json, const char *key, double value);
void json_put_integers(Json *json, const char *key, const int64_t *values, size_t count);
void json_put_strings(Json *json, const char *key, const char *const *strings, size_t count);
